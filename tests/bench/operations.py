"""What an operator waits for. Each figure is of one run, unless it is a median of starts."""

import statistics

from loads import EVENTS, commits, events
from rig import digest, new_tandem, seconds_for, sized, start_mariadb, start_server

from web import Web


def report(what, seconds):
    print(
        f"operations: {what}: {seconds * 1000:.0f} ms"
        if seconds < 1
        else f"operations: {what}: {seconds:.2f} s"
    )


def timed(what, work):
    report(what, seconds_for(work))


def time_error_queue(tandem, source, target):
    count = sized(5000)
    source.sql(EVENTS + events(100_000))
    tandem.configure(source, target, 'before_image = "all"', 'on_error = "park"')
    tandem("run", "--once")
    target.sql(f"update events set kind = kind + 1000 where id <= {count}")
    source.sql(commits(5000, "update events set body = 'new' where id = i"))
    timed(f"park {count} transactions", lambda: tandem("run", "--once", code=1))
    source.sql(commits(50_000, f"update events set body = 'later' where id = {count} + i"))
    timed(f"apply {sized(50_000)} past them", lambda: tandem("run", "--once", code=1))
    timed("list them", lambda: tandem("errors", "list", "--json", code=None))
    target.sql(f"update events set kind = kind - 1000 where id <= {count}")
    timed("retry them", lambda: tandem("errors", "retry", "--all"))
    assert digest(target) == digest(source)


def time_resolved_conflicts(tandem, source, target):
    source.sql(EVENTS + events(100_000))
    tandem.configure(
        source, target, 'before_image = "all"', 'conflict = [{ table = "*", resolve = "overwrite" }]'
    )
    tandem("run", "--once")
    target.sql("update events set kind = -1 where id % 100 = 0")
    source.sql(commits(100_000, "update events set body = 'new' where id = i"))
    timed(
        f"apply {sized(100_000)} transactions, one in a hundred with a conflict",
        lambda: tandem("run", "--once"),
    )
    assert digest(target) == digest(source)


def time_copies(tandem, source, target):
    source.sql(f"{EVENTS} {events(1_000_000)} vacuum analyze")
    tandem.configure(source, target)
    timed(f"first copy of {sized(10**6)} rows", lambda: tandem("run", "--once"))
    tandem("recopy", "apply", "events", "--yes")
    timed("a later copy of them", lambda: tandem("run", "--once"))
    assert digest(target) == digest(source)


def time_large_values(tandem, source, target):
    source.sql(
        "create table files (id int primary key, content bytea);"
        "alter table files alter content set storage external"
    )
    tandem.configure(source, target)
    tandem("run", "--once")
    count = sized(100, 2)
    source.sql(f"""do $$ begin for i in 1..{count} loop
        insert into files values (i, repeat(md5(i::text), 50000)::bytea); commit; end loop; end $$""")
    timed(f"apply {count} values of 1.6 MB", lambda: tandem("run", "--once"))
    assert digest(target) == digest(source)


def time_messages_and_starts(tandem, source, target):
    source.sql(EVENTS)
    web = Web(tandem)
    readers = "".join(f'[subscriber.{name}]\ntrail = "capture"\n' for name in ("command", "api"))
    tandem.configure(source, target, apply=readers + web.section)
    process = tandem.start("run")
    web.wait_until_ready()
    tandem("wait")
    median = lambda work: statistics.median(seconds_for(work) for _ in range(sized(11, 1)))  # noqa: E731
    report("enqueue by the API", median(lambda: web.post("enqueue", topic="t", payload="x")))
    for command in (
        "enqueue t x",
        "--version",
        "status",
        "wait",
        "check",
        "errors list",
        "conflicts",
        "compare --stage apply",
    ):
        report(f"tandem {command}", median(lambda command=command: tandem(*command.split())))
    count = sized(100_000)
    source.sql(
        f"select count(tandem.enqueue('orders', jsonb_build_object('id', i))) "
        f"from generate_series(1, {count}) i"
    )
    tandem("wait")

    def by_command():
        assert tandem("dequeue", "command", "--auto-ack").stdout.count("\n") > count

    def by_api():
        taken, acknowledged = 0, {}
        while found := web.post("dequeue", subscriber="api", limit=1000, **acknowledged)["events"]:
            taken, acknowledged = taken + len(found), {"ack": found[-1]["id"]}
        assert taken > count

    timed(f"dequeue {count} messages by command", by_command)
    timed("by the API, a thousand at a time", by_api)
    process.stop()


def time_compare(tandem, source, target, label, key):
    rows = sized(500_000)
    source.sql(f"""create table t (id {"bigint" if key == "i" else "varchar(40)"} primary key,
        n int, v varchar(80));
        insert into t select {key}, i, md5(i::text) from generate_series(1, {rows}) i; vacuum analyze""")
    tandem.sync(source, target)
    timed(f"compare {rows} rows, {label}", lambda: tandem("compare", "--stage", "apply"))
    target.sql("update t set v = null where n % 100 = 0")
    timed(
        "repair one in a hundred",
        lambda: tandem("compare", "--stage", "apply", "--repair", "--yes", code=None),
    )
    assert target.value("select count(v) from t") == rows


def measure(stack, *only):
    near, far, mariadb = start_server(stack), start_server(stack), start_mariadb(stack)
    timings = [
        (time_error_queue, far),
        (time_resolved_conflicts, far),
        (time_copies, far),
        (time_large_values, far),
        (time_messages_and_starts, far),
        (time_compare, far, "integer key", "i"),
        (time_compare, far, "text key", "md5(i::text)"),
        (time_compare, mariadb, "integer key, to MariaDB", "i"),
        (time_compare, mariadb, "text key, to MariaDB", "md5(i::text)"),
    ]
    for timing, server, *arguments in timings:
        if not only or any(word in timing.__name__ for word in only):
            timing(new_tandem(stack), near.database(), server.database(), *arguments)
