"""What Tandem costs while it keeps up: delay at a steady rate, and CPU time with nothing to do."""

import statistics
import time
from pathlib import Path

from contenders import OwnStages
from databases import eventually
from loads import WORKLOADS
from rig import ROUNDS, TICKS_PER_SECOND, digest, sized, start_server

SECONDS = sized(10, 1)
IDLE_SECONDS = sized(30, 1)
COMMIT_TIMES = "select mtime, aid, pg_xact_commit_timestamp(xmin) from pgbench_history"


def delays_in_milliseconds(source, target):
    """Each server stamps a commit just before it flushes it, so one flush is counted, as a reader sees it."""
    source.server.run("pgbench", "-n", "-Mprepared", "-c8", "-R1000", f"-T{SECONDS}", source.url)
    written = {(made, account): at for made, account, at in source.rows(COMMIT_TIMES)}
    eventually(lambda: target.value("select count(*) from pgbench_history") == len(written))
    assert digest(target) == digest(source)
    return [
        (at - written[made, account]).total_seconds() * 1000
        for made, account, at in target.rows(COMMIT_TIMES)
    ]


def follow(stack, source, target):
    tandem = OwnStages(stack, source, target).tandem
    process = tandem.start("run")
    tandem("wait")
    return process


def measure_latency(stack):
    near, far = (start_server(stack, track_commit_timestamp="on") for _ in range(2))
    rounds = []
    for _ in range(ROUNDS):
        source, target = near.database(), far.database()
        WORKLOADS["pgbench"].prepare(source)
        process = follow(stack, source, target)
        for database in (source, target):
            database.sql("checkpoint")
        delays = delays_in_milliseconds(source, target)
        process.stop()
        rounds.append(
            (len(delays) / SECONDS, statistics.median(delays), statistics.quantiles(delays, n=100)[98])
        )
    rate, middle, tail = map(statistics.median, zip(*rounds, strict=True))
    print(f"latency: at {rate:.0f} transactions a second, median {middle:.1f} ms, p99 {tail:.1f} ms")


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / TICKS_PER_SECOND


def measure_idle(stack):
    source, target = start_server(stack).database(), start_server(stack).database()
    WORKLOADS["pgbench"].prepare(source)
    pid = follow(stack, source, target).popen.pid
    before = cpu_seconds(pid)
    time.sleep(IDLE_SECONDS)
    print(f"idle: {(cpu_seconds(pid) - before) / IDLE_SECONDS:.2%} of a core")
