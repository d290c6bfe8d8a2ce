"""A PostgreSQL target is never more open than its source, and what it lacks is on record."""

import psycopg
import pytest
from databases import assert_same, assert_same_schema


@pytest.fixture
def sites(new_server):
    """Only the source has the role `staff`."""
    source, target = (new_server().database() for _ in range(2))
    for database in (source, target):
        database.sql("create role reader")
    source.sql("create role staff; create table t (id int primary key); insert into t values (1), (2)")
    return source, target


def arrive(tandem, source, target, script, when):
    if when == "later":
        tandem.sync(source, target)
    source.sql(script)
    tandem.sync(source, target)


def left_out(tandem):
    return " ".join(omission["what"] for omission in tandem.status("apply").get("left_out", []))


def read_as(database, role, query):
    with database.connect() as connection:
        connection.execute(f"set role {role}")
        return connection.execute(query).fetchall()


both_times = pytest.mark.parametrize("when", ["first copy", "later"])


@both_times
def test_a_restrictive_policy_for_a_missing_role_hides_every_row_until_it_can_be_made(tandem, sites, when):
    source, target = sites
    script = """alter table t enable row level security; create policy everyone on t using (true);
        create policy few on t as restrictive to staff, reader using (id = 1); grant select on t to reader"""
    arrive(tandem, source, target, script, when)
    assert read_as(target, "reader", "table t") == []
    assert "few" in left_out(tandem)
    assert "few" in tandem("status", code=None).text
    target.sql("create role staff")
    tandem("resume", "apply", "--left-out", "retry")
    tandem.sync(source, target)
    assert read_as(target, "reader", "table t") == [(1,)]
    assert left_out(tandem) == ""
    assert_same_schema(source, target)


@both_times
def test_a_view_or_function_without_its_owner_lends_nobody_tandems_rights(tandem, sites, when):
    source, target = sites
    script = """create view shown as table t; alter view shown owner to staff;
        grant select on shown to reader;
        create function peek() returns bigint security definer language sql as 'select count(*)
        from public.t';
        alter function peek owner to staff"""
    arrive(tandem, source, target, script, when)
    for query in ("table shown", "select peek()"):
        for database in (source, target):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                read_as(database, "reader", query)


@both_times
def test_a_password_stays_on_the_source_and_its_mapping_is_named_until_dismissed(tandem, sites, when):
    source, target = sites
    script = """create foreign data wrapper nothing; create server far foreign data wrapper nothing;
        create user mapping for reader server far options (password 'hunter2')"""
    arrive(tandem, source, target, script, when)
    stored = b"".join(path.read_bytes() for path in tandem.state.rglob("*") if path.is_file())
    assert b"hunter2" not in stored
    assert (
        "hunter2" not in tandem("status", "--json", code=None).text + tandem("trail", "dump", "capture").text
    )
    if when == "later":
        assert "far" in left_out(tandem)
        tandem("resume", "apply", "--left-out", "dismiss")
        tandem.sync(source, target)
    assert left_out(tandem) == ""


@both_times
def test_an_owners_functions_find_their_names_and_run_as_the_owner(tandem, sites, when):
    source, target = sites
    script = """grant create on schema public to reader; set role reader;
        create function is_harmless() returns bool language plpgsql immutable as $$ begin
          if (select rolsuper from pg_roles where rolname = current_user) then raise 'run by a
          superuser'; end if;
          return true; end $$;
        create function checked(int) returns int language plpgsql immutable as
          'begin return case when is_harmless() then $1 end; end';
        create table owned (id int primary key check (checked(id) > 0), twice int generated always
        as (2 * checked(id)) stored);
        create index on owned (checked(id)); insert into owned values (1), (2)"""
    arrive(tandem, source, target, script, when)
    source.sql("set role reader; insert into owned values (3); update owned set id = 4 where id = 1")
    tandem.sync(source, target)
    assert_same(source, target)
    assert_same_schema(source, target)
