"""Changes are passed on, but never back and never twice; tagged work stays where it was done."""

import pytest
from databases import assert_same, eventually
from workloads import audit, fill, open_bank, repeating, tagged, transfer


def test_a_chain_fills_empty_databases_and_passes_changes_on(tandem, sites):
    a, b, c = sites.values()
    fill(a, "t", 100)
    a.sql("create index by_v on t (v)")
    tandem.link(sites, "ab bc", capture="")
    assert "Ready" in tandem("check").stdout
    tandem("run", "--once")
    assert c.schema_dump() == a.schema_dump()
    a.sql("update t set v = 'from a' where id < 3")
    b.sql("insert into t values (1000, 'from b')")
    tandem("run", "--once")
    assert_same(b, c)
    assert c.value("select count(*) from t where v like 'from%'") == 3
    rows = [change for change in tandem.dump("from_b") if change["operation"] != "ddl"]
    origins = {change["after"]["v"]: change.get("origin", "")[:6] for change in rows}
    assert (origins["from a"], origins["from b"]) == ("from_a", "")

    a.sql("create table late (id integer primary key); insert into late values (1)")
    tandem("run", "--once")
    assert_same(a, c, ["late"])
    tandem("teardown", "--yes")
    assert [site.own_objects() for site in (a, b, c)] == [[], [], []]


def test_forward_false_captures_only_local_work(tandem, sites):
    a, b, c = sites.values()
    fill(a, "t", 1)
    tandem.link(sites, "ab bc", capture="forward = false")
    tandem("run", "--once")
    a.sql("insert into t values (2, 'from a')")
    b.sql("insert into t values (3, 'from b')")
    tandem("run", "--once")
    assert c.rows("select id from t order by id") == [(1,), (3,)]


def test_two_separate_setups_do_not_echo(tandem, pair):
    a, b = pair
    fill(a, "t", 1)
    there = ("sync", a.url, b.url, "--once", "--state-dir", "there")
    back = ("sync", b.url, a.url, "--once", "--state-dir", "back", "--copy", "none")
    for turn in range(2, 5):
        tandem(*there)
        tandem(*back)
        a.sql(f"insert into t values ({turn}, 'a')")
        b.sql(f"insert into t values ({-turn}, 'b')")
    for command in (there, back, there):
        tandem(*command)
    assert_same(a, b)


def test_a_change_that_takes_two_routes_is_applied_once_though_set_up_under_load(tandem, sites):
    a, b, c = sites.values()
    open_bank(a)
    tandem.link(sites, "ab ac bc-")
    with repeating(a, transfer):
        process = tandem.start("run")
        tandem("wait")
        with repeating(c, audit):
            for paused in ("ac", "bc", "ab", "ac"):
                tandem("pause", paused)
                count = c.value("select n from counter")
                eventually(lambda count=count: c.value("select n from counter") > count + 30)
                tandem("resume", paused)
    tandem("wait")
    assert_same(a, b)
    assert_same(a, c)
    process.stop()


def test_a_transaction_that_is_parked_on_one_route_still_comes_once(tandem, sites):
    a, b, c = sites.values()
    a.sql("create table t (id integer primary key, n integer); insert into t values (1, 0), (2, 0)")
    tandem.link(sites, "ab ac bc-", apply='on_error = "park"')
    tandem("run", "--once")
    b.sql(tagged(b, "local", "update t set n = 50 where id = 1"))
    for key in (1, 2):
        a.sql(f"update t set n = 1 where id = {key}")
        tandem("run", "--once", *(f"--only={stage}" for stage in ("from_a", "ab", "from_b", "bc")), code=1)
    assert c.rows("select n from t order by id") == [(0,), (1,)]
    tandem("run", "--once", code=1)
    assert_same(a, c)
    b.sql(tagged(b, "local", "update t set n = 0 where id = 1"))
    tandem("errors", "retry", "--all")
    tandem("run", "--once")
    assert_same(a, b)
    assert_same(a, c)


def test_a_transaction_that_one_route_gives_up_still_comes_by_the_other(tandem, sites):
    a, b, c = sites.values()
    a.sql("create table t (id integer primary key, n integer); insert into t values (1, 0), (2, 0)")
    tandem.link(sites, "ab ac bc-", apply='on_error = "park"')
    tandem("run", "--once")
    b.sql(tagged(b, "local", "update t set n = 50 where id = 1"))
    through_b = [f"--only={stage}" for stage in ("from_a", "ab", "from_b", "bc")]
    a.sql("update t set n = 1 where id = 1")
    tandem("run", "--once", *through_b, code=1)
    tandem("errors", "delete", "--all", "--yes")
    a.sql("update t set n = 1 where id = 2")
    tandem("run", "--once", *through_b)
    tandem("run", "--once")
    assert_same(a, c)


def test_a_chain_of_restored_backups_is_no_loop(tandem, new_server):
    servers = [new_server()]
    a = servers[0].database()
    fill(a, "t", 1)
    sites = {"a": a}
    for name in "bc":
        servers.append(new_server(clone_of=servers[0]))
        sites[name] = type(a)(servers[-1], a.name)
    tandem.link(sites, "ab- bc-")
    tandem("run", "--once")
    a.sql("insert into t values (2, 'new')")
    tandem("run", "--once")
    assert_same(a, sites["c"])


@pytest.mark.parametrize(("setting", "arrived"), [("", [1, 4]), ('tags = ["share"]', [1, 3, 4])])
def test_tagged_work_stays_local_unless_its_tag_is_listed(tandem, pair, setting, arrived):
    source, target = pair
    source.sql("create table t (id integer primary key)")
    tandem.configure(source, target, setting)
    tandem("run", "--once")
    source.sql(
        "insert into t values (1);"
        + tagged(source, "purge", "insert into t values (2)")
        + tagged(source, "share", "insert into t values (3)")
        + "insert into t values (4)"
    )
    tandem("run", "--once")
    assert [key for (key,) in target.rows("select id from t order by id")] == arrived
    tags = {change["after"]["id"]: change.get("tag") for change in tandem.dump("capture")}
    assert tags == {key: "share" if key == 3 else None for key in arrived}


def test_tags_and_attributes_in_postgres(tandem, postgres):
    source, target = postgres
    source.sql("create table t (id int primary key, v text)")
    tandem.configure(source, target)
    tandem("run", "--once")
    source.sql("""
        begin; insert into t select g, repeat('x', 100) from generate_series(1000, 5000) g;
        savepoint s; select tandem.set_tag('taken back');
        insert into t select g, repeat('x', 100) from generate_series(6000, 9000) g; rollback to s; commit;
        begin; insert into t values (1); select tandem.set_tag('afterwards'); commit;
        select tandem.set_session_tag('a:session');
        insert into t values (2);
        insert into t select g, repeat('x', 100) from generate_series(10000, 15000) g;
        select tandem.set_session_tag(null);
        set application_name = 'till';
        begin; select tandem.set_attribute('ticket', 'T-1'); insert into t values (3); commit""")
    tandem("run", "--once")
    assert target.rows("select min(id), max(id), count(*) from t") == [(3, 5000, 4002)]
    attributes = tandem.dump("capture")[-1]["attributes"]
    assert [attributes[name] for name in ("ticket", "user", "application")] == ["T-1", "postgres", "till"]
    tandem("teardown", "--yes")
    assert source.rows("select roname from pg_replication_origin") == []


def test_a_tag_left_set_in_sqlite_holds_the_capture_until_somebody_decides(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 1)
    tandem.configure(source, target)
    tandem.start("run")
    tandem("wait")
    source.sql("insert into _tandem_tag (tag) values ('oops'); insert into t values (2, 'x')")
    assert "tag still set" in tandem.wait_for_state("capture", "retrying")["error"]
    source.sql("update _tandem_tag set tag = null; delete from _tandem_tag")
    tandem("wait")
    assert_same(source, target)
