"""Durable servers, and the meter that every contender is held against."""

import os
import re
import statistics
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from databases import PostgresServer
from mysql_databases import MysqlServer
from tandem import Tandem

# For the tests, which only see that every benchmark still runs.
IS_TINY = "TANDEM_BENCH_TINY" in os.environ
ROUNDS = 1 if IS_TINY else 3
SETTINGS = {
    "fsync": "on",
    "shared_buffers": "2GB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
    "logical_decoding_work_mem": "64MB",
    "max_worker_processes": 40,
    "wal_retrieve_retry_interval": "50ms",
}
TICKS_PER_SECOND = 100


def sized(full, tiny=None):
    return (tiny or full // 500) if IS_TINY else full


def seconds_for(work):
    start = time.monotonic()
    work()
    return time.monotonic() - start


def start_mariadb(stack, **settings):
    return stack.enter_context(closing(MysqlServer(innodb_buffer_pool_size="1G", **settings)))


def start_server(stack, version=None, **settings):
    return stack.enter_context(closing(PostgresServer(version, **(SETTINGS | settings))))


def new_tandem(stack):
    tandem = Tandem(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    stack.callback(lambda: [process.popen.kill() for process in tandem.processes])
    return tandem


def digest(database):
    sums = "select count(*), sum(hashtextextended(t::text, 0)::numeric) from {} t"
    public = sorted(table for table in database.tables() if "." not in table)
    with database.connect() as connection:
        return {table: connection.execute(sums.format(table)).fetchone() for table in public}


def megabytes(path, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(path).read_text()).group(1)) / 1024


def peak_megabytes(pid):
    return megabytes(f"/proc/{pid}/status", "VmHWM")


def busy_seconds():
    user, nice, system, _, _, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / TICKS_PER_SECOND


class Cost(NamedTuple):
    """A subscription works inside the servers, so CPU time and memory are the whole machine's."""

    seconds: float
    cpu_seconds: float
    added_megabytes: float
    tandem_megabytes: float

    def __str__(self):
        own = f", Tandem's peak {self.tandem_megabytes:.0f} MB" if self.tandem_megabytes else ""
        added = f"{self.added_megabytes:.0f} MB more on the machine"
        return f"{self.seconds:.2f} s, CPU {self.cpu_seconds:.1f} s, {added}{own}"


def median_cost(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def cost_of(work, target, tandem=None):
    if target.engine == "postgres":
        target.sql("checkpoint")
    ended, private, own = threading.Event(), [megabytes("/proc/meminfo", "AnonPages")], [0.0]
    earlier = len(tandem.processes) if tandem else 0

    def sample():
        while not ended.wait(0.05):
            private.append(megabytes("/proc/meminfo", "AnonPages"))
            for process in tandem.processes[earlier:] if tandem else []:
                with suppress(OSError, AttributeError):  # it has just ended
                    own.append(peak_megabytes(process.popen.pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    start, busy = time.monotonic(), busy_seconds()
    try:
        work()
        return Cost(time.monotonic() - start, busy_seconds() - busy, max(private) - private[0], max(own))
    finally:
        ended.set()
        sampler.join()


def cost_of_tandem(tandem, target, *arguments):
    def run():
        process = tandem.start(*arguments)
        assert process.popen.wait() == 0, process.log()

    return cost_of(run, target, tandem)


def report_race(label, costs, floors):
    """`costs` has each contender's rounds. Returns the fastest peer's time over Tandem's."""
    medians = {name: median_cost(rounds) for name, rounds in costs.items()}
    for name, cost in medians.items():
        print(f"{label}: {name}: {cost}")
    for name, seconds in floors.items():
        print(f"{label}: floor, {name}: {seconds:.2f} s")
    own = medians.pop("Tandem")
    ratio = min(cost.seconds for cost in medians.values()) / own.seconds
    print(f"{label}: {ratio:.2f}x the fastest peer")
    return {label: ratio}
