"""Whether cost grows in step with the work. Each figure is of one run."""

import statistics
import subprocess
import time
from contextlib import ExitStack

from contenders import OwnStages
from loads import EVENT, EVENTS, WORKLOADS, Workload, commits, events
from rig import cost_of_tandem, digest, new_tandem, seconds_for, sized, start_server

# While it lasts, the source decodes from its start whenever it is asked.
OPEN_TRANSACTION = "begin; insert into finished values (2)"


def cost_to_drain(workload, scale=1, is_pinned=False):
    with ExitStack() as stack:
        source, target = start_server(stack).database(), start_server(stack).database()
        workload.prepare(source)
        stages = OwnStages(stack, source, target, workload.logs_whole_rows)
        if is_pinned:
            stack.enter_context(source.connect()).execute(OPEN_TRANSACTION)
        workload.write(source, scale)
        cost = stages.drain()
        assert digest(target) == digest(source)
        return cost


def cost_to_copy(script):
    with ExitStack() as stack:
        source, target = start_server(stack).database(), start_server(stack).database()
        source.sql(f"{script} vacuum analyze; checkpoint")
        tandem = new_tandem(stack)
        tandem.configure(source, target)
        cost = cost_of_tandem(tandem, target, "run", "--once")
        assert digest(target) == digest(source)
        return cost


def report(label, names, costs):
    for name, cost in zip(names, costs, strict=True):
        print(f"{label}: {name}: {cost}")
    print(f"{label}: {costs[1].seconds / costs[0].seconds:.1f} times as long")


def measure_tenfold(_):
    names = ("once", "ten times")
    for name, workload in list(WORKLOADS.items())[: sized(None, 1)]:
        report(f"tenfold, {name}", names, [cost_to_drain(workload, scale) for scale in (1, 10)])
    report("tenfold, first copy", names, [cost_to_copy(EVENTS + events(rows)) for rows in (10**6, 10**7)])


def spread_over(count):
    """The backlog `inserts`, each row into the next table."""
    tables = "".join(EVENTS.replace("events", f"events{number}") for number in range(count))
    row = EVENT.replace("i,", "$1,").replace("i %", "$1 %").replace("i::", "$1::")
    insert = f"execute format($q$insert into events%s values ($q$, i % {count}) || $q$ {row})$q$ using i"
    return Workload(tables, lambda scale: commits(300_000 * scale, insert))


def measure_many_tables(_):
    names, workloads = ("200 tables", "2,000 tables"), (spread_over(sized(200, 2)), spread_over(sized(2000)))
    report("tables, first copy", names, [cost_to_copy(workload.tables) for workload in workloads])
    report("tables, inserts", names, [cost_to_drain(workload) for workload in workloads])


def measure_pinned_slot(_):
    costs = [cost_to_drain(WORKLOADS["inserts"], scale, is_pinned=True) for scale in (1, 10)]
    report("behind an open transaction, inserts", ("once", "ten times"), costs)


def in_batches(form, count):
    """A transaction can lock only some thousand tables."""
    return f"select format($f${form}$f$, g) from generate_series(1, {count}) g \\gexec\n"


def measure_many_objects(_):
    table = "create table t%1$s (id serial primary key, v text); insert into t%1$s (v) values ('a')"
    costs = [cost_to_copy(in_batches(table, sized(count))) for count in (1000, 10_000)]
    report("tables with sequences, setup and first copy", ("1,000", "10,000"), costs)


STATEMENTS = {
    "add or drop a column": ("alter table t1 add c int", "alter table t1 drop c"),
    "attach or detach a partition": (
        "alter table whole detach partition p1",
        "alter table whole attach partition p1 for values in (1)",
    ),
    "create or drop a table": ("create table x (id int primary key, v text)", "drop table x"),
    "create or drop an index": ("create index x on t1 (v)", "drop index x"),
    "grant or revoke": ("grant select on t1 to public", "revoke select on t1 from public"),
}


def milliseconds_per_statement(source, pair):
    """The median over one session, without the wait for the disk."""
    times = []
    with source.connect() as connection:
        connection.execute("set synchronous_commit = off")
        for _ in range(sized(50, 2)):
            start = time.monotonic()
            for statement in pair:
                connection.execute(statement, prepare=False)
            times.append((time.monotonic() - start) * 1000 / len(pair))
    return statistics.median(times)


def measure_ddl(_):
    for count in sized((100, 1000), (2,)):
        with ExitStack() as stack:
            source, target = start_server(stack).database(), start_server(stack).database()
            source.sql(
                "create table whole (id int primary key) partition by list (id);"
                + in_batches("create table p%1$s partition of whole for values in (%1$s)", count)
                + in_batches("create table t%s (id serial primary key, v text)", count)
            )
            plain = {name: milliseconds_per_statement(source, pair) for name, pair in STATEMENTS.items()}
            tandem = new_tandem(stack)
            tandem.sync(source, target)
            for name, pair in STATEMENTS.items():
                cost = milliseconds_per_statement(source, pair)
                print(
                    f"ddl, {count} tables and partitions: {name}: {cost:.1f} ms, {plain[name]:.1f} ms without"
                )


def measure_schema_comparison(_):
    table = """create table t%1$s (id serial primary key, v text not null default '', n int check (n > 0));
        create index on t%1$s (v)"""
    with ExitStack() as stack:
        source, target = start_server(stack).database(), start_server(stack).database()
        source.sql(in_batches(table, sized(2000)))
        tandem = new_tandem(stack)
        tandem.sync(source, target)
        for side in (source, target):
            side.sql("vacuum analyze")

        def dump_both():
            for side in (source, target):
                subprocess.run([side.server.programs / "pg_dump", "-s", "-f/dev/null", side.url], check=True)

        works = (dump_both, lambda: tandem("compare", "--stage", "apply", "--schema-only"))
        runs = [[seconds_for(work) for work in works] for _ in range(sized(5, 1))]
        theirs, ours = map(statistics.median, zip(*runs, strict=True))
        print(f"schemas of 2,000 tables: pg_dump {theirs:.2f} s, Tandem {ours:.2f} s, {theirs / ours:.1f}x")
