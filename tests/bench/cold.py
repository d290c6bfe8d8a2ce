"""Tandem and the built-in subscription drain scattered writes into a target whose blocks are not cached."""

import os
import subprocess
import tempfile
from pathlib import Path

from contenders import OwnStages, Subscription
from loads import Workload, commits
from rig import digest, report_race, sized, start_server

DEVICE = "md5({0}::text)::uuid, 'serial-' || md5((7 * {0})::text), md5(random()::text), 0, repeat('d', 120)"
DEVICES = Workload(
    f"""create table devices (id uuid primary key, serial text unique, session text, pings int, details text);
    insert into devices select {DEVICE.format("i")} from generate_series(1, {sized(10**6)}) i;
    create index on devices (session);""",
    lambda _: commits(
        10_000,
        f"""update devices set pings = pings + 1, session = md5(session) where id = md5((r + 1)::text)::uuid;
        if i % 3 = 0 then insert into devices values ({DEVICE.format("(-i)")}); end if""",
    ),
)


def race(stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    folder.chmod(0o755)
    library, switch = folder / "slow_disk.so", folder / "on"
    compiler = ["g++", "-O2", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("slow_disk.cpp")]
    subprocess.run(compiler, check=True)
    environment = os.environ | {"LD_PRELOAD": str(library), "SLOW_DISK_SWITCH": str(switch)}
    source, far = start_server(stack, 15).database(), start_server(stack, 15, environment=environment)
    DEVICES.prepare(source)
    contenders = {
        "Tandem": OwnStages(stack, source, far.database()),
        "subscription": Subscription(source, far.database()),
    }
    DEVICES.write(source)
    wanted, costs = digest(source), {}
    for who, contender in contenders.items():
        far.stop()
        far.start()
        switch.touch()
        costs[who] = [contender.drain()]
        switch.unlink()
        assert digest(contender.target) == wanted, who
    return report_race("simulated slow disk, PostgreSQL 15", costs, {})
