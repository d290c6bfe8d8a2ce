"""A backlog with many conflicts is screened for them, and ends as it would row by row."""

import pytest
from databases import assert_same
from workloads import fill


def prepare(tandem, pair, settings):
    source, target = pair
    fill(source, "t", 600)
    tandem.configure(source, target, 'before_image = "all"', settings)
    tandem("run", "--once")
    target.sql("""update t set v = 'local' where id % 50 = 0; delete from t where id % 100 = 1;
        insert into t values (1300, 'local')""")
    with source.connect() as connection:
        for key in range(1, 601):
            connection.execute(f"update t set v = 'new' where id = {key}")
            connection.execute(f"insert into t values ({1000 + key}, 'new')")


CONFLICTS = 12 + 6 + 1


@pytest.mark.parametrize(
    "engines", [("postgres", "postgres"), ("mariadb", "mariadb"), ("sqlite", "postgres")]
)
def test_they_are_resolved_without_a_rollback_for_each(tandem, new_database, engines):
    pair = new_database(engines[0], 0), new_database(engines[1], 1)
    prepare(tandem, pair, 'conflict = [{ table = "t", resolve = "overwrite" }]')
    log = tandem("run", "--once", "--verbose").stderr
    assert pair[1].rows("select count(*), min(v), max(v) from t") == [(1200, "new", "new")]
    assert len(tandem.json("conflicts")) == CONFLICTS
    assert log.count("transactions failed") < CONFLICTS / 2


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_only_the_transactions_that_conflict_are_parked(tandem, new_database, engine):
    pair = new_database(engine, 0), new_database(engine, 1)
    prepare(tandem, pair, 'on_error = "park"')
    tandem("run", "--once", code=1)
    assert len(tandem.json("errors", "list", code=None)) == CONFLICTS
    assert pair[1].value("select count(*) from t where v = 'new'") == 1200 - CONFLICTS
    tandem("errors", "retry", "--all", "--resolve", "overwrite")
    assert_same(*pair)
