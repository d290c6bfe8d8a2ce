"""Capture from a source's standby, and across a failover."""

import pytest
from databases import assert_same, eventually
from mysql_databases import Mysql
from workloads import fill


def configure(tandem, source, standby, target):
    tandem.configure(source, target, 'standby = "spare"', f'[database.spare]\nurl = "{standby.url}"')


def await_replay(primary, standby):
    end = primary.admin.value("select pg_current_wal_lsn()::text")
    eventually(lambda: standby.admin.value(f"select pg_last_wal_replay_lsn() >= '{end}'"))


def test_the_log_of_a_postgresql_standby_is_read(tandem, new_server, new_database):
    primary = new_server(16)
    source, target = primary.database(), new_database("sqlite")
    fill(source, "t", 100)
    standby = new_server(16, standby_of=primary)
    configure(tandem, source, source.on(standby), target)
    assert "hot_standby_feedback is off" in tandem("check", code=1).stdout
    standby.admin.sql("alter system set hot_standby_feedback = on; select pg_reload_conf()")
    process = tandem.start("run")
    tandem("wait")
    slots = "select count(*) from pg_replication_slots"
    assert (primary.admin.value(slots), standby.admin.value(slots)) == (0, 1)

    standby.admin.sql("select pg_wal_replay_pause()")
    source.sql("alter table t add n int; insert into t select i, 'new', i from generate_series(101, 30000) i")
    eventually(lambda: tandem.status("apply").get("lag_seconds", 0) > 3)
    standby.stop()
    standby.start()
    tandem("wait")
    assert target.rows("select * from t order by 1") == source.rows("select * from t order by 1")
    process.stop()
    tandem("teardown", "--yes")
    assert standby.admin.value(slots) == 0 and not source.own_objects()


@pytest.mark.parametrize("is_behind", [False, True])
def test_after_a_failover_of_postgresql_it_carries_on_or_names_the_gap(tandem, new_server, is_behind):
    primary = new_server(17)
    source, target = primary.database(), new_server(17).database()
    fill(source, "t", 100)
    primary.admin.sql("select pg_create_physical_replication_slot('spare', true)")
    standby = new_server(17, standby_of=primary, primary_slot_name="spare", hot_standby_feedback="on")
    tandem.environment["PATH"] = f"{primary.programs}:{tandem.environment['PATH']}"
    both = f"127.0.0.1:{primary.port},127.0.0.1:{standby.port}"
    tandem.configure(f"postgresql://postgres@{both}/{source.name}?target_session_attrs=read-write", target)
    process = tandem.start("run")
    tandem("wait")

    def is_slot_there():
        primary.admin.sql("select pg_log_standby_snapshot()")
        with standby.admin.connect() as connection:
            await_replay(primary, standby)
            connection.execute("select pg_sync_replication_slots()")
            return connection.execute(
                "select from pg_replication_slots where synced and not temporary"
            ).rowcount

    eventually(is_slot_there)
    if is_behind:
        standby.stop()
    source.sql("delete from t where id = 1")
    tandem("wait")
    primary.stop()
    if is_behind:
        standby.start()
    tandem("pause", "capture")
    standby.admin.sql("select pg_promote()")
    promoted = source.on(standby)
    promoted.sql("update t set v = 'after' || id; update t set v = v || '!'")
    tandem("resume", "capture")
    if is_behind:
        assert "lacks the log from position" in tandem.wait_for_state("capture", "failed")["error"]
        assert target.value("select count(*) from t where v like 'after%'") == 0
    else:
        tandem("wait")
        assert_same(promoted, target)
        assert process.log().count("copied ") == 1


@pytest.fixture(params=["mariadb", "mysql"])
def replicated(request, new_server):
    """A database on a primary, and the same on its replica."""
    primary, replica = new_server(request.param), new_server(request.param, log_slave_updates=1)
    follow = {
        "mariadb": "change master to master_host = '127.0.0.1', master_port = {}, master_user = 'root', "
        "master_use_gtid = slave_pos",
        "mysql": "change replication source to source_host = '127.0.0.1', source_port = {}, "
        "source_user = 'root', source_auto_position = 1",
    }
    replica.admin.sql(follow[request.param].format(primary.port) + "; start replica")
    source = primary.database()
    fill(source, "t", 100)
    source.sql("create table arrived (id int)")
    eventually(
        lambda: replica.admin.rows("select 1 from information_schema.tables where table_name = 'arrived'")
    )
    return source, Mysql(replica, source.name)


def test_the_log_of_a_mysql_replica_is_read_and_it_can_take_over(tandem, replicated, new_database):
    source, replica = replicated
    target = new_database(source.server.flavour)
    configure(tandem, source, replica, target)
    process = tandem.start("run")
    tandem("wait")
    replica.sql("stop replica")
    source.sql("alter table t add n int; update t set n = id")
    eventually(lambda: tandem.status("apply").get("lag_seconds", 0) > 3)
    replica.sql("start replica")
    tandem("wait")
    assert_same(source, target)

    tandem("wait")
    process.stop()
    source.server.stop()
    replica.sql("stop replica; delete from t where id < 10")
    tandem.configure(replica, target)
    assert "copied" not in tandem("run", "--once").stderr
    assert_same(replica, target)


def test_a_mysql_replica_that_has_other_transactions_is_no_source(tandem, replicated, new_database):
    source, replica = replicated
    target = new_database(source.server.flavour)
    tandem.sync(source, target)
    eventually(
        lambda: replica.rows("show tables like '_tandem_definitions'")
        and replica.rows("select 1 from _tandem_definitions")
    )
    replica.sql("stop replica")
    source.sql("delete from t where id = 1")
    tandem.sync(source, target)
    replica.sql("".join(f"update t set v = 'after' where id = {number};" for number in range(2, 30)))
    said = tandem.sync(replica, target, code=3).stderr
    assert "tandem teardown" in said and ("has gone back" in said or "no longer has its binary log" in said)
    assert target.value("select count(*) from t where v = 'after'") == 0
    configure(tandem, source, replica, target)
    assert "transactions of its own" in tandem("check", code=1).stdout
