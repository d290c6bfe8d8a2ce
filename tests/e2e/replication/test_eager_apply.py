"""A long transaction is written on the target before it commits on the source, and readers cannot tell."""

import pytest
from databases import assert_same, eventually

# Enough for the source to stream it.
MANY = "insert into t select i, i, repeat('x', 1000) from generate_series({0} + 1, {0} + 12000) i"
WRITERS = """select backend_xid::text from pg_stat_activity join pg_locks using (pid)
    where relation = 't'::regclass and datname = current_database() and backend_xid is not null
    and pg_relation_size('t') > 4e6"""


@pytest.fixture
def begun(tandem, postgres, cleanups):
    """Returns Tandem's process, the source's open transaction, and the id of the target's."""
    source, target = postgres

    def begin(apply="", tables=""):
        source.sql("create table t (id int primary key, n int, v text);" + tables)
        tandem.configure(source, target, apply=apply)
        process = tandem.start("run")
        tandem("wait")
        session = source.connect()
        cleanups.append(session.close)
        session.execute("begin; savepoint start;" + MANY.format(0))
        return process, session, eventually(lambda: target.rows(WRITERS))[0][0]

    return begin


def authors(target):
    return {row[0] for row in target.rows("select distinct xmin::text from t where id > 0")}


def test_short_transactions_pass_it_and_it_commits_what_it_had_written(tandem, postgres, begun):
    source, target = postgres
    _, session, writer = begun()
    source.sql("insert into t values (-1, 0, 'short')")
    session.execute("update t set v = 'long' where id = -1;" + MANY.format(20000))
    eventually(lambda: target.value("select pg_relation_size('t')") > 16e6)
    assert target.rows("select id, v from t") == [(-1, "short")]
    session.execute("delete from t where id = 7; commit")
    tandem("wait")
    assert_same(source, target)
    assert authors(target) == {writer}


@pytest.mark.parametrize(
    "ending",
    [
        "rollback",
        "rollback to start; insert into t values (1, 0, 'instead'); commit",
        "truncate t; insert into t values (1, 0, 'instead'); commit",
        "alter table t add more int; commit",
    ],
)
def test_it_is_rolled_back_if_the_source_does_otherwise(tandem, postgres, begun, ending):
    source, target = postgres
    _, session, writer = begun()
    session.execute(ending)
    eventually(lambda: (writer,) not in target.rows(WRITERS))
    tandem("wait")
    assert_same(source, target)
    assert writer not in authors(target)


def test_it_is_applied_once_after_a_kill(tandem, postgres, begun):
    process, session, _ = begun()
    process.kill()
    session.execute("commit")
    tandem("run", "--once")
    assert_same(*postgres)


def test_it_gives_way_to_a_short_transaction_that_needs_its_lock(tandem, postgres, begun):
    source, target = postgres
    _, session, _ = begun(tables="create table log (n int)")
    target.sql("""create function wait_for_t() returns trigger language plpgsql as
            'begin lock public.t in share mode; return new; end';
        create trigger wait_for_t before insert on log for each row execute function wait_for_t();
        alter table log enable replica trigger wait_for_t""")
    source.sql("insert into log values (1)")
    eventually(lambda: target.rows("table log"))
    session.execute("commit")
    tandem("wait")
    assert_same(source, target)


@pytest.mark.parametrize("lacks_parent", [False, True])
def test_its_foreign_keys_are_checked_at_its_end(tandem, postgres, begun, lacks_parent):
    source, target = postgres
    _, session, writer = begun(
        "check_constraints = true",
        """create table parent (id int primary key); insert into parent values (1);
        alter table t add foreign key (n) references parent initially deferred""",
    )
    if lacks_parent:
        target.sql("set session_replication_role = replica; delete from parent")
    session.execute("insert into parent select generate_series(2, 12000); commit")
    if lacks_parent:
        assert "no parent (1)" in tandem.wait_for_state("apply", "failed")["error"]
        assert authors(target) == set()
    else:
        tandem("wait")
        assert authors(target) == {writer}


def test_a_replica_trigger_sees_what_committed_before_its_row(tandem, postgres, cleanups):
    source, target = postgres
    source.sql("""create table t (id int primary key, n int, v text);
        create table prices (price int); insert into prices values (1)""")
    tandem.configure(source, target)
    tandem("run", "--once")
    target.sql("""create table charged (price int);
        create function charge() returns trigger language plpgsql as
            'begin insert into public.charged table public.prices; return new; end';
        create trigger charge before insert on t for each row execute function charge();
        alter table t enable replica trigger charge""")
    process = tandem.start("run", "-v")
    tandem("wait")
    session = source.connect()
    cleanups.append(session.close)
    session.execute("begin;" + MANY.format(0))
    eventually(lambda: "t has rules or functions" in process.log())
    source.sql("update prices set price = 2")
    session.execute("commit")
    tandem("wait")
    assert target.rows("select distinct price from charged") == [(2,)]


def test_it_gives_way_to_a_command_that_holds_the_apply_and_needs_its_lock(tandem, postgres, begun, cleanups):
    source, target = postgres
    _, session, _ = begun()
    command = target.connect()
    cleanups.append(command.close)
    command.execute("begin; select from tandem.progress for update")
    source.sql("insert into t values (-1, 0, 'short')")
    command.execute("set lock_timeout = '30s'; lock t in share mode; commit")
    session.execute("commit")
    tandem("wait")
    assert_same(source, target)
