"""Tandem and its peers fill an empty database, indexes and constraints included."""

import subprocess
import tempfile
from collections import defaultdict

from contenders import copy_definitions
from loads import EVENTS, WORKLOADS, events
from rig import ROUNDS, cost_of, cost_of_tandem, digest, new_tandem, report_race, start_server

INDEXES = "select indexdef from pg_indexes where schemaname = 'public' order by 1"


def pipe(writer, reader):
    with subprocess.Popen(writer, stdout=subprocess.PIPE) as first:
        subprocess.run(reader, stdin=first.stdout, stdout=subprocess.DEVNULL, check=True)
    assert first.returncode == 0


def psql(database, *arguments):
    return [database.server.programs / "psql", "-Xq", "-vON_ERROR_STOP=1", database.url, *arguments]


def by_dump(source, target):
    dump = [source.server.programs / "pg_dump", source.url]
    return cost_of(lambda: (pipe(dump, psql(target)), target.sql("analyze")), target)


def by_pgcopydb(source, target):
    with tempfile.TemporaryDirectory() as folder:
        command = [
            "pgcopydb",
            "clone",
            "--source",
            source.url,
            "--target",
            target.url,
            "--dir",
            f"{folder}/work",
            "--split-tables-larger-than",
            "64MB",
            "--table-jobs",
            "2",
            "--index-jobs",
            "2",
        ]
        return cost_of(lambda: subprocess.run(command, check=True, capture_output=True), target)


def by_tandem(stack, source, target):
    tandem = new_tandem(stack)
    tandem.configure(source, target)
    cost = cost_of_tandem(tandem, target, "run", "--once")
    tandem("teardown", "--yes")
    return cost


def seconds_for_rows_alone(source, target):
    """Table after table, with no index."""
    copy_definitions(source, target, "--section=pre-data")

    def copy():
        for table in source.tables():
            pipe(
                psql(source, "-c", f"copy {table} to stdout"), psql(target, "-c", f"copy {table} from stdin")
            )

    return cost_of(copy, target).seconds


def race(stack):
    near, far = start_server(stack, 15), start_server(stack, 15)
    source, shop = near.database(), WORKLOADS["shop"]
    shop.prepare(source)
    shop.write(source, scale=2)
    source.sql(f"{EVENTS} {events(2_000_000)} create index on events (at); vacuum analyze; checkpoint")
    wanted, costs = (digest(source), source.rows(INDEXES)), defaultdict(list)
    ways = {
        "pg_dump | psql": by_dump,
        "pgcopydb": by_pgcopydb,
        "Tandem": lambda *pair: by_tandem(stack, *pair),
    }
    for who, copy in list(ways.items()) * ROUNDS:
        target = far.database()
        costs[who].append(copy(source, target))
        assert (digest(target), target.rows(INDEXES)) == wanted, who
        far.drop(target)
    floors = {"COPY alone": seconds_for_rows_alone(source, far.database())}
    return report_race("first copy, PostgreSQL 15", costs, floors)
