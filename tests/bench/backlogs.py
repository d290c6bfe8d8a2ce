"""Tandem and its peers drain the same backlog in turn, on PostgreSQL 15 and 18."""

import statistics
import subprocess
import tempfile
from collections import defaultdict
from contextlib import ExitStack

from contenders import OwnStages, Pglogical, Subscription, copy_definitions
from loads import WORKLOADS
from rig import ROUNDS, cost_of, digest, report_race, sized, start_server


def seconds_to_decode(source):
    """The server's own work, by the fastest way to ask for it, with nothing sent."""
    peek = """set logical_decoding_work_mem = '2MB';
        select count(*) from pg_logical_slot_peek_binary_changes('floor', null, null,
        'proto_version', '2', 'streaming', 'on', 'publication_names', 'peer')"""
    return statistics.median(cost_of(lambda: source.sql(peek), source).seconds for _ in range(ROUNDS))


def seconds_to_load(source, far):
    """A plain COPY of the table `events` from a file, into a table that has its key."""
    times = []
    with tempfile.NamedTemporaryFile() as rows:
        subprocess.run(
            [source.server.programs / "psql", source.url, "-c", "copy events to stdout"],
            stdout=rows,
            check=True,
        )
        for _ in range(ROUNDS):
            target = far.database()
            copy_definitions(source, target)
            times.append(
                cost_of(lambda target=target: target.sql(rf"\copy events from {rows.name}"), target).seconds
            )
    return statistics.median(times)


def race_on(version, name, stack):
    workload = WORKLOADS[name]
    with_pglogical = version == 15 and not workload.logs_whole_rows
    near, far = (
        start_server(stack, version, **(Pglogical.SETTINGS if with_pglogical else {})) for _ in range(2)
    )
    source = near.database()
    workload.prepare(source)
    makers = {
        "Tandem": lambda target: OwnStages(stack, source, target, workload.logs_whole_rows),
        "subscription": lambda target: Subscription(source, target),
    }
    if workload.streams:
        mode = "parallel" if version >= 16 else "on"
        makers[f"subscription, streaming {mode}"] = lambda target: Subscription(source, target, mode)
    if with_pglogical:
        Pglogical.provide(source)
        makers["pglogical"] = lambda target: Pglogical(source, target)
    turns = [(who, make(far.database())) for _ in range(ROUNDS) for who, make in makers.items()]
    source.sql("select pg_create_logical_replication_slot('floor', 'pgoutput')")

    workload.write(source)
    wanted, costs = digest(source), defaultdict(list)
    floors = {"decoding alone": seconds_to_decode(source)}
    for who, contender in turns:
        costs[who].append(contender.drain())
        assert digest(contender.target) == wanted, who
    if name in ("inserts", "bulk"):
        floors["COPY alone"] = seconds_to_load(source, far)
    return report_race(f"{name}, PostgreSQL {version}", costs, floors)


def race(name, _):
    ratios = {}
    for version in sized((15, 18), (15,)):
        with ExitStack() as stack:
            ratios |= race_on(version, name, stack)
    return ratios
