"""Tandem beside a PostgreSQL database's administrator, its pooler, its subscribers and its standbys."""

import re
import subprocess

import psycopg
import pytest
from databases import assert_same, eventually, free_port
from workloads import fill


@pytest.fixture
def ordinary(tandem, new_server):
    """A source and a target that belong to app, with a config for the role mover."""
    server = new_server()
    server.admin.sql("create role app login; create role mover login replication in role app")
    source, target = server.database("owner app"), server.database("owner app")
    source.sql("set role app; create table t (id serial primary key, v text); insert into t default values")
    tandem.configure(source.url_as("mover"), target.url_as("mover"))
    return source, target


@pytest.mark.parametrize("first", ["administrator", "tandem"])
def test_an_administrator_adds_the_event_triggers_and_teardown_removes_them(tandem, ordinary, first):
    source, target = ordinary
    if first == "tandem":
        tandem("run", "--once")
        assert "tandem admin-sql" in tandem("check", "--verbose").stdout
    source.sql(tandem("admin-sql", source.url_as("mover")).stdout)
    tandem("run", "--once")
    source.sql("""set role app; create table u as select 1 as n; update u set n = 2;
        alter table t drop constraint t_pkey; update t set v = 'x'""")
    assert "copying" not in tandem("run", "--once").stderr
    assert_same(source, target)
    tandem("teardown", "--yes")
    assert source.own_objects() == [] and source.rows("table pg_event_trigger") == []
    source.sql(tandem("admin-sql", source.url_as("mover")).stdout)
    source.sql(tandem("admin-sql", source.url, "--remove").stdout)
    assert source.rows("table pg_event_trigger") == []


def test_the_event_triggers_lend_tandems_role_no_rights(tandem, ordinary):
    source, _ = ordinary
    source.sql(tandem("admin-sql", source.url_as("mover")).stdout)
    tandem("run", "--once")
    with psycopg.connect(source.url_as("mover"), autocommit=True) as connection:
        connection.execute("""create table tandem.seen (role name);
            create or replace function tandem.log_note(note text) returns void
                language sql as 'insert into tandem.seen values (current_user)'""")
        with pytest.raises(psycopg.Error, match="must be SECURITY DEFINER"):
            connection.execute("alter function tandem._tandem_after_ddl security invoker")
    source.sql("alter table t add n int")
    assert source.rows("table tandem.seen") == [("mover",)]


def test_the_owner_can_still_dump_both_databases(tandem, ordinary):
    tandem("run", "--once")
    for database in ordinary:
        command = [database.server.programs / "pg_dump", database.url_as("app")]
        assert "COPY public.t" in subprocess.check_output(command, text=True)
        database.sql("create table private (id int primary key); alter table private owner to mover")
    tandem("run", "--once", code=None)
    for database in ordinary:
        assert not database.value("select has_table_privilege('app', 'tandem.records', 'select')")


@pytest.mark.parametrize("version", [None, 14])
def test_a_subscription_to_all_tables_goes_on(tandem, new_server, new_database, version):
    source, subscriber = new_server(version).database(), new_server().database()
    for database in (source, subscriber):
        database.sql("create table t (id int primary key)")
    source.sql("create publication everything for all tables")
    with subscriber.connect() as connection:
        connection.execute(f"create subscription s connection '{source.url}' publication everything")
    tandem.configure(source, new_database("postgres"))
    refused = tandem("run", "--once", code=None)
    assert refused.returncode != 0 and source.value("select to_regnamespace('tandem')") is None
    source.sql(re.search("BEGIN; DROP PUBLICATION.*", refused.stderr)[0])
    tandem("run", "--once")
    source.sql("insert into t values (1)")
    eventually(lambda: subscriber.rows("table t") == [(1,)])


@pytest.fixture
def pooled(cleanups):
    def start(database, mode):
        server, port = database.server, free_port()
        users, config = server.folder / f"users{port}", server.folder / f"{port}.ini"
        users.write_text('"postgres" ""')
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = trust\n"
            f"auth_file = {users}\npool_mode = {mode}\n"
        )
        process = subprocess.Popen(["/usr/sbin/pgbouncer", config], stderr=subprocess.DEVNULL, **server.owner)
        cleanups.extend([process.wait, process.kill])
        url = database.url.replace(f":{server.port}/", f":{port}/")
        eventually(lambda: subprocess.run(["pg_isready", "-q", "-d", url]).returncode == 0)
        return url

    return start


def test_a_pooler_in_transaction_mode_is_refused_before_anything_is_set(tandem, postgres, pooled):
    source, target = postgres
    fill(source, "t", 3)
    url = pooled(target, "transaction")
    assert "transaction mode" in tandem("sync", source.url, url, "--once", code=3).stderr
    with psycopg.connect(url) as connection:
        changed = "select name from pg_settings where source = 'session' and name <> 'application_name'"
        assert connection.execute(changed).fetchall() == []


def test_a_pooler_in_session_mode_serves_all_but_the_log(tandem, postgres, pooled):
    source, target = postgres
    fill(source, "t", 3)
    urls = pooled(source, "session"), pooled(target, "session")
    assert 'method = "trigger"' in tandem("sync", *urls, "--once", code=3).stderr
    for _ in range(2):
        source.sql("update t set v = v || 'x'")
        tandem("sync", *urls, "--once", "--method", "trigger")
        assert_same(source, target)
    tandem("compare", *urls)


def test_nothing_gets_ahead_of_a_synchronized_standby(tandem, new_server, new_database):
    server = new_server(17)
    tandem.environment["PG_BIN"] = str(server.programs)
    source, target = server.database(), new_server(17).database()
    source.sql("create table t (id int primary key, v text)")
    tandem.sync(source, target)
    source.sql("""select pg_create_physical_replication_slot('standby', true)""")
    with source.connect() as connection:
        connection.execute("alter system set synchronized_standby_slots = standby")
        connection.execute("select pg_reload_conf()")
        for first in range(0, 20_000, 10):
            connection.execute(
                f"insert into t select {first} + i, repeat('x', 1500) from generate_series(1, 10) i"
            )
            if first == 3990:
                connection.execute("select pg_replication_slot_advance('standby', pg_current_wal_lsn())")
    process = tandem.start("run", "--verbose")
    eventually(lambda: "slice" in process.log())
    tandem("wait", "--timeout", "3s", code=1)
    assert target.value("select count(*) from t") <= 4000 and "copy of the slot" not in process.log()


def test_a_slot_that_was_idle_for_too_long_names_the_setting(tandem, new_server):
    server = new_server(18, idle_replication_slot_timeout="1s")
    tandem.environment["PG_BIN"] = str(server.programs)
    source, target = server.database(), server.database()
    fill(source, "t", 1)
    tandem.sync(source, target)
    eventually(
        lambda: source.sql("checkpoint")
        or source.value("select invalidation_reason from pg_replication_slots")
    )
    assert "idle for longer than idle_replication_slot_timeout" in tandem.sync(source, target, code=3).stderr


@pytest.mark.torture
def test_a_target_that_is_busy_for_long_is_waited_for(tandem, postgres):
    source, target = postgres
    fill(source, "t", 1)
    tandem.sync(source, target)
    target.sql("""create function slow(id int) returns bool immutable language sql
            as 'select id <> 2 or pg_sleep(80) is not null'; alter table t add check (slow(id))""")
    source.sql("insert into t select i, repeat('x', 1000) from generate_series(2, 50000) i")
    assert "lost the connection" not in tandem.sync(source, target, "--no-validate").stderr
    assert_same(source, target)
