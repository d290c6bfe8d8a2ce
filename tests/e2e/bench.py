"""Tandem and PostgreSQL's built-in subscription drain the same backlog in turn. Run it with ./dev bench."""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from bench_kafka import measure_kafka
from databases import PostgresServer, eventually
from mysql_databases import Mysql, MysqlServer
from tandem import Tandem

ROUNDS = 3
SETTINGS = {
    "fsync": "on",
    "shared_buffers": "2GB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
    "logical_decoding_work_mem": "64MB",
    "wal_retrieve_retry_interval": "50ms",
}
EVENTS = (
    "create table events (id bigint primary key, kind int, price numeric(10, 2), body text, at timestamptz);"
)
EVENT = "i, i % 100, i % 9999 / 100.0, repeat(md5(i::text), 2), clock_timestamp()"
MILLION_EVENTS = f"insert into events select {EVENT} from generate_series(1, 1000000) i;"


def commits(count, body):
    return f"""set synchronous_commit = off;
        do $$ declare r int; begin for i in 1..{count} loop r := random() * 999999;
        {body}; commit; end loop; end $$;"""


# name: the tables, or None for pgbench's; the backlog
WORKLOADS = {
    "pgbench": (
        None,
        commits(
            150_000,
            """update pgbench_accounts set abalance = abalance + 1 where aid = r + 1;
            update pgbench_tellers set tbalance = tbalance + 1 where tid = r % 100 + 1;
            update pgbench_branches set bbalance = bbalance + 1 where bid = r % 10 + 1;
            insert into pgbench_history values (r % 100 + 1, r % 10 + 1, r + 1, 1, now())""",
        ),
    ),
    "inserts": (EVENTS, commits(300_000, f"insert into events values ({EVENT})")),
    "bulk": (EVENTS, MILLION_EVENTS),
}


def digest(database):
    sums = "select count(*), sum(hashtextextended(t::text, 0)::numeric) from {} t"
    return {table: database.rows(sums.format(table)) for table in database.tables()}


def subscribe(source, target, name):
    dump = [source.server.programs / "pg_dump", "-s", "-Ntandem", "--no-publications", source.url]
    target.sql(subprocess.check_output(dump, text=True))
    target.sql(f"create subscription {name} connection '{source.url}' publication peer with (binary)")
    eventually(lambda: target.value("select bool_and(srsubstate = 'r') from pg_subscription_rel"), 300)
    target.sql(f"alter subscription {name} disable; analyze")


def seconds_for(target, drain):
    target.sql("checkpoint")
    start = time.monotonic()
    drain()
    return time.monotonic() - start


def drain_subscription(target, name):
    with target.connect() as connection:
        connection.execute(f"alter subscription {name} enable")
        eventually(lambda: connection.execute("table finished").fetchall(), 300)


def measure(workload, stack):
    tables, backlog = WORKLOADS[workload]
    near, far = (stack.enter_context(closing(PostgresServer(**SETTINGS))) for _ in range(2))
    tandem = Tandem(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    source = near.database()
    if tables is None:
        near.run("pgbench", "-iq", "-s10", source.url)
    source.sql(f"""{tables or ""} create table finished (id int primary key); analyze;
        create publication peer for tables in schema public""")
    rounds = [(far.database(), far.database()) for _ in range(ROUNDS)]
    for ours, theirs in rounds:
        subscribe(source, theirs, theirs.name)
        tandem.sync(source, ours, "--state-dir", ours.name)

    source.sql(backlog + "set synchronous_commit = on; insert into finished values (1); checkpoint")
    wanted, times = digest(source), []
    for ours, theirs in rounds:
        peer = seconds_for(theirs, lambda theirs=theirs: drain_subscription(theirs, theirs.name))
        theirs.sql(f"drop subscription {theirs.name}")
        own = seconds_for(ours, lambda ours=ours: tandem.sync(source, ours, "--state-dir", ours.name))
        assert digest(ours) == digest(theirs) == wanted
        times.append((peer, own, peer / own))
    return [statistics.median(column) for column in zip(*times, strict=True)]


def measure_compare(stack):
    """Against psql copying both tables out, one after the other and then side by side."""
    pair = [stack.enter_context(closing(PostgresServer(**SETTINGS))).database() for _ in range(2)]
    tandem = Tandem(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    pair[0].sql(EVENTS + MILLION_EVENTS)
    tandem.sync(*pair)
    for database in pair:
        database.sql("vacuum analyze")

    def start_copy(database):
        psql = [database.server.programs / "psql", database.url, "-c", "copy events to stdout"]
        return subprocess.Popen(psql, stdout=subprocess.DEVNULL)

    ways = [
        lambda: [start_copy(database).wait() for database in pair],
        lambda: [copy.wait() for copy in list(map(start_copy, pair))],
        lambda: tandem("compare", *(database.url for database in pair)),
    ]
    times = [[seconds_for(pair[1], way) for way in ways] for _ in range(5)]
    in_turn, at_once, own = (statistics.median(column) for column in zip(*times, strict=True))
    print(f"compare: COPY in turn {in_turn:.2f} s, at once {at_once:.2f} s, Tandem {own:.2f} s: ", end="")
    print(f"{own / in_turn:.2f} and {own / at_once:.2f} times as long")


def replicate_under_pgbench(stack, scale, settings=""):
    source, target = (stack.enter_context(closing(PostgresServer(**SETTINGS))).database() for _ in range(2))
    tandem = stack.enter_context(closing(Tandem(Path(stack.enter_context(tempfile.TemporaryDirectory())))))
    source.server.run("pgbench", "-iq", f"-s{scale}", source.url)
    tandem.configure(source, target, apply=settings)
    tandem.start("run")
    tandem("wait")
    pgbench = [source.server.programs / "pgbench", "-n", "-c4", "-T1200", source.url]
    stack.callback(stack.enter_context(subprocess.Popen(pgbench, stdout=subprocess.DEVNULL)).kill)
    return tandem, target


def measure_validation(stack):
    """Windows of one interval, with a validation at its defaults and with it paused, in the order ABBA."""
    tandem, target = replicate_under_pgbench(stack, 10, '[validate.watch]\napply = "apply"')
    rates = {"resume": [], "pause": []}
    for command in ["resume", "pause", "pause", "resume"] * 8:
        tandem("pause", "watch")
        before, start = target.value("select count(*) from pgbench_history"), time.monotonic()
        tandem(command, "watch")
        time.sleep(9.5)
        applied = target.value("select count(*) from pgbench_history") - before
        rates[command].append(applied / (time.monotonic() - start))
    checking, paused = (statistics.mean(column) for column in rates.values())
    status = tandem.status("watch")
    print(f"validate: {checking:.0f} transactions a second with it, {paused:.0f} without: ", end="")
    print(f"{checking / paused:.3f} times as many; {status['checked']} rows in {status['rounds']} rounds")
    tandem.processes.pop().stop()


def measure_fence(stack):
    tandem, _ = replicate_under_pgbench(stack, 1)
    holds = []
    while len(holds) < 200:
        log = tandem("compare", "--stage", "apply", "--tables", "*branches", "--verbose").stderr
        holds += map(int, re.findall(r"the fence stood for (\d+) ms", log))
    print(f"fence: median {statistics.median(holds):.0f} ms, 95th percentile {sorted(holds)[189]} ms")
    tandem.processes.pop().stop()


# Every row meets them, so that both targets have as much to write.
CONDITIONS = {
    "pgbench": """include = [{ table = "*", where = "bid <= 10" }]""",
    "inserts": """include = [{ table = "*", where = "kind < 100 and price >= 0" }]""",
}


def measure_rules(_):
    """Each setup has a source of its own, since a condition has more of each row logged."""
    for workload, condition in CONDITIONS.items():
        tables, backlog = WORKLOADS[workload]
        with ExitStack() as stack:
            far = stack.enter_context(closing(PostgresServer(**SETTINGS)))
            setups = []
            for rules in ("", condition):
                source = stack.enter_context(closing(PostgresServer(**SETTINGS))).database()
                if tables is None:
                    source.server.run("pgbench", "-iq", "-s10", source.url)
                source.sql(f"{tables or ''} analyze")
                setups.append([])
                for _ in range(5):
                    tandem = Tandem(Path(stack.enter_context(tempfile.TemporaryDirectory())))
                    target = far.database()
                    tandem.configure(source, target, apply=rules)
                    tandem("run", "--once")
                    setups[-1].append((tandem, source, target))
                source.sql(backlog + "checkpoint")

            def drain(tandem, source, target):
                seconds = seconds_for(target, lambda: tandem("run", "--once"))
                assert digest(target) == digest(source)
                return seconds

            times = [(drain(*plain), drain(*ruled)) for plain, ruled in zip(*setups, strict=True)]
            plain, ruled = (statistics.median(column) for column in zip(*times, strict=True))
            print(f"rules, {workload}: {plain:.2f} s without, {ruled:.2f} s with: {plain / ruled:.2f}x")


# As mode and threads.
REPLICA_SETTINGS = [
    ("none", 0),
    ("optimistic", 4),
    ("optimistic", 16),
    ("optimistic", 64),
    ("aggressive", 16),
]


def measure_mariadb(stack):
    """Both targets are on one server, which syncs each commit. The replica drains at each setting in turn."""
    durable = {"innodb_flush_log_at_trx_commit": 1, "sync_binlog": 1, "innodb_buffer_pool_size": "1G"}
    near = stack.enter_context(closing(MysqlServer(innodb_buffer_pool_size="1G")))
    far = stack.enter_context(closing(MysqlServer(log_slave_updates=1, **durable)))
    tandem = Tandem(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    source, ours = near.database(), far.database()
    theirs = Mysql(far, source.name)
    source.sql("""create table account (id int primary key, balance bigint not null, note char(84));
        insert into account select seq, 0, '' from seq_1_to_200000;
        create table history (id bigint primary key, account int, at datetime(6))""")
    tandem.sync(source, ours)
    far.admin.sql(
        f"change master to master_host = '127.0.0.1', master_port = {near.port}, "
        f"master_user = 'root', master_use_gtid = slave_pos"
    )

    def drain_replica():
        goal = source.value("select @@gtid_binlog_pos")
        far.admin.sql(f"start slave; select master_gtid_wait('{goal}'); stop slave")

    far.admin.sql("set global gtid_slave_pos = ''")
    drain_replica()
    times = {}
    for number, (mode, threads) in enumerate(REPLICA_SETTINGS):
        with source.connect() as connection:
            connection.execute(f"""begin not atomic for i in {number * 100_000} ..
                {number * 100_000 + 99_999} do
                set @r = 1 + floor(rand() * 200000); start transaction;
                update account set balance = balance + 1 where id = @r;
                insert into history values (i, @r, now(6)); commit; end for; end""")
        far.admin.sql(f"set global slave_parallel_mode = {mode}, global slave_parallel_threads = {threads}")
        for name, drain in (
            (f"{mode} {threads}", drain_replica),
            (f"Tandem {number}", lambda: tandem.sync(source, ours)),
        ):
            start = time.monotonic()
            drain()
            times[name] = time.monotonic() - start
            print(f"mariadb, {name}: {times[name]:.1f} s")
        assert (
            ours.rows("checksum table account, " "history")[0][1]
            == theirs.rows("checksum table account")[0][1]
        )
        assert ours.value("select count(*) from history") == theirs.value("select count(*) from history")
    own = statistics.median(seconds for name, seconds in times.items() if name.startswith("Tandem"))
    peer = min(seconds for name, seconds in times.items() if not name.startswith("Tandem"))
    print(f"mariadb: replica at its best {peer:.1f} s, Tandem {own:.1f} s, {peer / own:.1f}x")


OTHER_BENCHMARKS = {
    "kafka": measure_kafka,
    "mariadb": measure_mariadb,
    "rules": measure_rules,
    "compare": measure_compare,
    "fence": measure_fence,
    "validate": measure_validation,
}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or [*WORKLOADS, *OTHER_BENCHMARKS]:
        with ExitStack() as resources:
            if chosen in OTHER_BENCHMARKS:
                OTHER_BENCHMARKS[chosen](resources)
                continue
            print(
                "{}: subscription {:.1f} s, Tandem {:.1f} s, {:.1f}x".format(
                    chosen, *measure(chosen, resources)
                )
            )
