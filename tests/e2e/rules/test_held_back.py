"""What the rules of a send or a publisher hold back stays on the host, whatever became of its table."""

import json

import pytest
from databases import eventually
from routes import address, apply, capture, printed, publish, receive, send

PARTITIONS = """create table other (id int primary key);
    create table p (id int primary key, v text) partition by range (id);
    create table p1 partition of p for values from (0) to (10);
    create table p2 partition of p for values from (10) to (20)"""
WITHOUT_P = 'exclude = [{ table = "p" }]'
WITHOUT_V = 'map = [{ table = "p", drop = ["v"] }]'
WITHOUT_CARD = 'map = [{ table = "t", drop = ["card"] }]'


@pytest.mark.parametrize(
    ("rule", "rows"),
    [(WITHOUT_P, []), (WITHOUT_V, [{"id": 1}]), ('tables = ["p"]', [{"id": 1, "v": "secret"}])],
)
def test_a_dropped_partition_is_published_by_its_parents_rules(host, new_database, rule, rows):
    source = new_database("postgres")
    source.sql(PARTITIONS)
    near = host("near", capture(source) + publish(settings=rule), a=source)
    printed(near)
    source.sql("insert into p values (1, 'secret')")
    source.sql("drop table p1")
    assert [event["after"] for event in printed(near)] == rows


@pytest.mark.parametrize(
    ("rule", "write", "change"),
    [
        (WITHOUT_P, "insert into p values (1, 'secret')", "drop table p1"),
        (WITHOUT_V, "insert into p values (1, 'secret')", "drop table p1"),
        (
            'exclude = [{ table = "vault" }]',
            "insert into p values (1, 'secret')",
            "alter table p1 rename to vault",
        ),
    ],
)
def test_a_new_send_judges_the_backlog_by_what_its_tables_became(host, postgres, rule, write, change):
    source, target = postgres
    source.sql(PARTITIONS)
    near = host("near", capture(source), a=source)
    near("run", "--once")
    source.sql(write + "; insert into other values (4711)")
    source.sql(change)
    at = address()
    near.write(capture(source) + send(at, rule))
    near.run()
    far = host("far", receive(at) + apply() + '[subscriber.all]\ntrail = "shop"', b=target).run()
    far("wait")
    arrived = far("trail", "dump", "shop").stdout
    assert "4711" in arrived and "secret" not in arrived


def test_a_new_publisher_does_not_show_a_column_under_its_earlier_name(host, new_database):
    source = new_database("postgres")
    source.sql("create table t (id int primary key, cc text)")
    near = host("near", capture(source), a=source)
    near("run", "--once")
    source.sql("insert into t values (1, 'secret')")
    source.sql("alter table t rename cc to card; insert into t values (2, 'secret')")
    near.write(capture(source) + publish(settings=f"snapshot = false\n{WITHOUT_CARD}"))
    done = near("run", "--once")
    source.sql("insert into t values (3, 'secret')")
    assert "secret" not in done.stdout and "public.t" in done.stderr
    assert [event["after"] for event in printed(near)] == [{"id": 3}]


def test_a_renaming_that_is_noticed_late_publishes_no_dropped_column(host, new_database):
    source = new_database("postgres")
    source.sql("create table t (id int primary key, card text)")
    near = host(
        "near", capture(source, "event_triggers = false") + publish(settings=WITHOUT_CARD), a=source
    ).run()
    near("wait")
    source.sql("alter table t rename card to pan; insert into t values (1, 'secret')")
    eventually(lambda: '"after":{"id":1' in near.process.log())
    assert "secret" not in near.process.log()


def test_a_change_that_a_new_condition_cannot_judge_has_the_table_read_again(host, new_database):
    source = new_database("postgres")
    source.sql("create table t (id int primary key, region text); insert into t values (1, 'EU'), (2, 'EU')")
    near = host("near", capture(source) + publish(), a=source)
    printed(near)
    source.sql("delete from t where id = 1")
    near.write(capture(source) + publish(settings="""include = [{ table = "t", where = "region = 'EU'" }]"""))
    done = near("run", "--once")
    assert "may lack changes to public.t" in done.stderr and '"after":{"id":2,' in done.stdout


@pytest.mark.parametrize("change", ["drop table p1", "alter table p detach partition p1"])
@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        (f'tables = ["*"]\n{WITHOUT_P}', []),
        (f'tables = ["*"]\n{WITHOUT_V}', [{"id": 1}]),
        ('tables = ["p"]', [{"id": 1, "v": "secret"}]),
    ],
)
def test_a_former_partition_reaches_a_subscriber_by_its_parents_rules(host, new_database, change, rule, rows):
    source = new_database("postgres")
    source.sql(PARTITIONS)
    near = host("near", capture(source) + f'[subscriber.reader]\ntrail = "shop"\n{rule}', a=source)
    near("run", "--once")
    source.sql("insert into p values (1, 'secret')")
    near("run", "--once")
    source.sql(change)
    near("run", "--once")
    assert [json.loads(line)["after"] for line in near("dequeue", "reader").stdout.splitlines()] == rows
