"""Cutover says that it is safe to switch only when it is."""

import re

import pytest
from databases import assert_same
from workloads import fill, repeating


def reasons(tandem, *options):
    verdict = tandem.json("cutover", "apply", *options, code=1)
    assert not verdict["safe"]
    return "\n".join(verdict["reasons"])


@pytest.fixture
def synced(tandem, pair):
    fill(pair[0], "t", 1000)
    tandem.configure(*pair, apply='on_error = "park"')
    tandem("run", "--once")
    return pair


def touch(connection, chance):
    connection.execute(f"update t set v = '{chance.random()}' where id <= 3")


@pytest.mark.parametrize("is_running", [False, True])
def test_it_drains_and_refuses_while_anything_is_amiss(tandem, synced, is_running):
    source, target = synced
    if is_running:
        tandem.start("run")
        tandem.wait_for_state("apply", "running")
    with repeating(source, touch):
        assert "still being written" in reasons(tandem)
    with source.connect() as writer:
        writer.execute("begin")
        writer.execute("delete from t where id = 9")
        assert re.search("not committed|locked", reasons(tandem, "--timeout", "1s"))
        writer.execute("commit")
    target.sql("delete from t where id = 500")
    assert re.search(r"not shown to be equal: \w+\.t", reasons(tandem))
    source.sql("update t set v = '' where id = 500")
    assert "1 transaction parked" in reasons(tandem)
    target.sql("insert into t values (500, 'x')")
    tandem("errors", "retry", "--all", "--resolve", "overwrite")
    assert tandem("cutover", "apply").stdout.endswith("Safe to switch.\n")
    assert_same(source, target)


def test_it_sets_sequences_refreshes_views_and_names_what_no_log_carries(tandem, postgres):
    source, target = postgres
    source.sql("""create table t (id serial primary key); create unlogged table cache (id int);
        create materialized view a as select 0::bigint as n;
        create materialized view z as select count(*) from t;
        drop materialized view a; create materialized view a as table z""")
    tandem.sync(source, target)
    source.sql("insert into t default values; insert into cache values (1); select lo_create(0)")
    target.sql("alter table cache add mine int not null")
    assert "the rows of public.cache" in reasons(tandem)
    target.sql("alter sequence t_id_seq increment -1")
    assert "counts the other way" in reasons(tandem, "--accept-unlogged")
    target.sql("alter sequence t_id_seq increment 1 restart; alter table cache alter mine drop not null")
    tandem("cutover", "apply", "--accept-unlogged")
    assert target.value("table a") == 1 and target.value("select nextval('t_id_seq')") == 2


def test_after_a_preparation_only_what_has_changed_is_compared(tandem, synced):
    source, target = synced
    source.sql("create table keyless (n int); insert into keyless values (1), (2)")
    tandem.start("run")
    tandem("wait")
    with repeating(source, touch):
        assert "Prepared" in tandem("cutover", "apply", "--prepare").stdout
    source.sql("delete from t where id = 4; insert into keyless values (3)")
    fill(source, "late", 10)
    tandem("wait")
    target.sql("insert into t values (4, 'back')")
    assert "extra      id = 4" in tandem("cutover", "apply", code=1).stdout
    target.sql("delete from t where id in (4, 900)")
    assert "missing    id = 900" in tandem("cutover", "apply", code=1).stdout
    tandem("compare", "--stage", "apply", "--repair", "--yes")
    tandem("cutover", "apply", "--prepare")
    source.sql("update t set v = 'again' where id < 4")
    assert re.search("Compared [36] rows that changed", tandem("cutover", "apply").stdout)
    assert [cursor["name"] for cursor in tandem.json("trail", "stats", "capture")["consumers"]] == ["apply"]


def test_a_preparation_does_not_hide_rows_that_changed_unlogged(tandem, postgres):
    source, target = postgres
    source.sql("create type e as enum ('a'); create table t (id int primary key, n int, s e)")
    source.sql("insert into t values (1, 1, 'a')")
    tandem.configure(source, target, apply='ddl = "ignore"')
    tandem("run", "--once")
    tandem("cutover", "apply", "--prepare")
    source.sql("alter type e rename value 'a' to 'z'")
    assert "not shown to be equal: public.t" in reasons(tandem)


def test_a_view_that_reads_another_through_a_function_is_refreshed_after_it(tandem, postgres):
    source, target = postgres
    source.sql("""create table t as select 1 as n; create materialized view m as table t;
        create function f() returns int language sql as 'select n from public.m';
        create materialized view a as select f()""")
    tandem.sync(source, target)
    tandem("cutover", "apply")
    assert target.value("table a") == 1


def test_the_way_back_needs_no_copy(tandem, synced):
    source, target = synced
    back = tandem.json("cutover", "apply", "--reverse")["reverse_state_dir"]
    target.sql(
        "delete from t where id = 1; alter table t add n int; create table new (id int);"
        "insert into new values (1)"
    )
    tandem("teardown", "--yes")
    assert ".t is in place" not in tandem("run", "--once", "--state-dir", back).text
    assert_same(target, source)
