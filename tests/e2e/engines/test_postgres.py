"""What only PostgreSQL has: slots, privileges, encodings, and a schema from pg_dump."""

import re
import shutil
import subprocess

import pytest
from databases import Postgres, assert_same, eventually
from workloads import fill, open_bank, repeating, transfer

SLOT = "(select slot_name from pg_replication_slots where database = current_database())"


def test_the_slot_advances_while_only_another_database_is_written(tandem, postgres, new_database):
    source, target = postgres
    fill(source, "t", 1)
    tandem.configure(source, target)
    tandem.start("run")
    tandem("wait")
    writes = target.value("select sum(writes) from tandem.progress")
    fill(new_database("postgres", 0), "elsewhere", 10000)
    end = source.value("select pg_current_wal_flush_lsn()")
    eventually(
        lambda: source.value(
            f"select confirmed_flush_lsn >= '{end}' from pg_replication_slots where slot_name = {SLOT}"
        )
    )
    assert target.value("select sum(writes) from tandem.progress") == writes


@pytest.mark.parametrize("fate", ["dropped", "recreated", "publication"])
def test_a_lost_slot_stops_capture_with_a_way_out_that_works(tandem, postgres, fate):
    source, target = postgres
    fill(source, "t", 3)
    tandem.sync(source, target)
    name = source.value(f"select {SLOT}")
    source.sql(
        f"drop publication {name}" if fate == "publication" else f"select pg_drop_replication_slot('{name}')"
    )
    source.sql("delete from t where id = 1")
    if fate == "recreated":
        source.sql(f"select pg_create_logical_replication_slot('{name}', 'pgoutput')")
    message = tandem.sync(source, target, code=3).stderr
    assert name in message and "tandem teardown capture" in message and "recopy APPLY --all" in message
    tandem("teardown", "capture", "--yes")
    tandem("recopy", "apply", "--all", "--yes")
    tandem.sync(source, target)
    assert_same(source, target)


def test_a_different_server_at_the_same_address_stops_a_running_capture(tandem, new_server, new_database):
    first = new_server()
    target = new_database("postgres")
    fill(first.admin, "t", 3)
    tandem.configure(first.admin, target)
    tandem.start("run")
    tandem("wait")
    first.stop()
    fill(new_server(port=first.port).admin, "t", 5)
    assert "different database" in tandem.wait_for_state("capture", "failed")["error"]
    assert target.value("select count(*) from t") == 3


def test_a_source_put_back_to_an_older_copy_of_its_files_is_noticed(tandem, new_server, new_database):
    server = new_server()
    source, target = server.database(), new_database("postgres")
    fill(source, "t", 3)
    tandem.sync(source, target)
    server.stop()
    subprocess.run(["cp", "-a", server.data, server.folder / "old"], check=True)
    server.start()
    source.sql("delete from t where id = 1")
    tandem.sync(source, target)
    server.stop()
    shutil.rmtree(server.data)
    (server.folder / "old").rename(server.data)
    server.start()
    source.sql("insert into t select g, 'another history' from generate_series(10, 5000) g")
    assert "restored from a backup" in tandem.sync(source, target, code=3).stderr
    assert target.value("select count(*) from t") == 2


def test_a_restored_base_backup_follows_from_where_its_recovery_ended(tandem, new_server):
    server, clone = new_server(), new_server()
    source = server.database()
    open_bank(source)
    target = Postgres(clone, source.name)
    tandem.configure(source, target)
    tandem("prepare", "capture")
    clone.stop()
    shutil.rmtree(clone.data)
    with repeating(source, transfer):
        clone.run("pg_basebackup", "-cfast", "-N", "-D", clone.data, "-d", source.url)
    (clone.data / "standby.signal").touch()
    clone.start()
    clone.admin.sql("select pg_promote()")
    position = clone.admin.value("select pg_last_wal_replay_lsn()")
    with repeating(source, transfer):
        tandem.configure(source, target, apply=f'copy = "none"\nstart_position = "{position}"')
    tandem("run", "--once")
    assert_same(source, target)


def test_a_role_with_only_the_grants_that_check_prints(tandem, new_server):
    source, target = new_server().database(), new_server().database()
    for database in (source, target):
        database.sql("create role app; create role mover login")
    source.sql(f"""grant create on database {source.name} to app; set role app; create schema shop;
        create table shop.parent (id int primary key); insert into shop.parent values (1), (2);
        create table shop.child (parent int references shop.parent on delete cascade);
        insert into shop.child values (1), (2); reset role;
        create table secret (id int primary key); insert into secret values (1);
        alter table secret enable row level security, force row level security""")
    target.sql("create table secret (id int primary key)")
    tandem.configure(source.url_as("mover"), target.url_as("mover"))
    tandem("run", "--once", code=3)

    for _ in range(3):
        report = tandem("check", code=None).stdout
        for stage, fix in re.findall(r"problem: .*\[(\w+)\]\n +Fix: ((?:GRANT|ALTER) .*;)\n", report):
            (source if stage == "capture" else target).sql(fix)
    tandem("run", "--once")
    source.sql(
        "delete from shop.parent where id = 1; update shop.child set parent = null;"
        "insert into secret values (2)"
    )
    tandem("run", "--once")
    assert_same(source, target)
    assert not source.value("select rolsuper from pg_roles where rolname = 'mover'")
    tandem("teardown", "--yes")
    assert source.own_objects() == target.own_objects() == []


def test_check_names_what_the_log_leaves_out(tandem, postgres):
    source, target = postgres
    fill(source, "t", 1)
    source.sql("""create unlogged table scratch (id int); insert into scratch values (1); select lo_create(0);
        create materialized view summary as select count(*) from t""")
    tandem.configure(source, target)
    report = tandem("check").stdout
    for words in (
        "public.scratch is not replicated: it is unlogged",
        "large objects",
        "public.summary",
    ):
        assert words in report
    tandem("run", "--once")
    assert target.value("select count(*) from scratch") == 1


def test_the_whole_schema_is_created_and_what_the_target_has_is_left_alone(tandem, new_server):
    server = new_server()
    source, target = server.database(), server.database()
    source.sql("""
        create role reader; create role keeper; create extension pg_trgm; create schema "Odd";
        create type "Odd".size as enum ('s', 'l'); create collation loose (provider = icu, locale = 'und');
        create function tricky() returns text language sql immutable as $$ select '
        --
        -- Name: t; Type: TABLE; Schema: public; Owner: -
        --' $$;
        create table t (id bigint generated always as identity primary key, s "Odd".size,
            name text collate loose, n serial, note text default tricky(), during tsrange,
            exclude using gist (during with &&)) with (fillfactor = 80);
        create index on t using gin (note gin_trgm_ops); create statistics t_stats on s, n from t;
        create table parts (id int primary key, t bigint references t) partition by range (id);
        create table parts_1 partition of parts for values from (0) to (10); create index on parts (t);
        create view grouped as select id, name from t group by id; comment on column t.name is 'it''s a name';
        alter table t enable row level security, owner to keeper;
        create policy mine on t to reader using (n > 0);
        grant select on t, grouped to reader; grant update (name) on t to reader;
        revoke all on function tricky from public;
        alter default privileges grant select on tables to reader;
        insert into t (name) values ('a'); insert into parts values (1, 1);
        create table theirs (id int primary key, v text); create index unwanted on theirs (v);
        insert into theirs values (1, 'a')""")
    target.sql("create table theirs (id int primary key, v text, extra int default 7)")
    assert "warning" not in tandem.sync(source, target).stderr
    assert (
        target.rows("table theirs") == [(1, "a", 7)]
        and target.value("select to_regclass('unwanted')") is None
    )
    assert target.value("select reltuples from pg_class where relname = 't'") == 1
    for database in (source, target):
        database.sql("drop table theirs")
    assert target.schema_dump() == source.schema_dump()


def test_a_subset_brings_what_its_tables_need(tandem, postgres):
    source, target = postgres
    source.sql("""create schema types; create domain types.code as text;
        create table unwanted (id serial primary key);
        create table parts (id int primary key, c types.code, u int references unwanted)
            partition by range (id);
        create table parts_1 partition of parts for values from (0) to (10);
        insert into parts values (1, 'a')""")
    tandem.sync(source, target, "--tables", "public.parts")
    assert target.tables() == {"parts_1"} and target.rows("table parts") == [(1, "a", None)]
    source.sql(
        "create table parts_2 partition of parts for values from (10) to (20);"
        "insert into parts values (11, 'b')"
    )
    tandem.sync(source, target, "--tables", "public.parts")
    source.sql("update parts set id = 12 where id = 1")
    tandem.sync(source, target, "--tables", "public.parts")
    assert target.rows("select id from parts order by id") == [(11,), (12,)]


@pytest.mark.parametrize(
    ("source_encoding", "target_encoding"), [("LATIN1", "UTF8"), ("UTF8", "WIN1252"), ("EUC_JP", "EUC_JP")]
)
def test_text_is_converted_between_encodings(tandem, new_database, source_encoding, target_encoding):
    source, target = (
        new_database("postgres", side, f"template template0 locale 'C' encoding '{encoding}'")
        for side, encoding in enumerate((source_encoding, target_encoding))
    )
    source.sql(
        """create table "größe" (k text primary key, "é" text default 'ü');
        insert into "größe" values ('ä', 'ö')"""
    )
    tandem.sync(source, target)
    source.sql("""update "größe" set "é" = 'ß'; insert into "größe" values ('ÿ')""")
    tandem.sync(source, target)
    assert target.rows('select * from "größe" order by 1') == [("ä", "ß"), ("ÿ", "ü")]


def test_sql_ascii_bytes_pass_unchanged(tandem, new_database):
    source, target = (
        new_database("postgres", side, "template template0 locale 'C' encoding 'SQL_ASCII'")
        for side in (0, 1)
    )
    source.sql(r"create table t (id int primary key, v text); insert into t values (1, E'\xff\xfe')")
    tandem.sync(source, target)
    source.sql(r"insert into t values (2, E'\xe9')")
    tandem.sync(source, target)
    assert target.rows("select convert_to(v, 'SQL_ASCII') from t order by id") == [(b"\xff\xfe",), (b"\xe9",)]


def test_a_character_that_the_target_cannot_hold_stops_apply(tandem, new_database):
    source = new_database("postgres", 0)
    target = new_database("postgres", 1, "template template0 locale 'C' encoding 'LATIN1'")
    fill(source, "t", 1)
    tandem.sync(source, target)
    source.sql("insert into t values (2, '表')")
    assert "no equivalent in encoding" in tandem.sync(source, target, code=3).stderr


def test_setting_up_never_holds_the_application_behind_a_lock(tandem, postgres):
    source, target = postgres
    source.sql("create table keyless (v int); insert into keyless values (0)")

    def update(connection, _chance):
        connection.execute("set lock_timeout = '5s'")
        connection.execute("update keyless set v = v + 1")

    with source.connect() as long_reader, repeating(source, update):
        long_reader.execute("begin; table keyless")
        tandem.start("sync", source.url, target.url)
        eventually(lambda: "public.keyless: waiting" in tandem.status("capture").get("error", ""))
        long_reader.execute("commit")
        tandem("wait")
    tandem("wait")
    assert_same(source, target)


def test_a_table_rewritten_after_the_snapshot_is_not_copied_as_empty(tandem, postgres):
    source, target = postgres
    fill(source, "a_slow", 6000, width=100)
    fill(source, "b_rewritten", 10)
    tandem.configure(source, target, apply='copy_rate = "100kB"\ncopy_workers = 1')
    process = tandem.start("run")
    tandem.wait_for_copied_rows(1)
    source.sql("alter table b_rewritten alter v type text using v || ''")
    tandem("wait")
    assert "rewritten during the copy" in process.log()
    assert_same(source, target)


def test_commits_that_are_not_flushed_yet_count_for_once(tandem, new_server):
    server = new_server(wal_writer_delay="10s", synchronous_commit="off")
    source, target = server.database(), server.database()
    fill(source, "t", 3)
    tandem.sync(source, target)
    source.sql("delete from t where id = 1")
    tandem.sync(source, target)
    assert_same(source, target)


def test_a_table_that_publishing_would_make_read_only_is_refused(tandem, new_server):
    server = new_server(18)
    source, target = server.database(), server.database()
    source.sql(
        "create table t (a int, twice int generated always as (a * 2) virtual); insert into t values (1)"
    )
    assert "virtual generated column" in tandem.sync(source, target, code=3).stderr
    source.sql("update t set a = 2")


def test_a_migration_from_14_to_18(tandem, new_server):
    source, target = new_server(14).database(), new_server(18).database()
    open_bank(source)
    with repeating(source, transfer):
        tandem.sync(source, target)
    tandem.sync(source, target)
    assert_same(source, target)


def test_commits_never_wait_for_tandem_as_a_synchronous_standby(tandem, new_server, new_database):
    server = new_server(synchronous_standby_names="*", synchronous_commit="local")
    source, target = server.database(), new_database("postgres")
    fill(source, "t", 3)
    tandem.configure(source, target)
    assert "synchronous_standby_names" in tandem("check").stdout
    tandem.start("run")
    for key in (1, 2):
        source.sql(f"delete from t where id = {key}")
        tandem("wait")
        assert source.rows("select sync_state from pg_stat_replication where state = 'streaming'") == []
    assert_same(source, target)


def test_a_column_list_on_a_partitions_parent_forbids_a_full_identity(tandem, postgres):
    source, target = postgres
    source.sql("""create table p (id int primary key, a int, secret text) partition by range (id);
        create table p1 partition of p for values from (0) to (100); insert into p values (1, 1, 's');
        create publication other for table p (id, a) with (publish_via_partition_root)""")
    tandem.configure(source, target, 'before_image = "all"')
    assert "public.p1 cannot be published" in tandem("run", "--once", code=3).stderr
    source.sql("update p set a = 2")


def test_a_table_that_cannot_join_holds_up_no_other(tandem, new_server, new_database):
    source, target = new_server().database(), new_database("postgres")
    fill(source, "t", 3)
    source.sql(f"""create role mover login replication; alter table t owner to mover;
        grant create on database {source.name} to mover""")
    tandem.configure(source.url_as("mover"), target)
    tandem("run", "--once")
    source.sql("create table locked (v int); alter table locked owner to mover")
    with source.connect() as long_reader:
        long_reader.execute("begin; table locked")
        tandem.start("run")
        eventually(lambda: "public.locked: waiting" in tandem.status("capture").get("error", ""))
        source.sql("create table strangers (v int)")
        eventually(lambda: "public.strangers: Tandem's role" in tandem.status("capture").get("error", ""))
        source.sql("delete from t")
        eventually(lambda: target.value("select count(*) from t") == 0)
        tandem("wait", "--timeout", "0s", code=1)
    source.sql("alter table strangers owner to mover")
    tandem("wait")
    assert_same(source, target)


def test_a_table_that_is_truncated_again_and_again_costs_the_others_nothing(tandem, postgres):
    source, target = postgres
    source.sql("""create table a_log as select repeat('x', 100) || g as v from generate_series(1, 3000) g;
        create table z_stage (id int primary key)""")
    tandem.configure(source, target, apply='copy_rate = "100kB"')
    process = tandem.start("run")
    tandem.wait_for_copied_rows(1)
    refill = "truncate z_stage; insert into z_stage values (1)"
    with repeating(source, lambda connection, _: connection.execute(refill), pause=0.2):
        eventually(lambda: target.value("select count(*) from a_log") == 3000)
    tandem("wait")
    assert process.log().count("copying 2 tables") == 1
    assert_same(source, target)


def test_a_column_dropped_and_made_again_makes_a_new_copy(tandem, postgres):
    source, target = postgres
    fill(source, "t", 3)
    tandem.sync(source, target)
    source.sql("alter table t drop v, add v text default 'again'")
    tandem.sync(source, target)
    assert_same(source, target)


def test_a_recopy_that_the_target_refuses_says_why(tandem, postgres):
    source, target = postgres
    source.sql("""create table t (id int primary key); insert into t values (-1);
        alter table t add constraint positive check (id > 0) not valid""")
    tandem.sync(source, target)
    tandem("recopy", "apply", "t", "--yes")
    tandem.sync(source, target)
    assert target.rows("select convalidated from pg_constraint where conname = 'positive'") == [(False,)]
    target.sql("delete from t; alter table t add constraint own check (id > 0)")
    tandem("compare", "--stage", "apply", "--schema-only", "--accept", "constraint public.t.own")
    tandem("recopy", "apply", "t", "--yes")
    assert "cannot put the new copy of public.t in place" in tandem.sync(source, target, code=3).stderr
    target.sql("alter table t drop constraint own")
    tandem.sync(source, target)
    assert_same(source, target)


def test_check_foresees_what_the_new_schema_will_need_on_the_target(tandem, new_server):
    source, target = new_server().database(), new_server().database()
    source.sql("""create role reader; create table t (id int primary key); grant select on t to reader;
        create role mover; alter table t owner to mover;
        alter table t enable row level security, force row level security;
        create schema tandem; create table tandem.mine (id int)""")
    target.sql(f"create role mover login; alter database {target.name} owner to mover")
    tandem.configure(source, target.url_as("mover"))
    report = tandem("check", code=1).stdout
    assert 'ALTER ROLE "mover" BYPASSRLS' in report and "tandem.mine is not replicated" in report
    target.sql("alter role mover bypassrls")
    assert 'CREATE ROLE "reader";' in tandem("check").stdout


def test_teardown_restores_replica_identities_on_both_sides(tandem, postgres):
    source, target = postgres
    source.sql("""create table keyless (v int); create table indexed (v int not null);
        create unique index chosen on indexed (v); alter table indexed replica identity using index chosen""")
    schema = source.schema_dump()
    tandem.configure(source, target, 'before_image = "all"')
    tandem("run", "--once")
    assert source.schema_dump() != schema
    tandem("teardown", "--yes")
    assert source.schema_dump() == target.schema_dump() == schema
