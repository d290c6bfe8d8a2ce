"""Validation of replicas that other tools keep. Tandem neither holds them nor installs anything."""

import pytest
from databases import assert_same, eventually
from workloads import DAMAGE, DAMAGED, fill, repeating


def configure(tandem, source, target, settings=""):
    (tandem.folder / "tandem.toml").write_text(f"""
        database = {{ a.url = "{source.url}", b.url = "{target.url}" }}
        [validate.watch]
        source = "a"
        target = "b"
        interval = "20ms"
        load_percent = 100
        {settings}""")


@pytest.fixture
def subscribed(postgres, cleanups):
    source, target = postgres
    fill(source, "t", 1000)
    source.sql("create publication peer for all tables")
    target.sql(f"""create table t (id integer primary key, v text);
        create subscription {target.name} connection '{source.url}' publication peer""")
    cleanups.append(lambda: target.sql(f"drop subscription {target.name}"))
    eventually(lambda: target.value("select bool_and(srsubstate = 'r') from pg_subscription_rel"))
    return postgres


def flip(connection, _chance):
    connection.execute("update t set v = case v when 'on' then 'off' else 'on' end where id = 1")


def test_a_subscriptions_position_is_found_and_a_row_that_flips_is_never_a_finding(tandem, subscribed):
    source, target = subscribed
    configure(tandem, *subscribed, "repair = true")
    assert "by its subscription's position" in tandem("check").stdout
    objects = [database.own_objects() for database in subscribed]
    process = tandem.start("run")
    with repeating(source, flip, pause=0):
        tandem.wait_for_rounds("watch", 30)
        assert "warning" not in process.log()
        target.sql(DAMAGE)
        eventually(lambda: tandem.status("watch")["repaired"] == 3)
    eventually(lambda: source.contents("t") == target.contents("t"))
    assert [database.own_objects() for database in subscribed] == objects


def test_behind_a_stopped_subscription_rows_are_undecided_and_left_alone(tandem, subscribed):
    source, target = subscribed
    target.sql(f"alter subscription {target.name} disable")
    eventually(
        lambda: not source.value(f"select active from pg_replication_slots where slot_name = '{target.name}'")
    )
    source.sql("insert into t values (0, 'on its way')")
    configure(tandem, *subscribed, 'repair = true\nwindow = "1s"')
    tandem.start("run")
    assert "did not reach" in eventually(lambda: tandem.status("watch").get("unverified_because"))
    assert tandem.json("findings") == [] and target.value("select count(*) from t") == 1000
    target.sql(f"alter subscription {target.name} enable")
    eventually(lambda: "verified_as_of" in tandem.status("watch"))
    assert tandem.status("watch")["repaired"] == 0


def test_queries_tell_the_positions_of_any_tool(tandem, pair):
    for database in pair:
        fill(database, "t", 1000)
        database.sql("create table beat (n int); insert into beat values (1)")
    source, target = pair
    queries = 'position_query = "select n from beat"\nsource_position_query = "select n from beat"'
    configure(tandem, *pair, f'{queries}\nwindow = "1s"\ntables = ["t"]')
    source.sql("update beat set n = 2")
    target.sql(DAMAGE)
    tandem.start("run")
    assert "stands at 1" in eventually(lambda: tandem.status("watch").get("unverified_because"))
    assert tandem.json("findings") == []
    target.sql("update beat set n = 2")
    tandem.wait_for_findings(DAMAGED)
    for query, complaint in (("select 'x'", "not a position"), ("delete from beat", "position_query failed")):
        configure(tandem, *pair, f'position_query = "{query}"\nsource_position_query = "select 1"')
        assert complaint in tandem("check", code=None).text
    assert target.value("select n from beat") == 2


def test_without_a_position_a_window_decides_and_repair_is_refused(tandem, pair):
    for database in pair:
        fill(database, "t", 1000)
    configure(tandem, *pair, "repair = true")
    assert "still on its way" in tandem("run", code=2).text
    configure(tandem, *pair, 'window = "1s"')
    assert "by a time window" in tandem("check").stdout
    pair[1].sql(DAMAGE)
    tandem.start("run")
    tandem.wait_for_findings(DAMAGED)
    assert [database.own_objects() for database in pair] == [[], []]


def test_a_physical_standby_is_checked_by_its_replay_position(tandem, new_server):
    source = (primary := new_server()).database()
    fill(source, "t", 100)
    target = source.on(new_server(standby_of=primary))
    configure(tandem, source, target, 'window = "1s"')
    assert "replay position" in tandem("check").stdout
    tandem("compare", target.url, source.url)
    target.sql("select pg_wal_replay_pause()")
    eventually(lambda: target.value("select pg_get_wal_replay_pause_state() = 'paused'"))
    source.sql("delete from t where id = 1")
    assert (
        "did not reach"
        in tandem.json("compare", "--stage", "watch", code=1)["tables"][0]["undecided_because"]
    )


@pytest.mark.not_on_mysql("rows cannot be matched by an expression")
def test_names_are_mapped_by_pattern_and_a_repair_follows_the_map(tandem, pair):
    source, target = pair
    source.sql("""create table app_users (id integer primary key, mail text, card text, seen int,
            region text);
        insert into app_users values (1, 'a', '4', 1, 'EU'), (2, 'b', '4', 1, 'EU'),
            (3, 'c', '4', 1, 'US');
        create table app_tags (name text, n int); insert into app_tags values ('Red', 1), ('Blue', 2);
        create table scratch (id int)""")
    target.sql("""create table users_v2 (c_id integer primary key, email text, c_seen int,
            c_region text, own int);
        insert into users_v2 values (1, 'x', 9, 'EU', 7);
        create table tags_v2 (c_name text, c_n int); insert into tags_v2 values ('red', 5), ('blue', 2)""")
    rules = r"""exclude = [{ table = "re:scr.*" }]
        window = "1s"
        [[validate.watch.map]]
        table = 're:public\.app_(.*)'
        to = '\1_v2'
        rename = { 're:(.*)' = 'c_\1', mail = "email" }
        [[validate.watch.map]]
        table = "app_users"
        drop = ["car?"]
        ignore = ["seen"]
        where = "region = 'EU'"
        target_where = "c_region = 'EU'"
        [[validate.watch.map]]
        table = "app_tags"
        match = "lower(name)"
        target_match = "c_name"
        ignore = ["name"]"""
    configure(tandem, source, target, rules)
    tandem.start("run")
    tandem.wait_for_findings({("different", 1), ("missing", 2), ("different", "red")})
    tandem("compare", "--stage", "watch", "--repair", "--yes")
    assert target.rows("select * from users_v2 order by 1") == [(1, "a", 9, "EU", 7), (2, "b", 1, "EU", None)]
    assert target.rows("select * from tags_v2 order by 2") == [("red", 1), ("blue", 2)]
    tandem.wait_for_findings(set())


@pytest.mark.parametrize("layout", ["", "partition by hash (id)"])
def test_a_table_that_is_partitioned_otherwise_is_checked_whole(tandem, postgres, layout):
    source, target = postgres
    source.sql("""create table t (id int primary key, v text) partition by range (id);
        create table t1 partition of t for values from (minvalue) to (500);
        create table t2 partition of t default""")
    target.sql(f"create table t (id int primary key, v text) {layout}")
    for number in range(2 if layout else 0):
        target.sql(
            f"create table t{number + 1} partition of t for values with (modulus 2, remainder {number})"
        )
    for database in postgres:
        database.sql("insert into t select i, i from generate_series(1, 1000) i")
    tandem("compare", source.url, target.url)
    configure(tandem, source, target, 'window = "1s"\nsweep_rows = 300\nmodes = ["log", "activity", "sweep"]')
    target.sql(DAMAGE)
    tandem.start("run")
    tandem.wait_for_findings(DAMAGED)
    tandem("compare", "--stage", "watch", "--repair", "--yes")
    assert source.rows("table t order by id") == target.rows("table t order by id")


def test_keys_that_the_two_sides_sort_differently_are_all_swept(tandem, postgres):
    for database, collation in zip(postgres, ("C", "en-x-icu"), strict=True):
        database.sql(f"""create table t (id text collate "{collation}" primary key, v int);
            insert into t select chr(65 + i % 2 * 32 + i % 26) || i, i from generate_series(1, 1000) i""")
    configure(tandem, *postgres, 'window = "1s"\nsweep_rows = 100\nmodes = ["sweep"]')
    tandem.start("run")
    eventually(lambda: "verified_as_of" in tandem.status("watch"))
    assert_same(*postgres)
    postgres[1].sql("insert into t values ('_', 0); delete from t where v = 26")
    tandem.wait_for_findings({("extra", "_"), ("missing", "A26")})


def test_only_what_a_subscription_takes_is_checked_and_repaired(tandem, postgres, cleanups):
    source, target = postgres
    for database in postgres:
        database.sql("create table t (id int primary key, v text, secret text); create table own (id int)")
    source.sql("""insert into t select i, i, 'x' from generate_series(1, 20) i; insert into own values (1);
        create publication peer for table t (id, v) where (id <= 10 or id = 5000)""")
    target.sql(f"""insert into own values (2);
        create subscription {target.name} connection '{source.url}' publication peer""")
    cleanups.append(lambda: target.sql(f"drop subscription {target.name}"))
    eventually(lambda: target.value("select bool_and(srsubstate = 'r') from pg_subscription_rel"))
    configure(tandem, source, target, "repair = true")
    assert "public.own is not compared" in tandem("check").stdout
    target.sql(DAMAGE)
    tandem.start("run")
    eventually(lambda: "verified_as_of" in tandem.status("watch"))
    assert target.rows("table t order by id") == [(i, str(i), None) for i in range(1, 11)]
    assert target.rows("table own") == [(2,)]
