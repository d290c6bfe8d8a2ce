"""A conflict stops apply with a full message, and each way out works."""

import pytest
from databases import assert_same
from workloads import fill


@pytest.fixture
def synced(tandem, pair):
    source, target = pair
    fill(source, "t", 50, width=0)
    tandem.configure(source, target, 'before_image = "all"')
    tandem("run", "--once")
    return pair


@pytest.mark.parametrize(
    ("damage", "change", "explanation"),
    [
        (
            "update t set v = 'local' where id = 7",
            "update t set v = 'new'",
            "v is 'local' where '7' was expected",
        ),
        ("delete from t where id = 7", "update t set v = 'new'", "the row is missing"),
        ("delete from t where id = 7", "delete from t", "the row is missing"),
        ("insert into t values (77, 'local')", "insert into t select id + 70, v from t", "already has a row"),
    ],
)
def test_a_conflict_stops_apply_and_changes_nothing(tandem, synced, damage, change, explanation):
    source, target = synced
    target.sql(damage)
    before = target.contents("t")
    source.sql(change)
    message = tandem("run", "--once", code=3).stderr
    status = tandem.status("apply")
    assert explanation.lower() in message.lower() and "7)" in message and f"{source.schema}.t" in message
    assert status["state"] == "failed" and f"skip apply --position {status['stopped_at']}" in message
    assert ("merged" in message) == (source.engine == "sqlite")
    assert target.contents("t") == before
    tandem("status", code=1)


def test_everything_before_the_conflict_is_applied_and_nothing_after(tandem, postgres):
    source, target = postgres
    fill(source, "t", 1)
    tandem.sync(source, target)
    target.sql("insert into t values (700, 'local')")
    source.sql("""do $$ begin for i in 2..1000 loop insert into t values (i, 'x'); commit; end loop; end $$;
        delete from t where id = 700""")
    tandem.sync(source, target, code=3)
    assert target.rows("select count(*), max(id) from t where v <> 'local'") == [(699, 699)]


def test_mending_the_row_and_resuming_goes_on(tandem, synced):
    source, target = synced
    process = tandem.start("run")
    target.sql("update t set v = 'local' where id = 7")
    source.sql("update t set v = 'new' where id = 7")
    tandem.wait_for_state("apply", "failed")
    assert "local" in tandem("wait", code=1).stderr
    target.sql("update t set v = '7' where id = 7")
    tandem("resume", "apply")
    tandem("wait")
    assert_same(source, target)
    process.stop()


def test_skip_passes_over_just_that_transaction_and_records_it(tandem, synced):
    source, target = synced
    target.sql("delete from t where id = 7")
    source.sql("update t set v = 'skipped' where id in (7, 8)")
    tandem("run", "--once", code=3)
    position = tandem.status("apply")["stopped_at"]
    source.sql("update t set v = 'applied' where id = 9")

    assert "stopped at position" in tandem("skip", "apply", "--position", "1", "--yes", code=2).stderr
    assert "'skipped'" in tandem("skip", "apply", "--position", position, answer="n\n", code=1).stderr
    assert "--yes" in tandem("skip", "apply", "--position", position, code=2).stderr
    tandem("run", "--once", code=3)
    tandem("skip", "apply", "--position", position, answer="y\n")
    tandem("run", "--once")
    assert target.rows("select v from t where id between 7 and 9 order by id") == [("8",), ("applied",)]
    records = "tandem.records" if source.engine == "postgres" else "_tandem_records"
    key = "name" if source.engine == "mysql" else "key"
    assert b"'skipped'" in target.value(
        f"select value from {records} where kind = 'skipped' and {key} = '{position}'"
    )


def test_recopy_gets_past_a_conflict(tandem, synced):
    source, target = synced
    tandem.start("run")
    target.sql("delete from t where id < 10")
    source.sql("update t set v = 'new'")
    tandem.wait_for_state("apply", "failed")
    tandem("recopy", "apply", "t", "--yes")
    tandem("wait")
    assert_same(source, target)
