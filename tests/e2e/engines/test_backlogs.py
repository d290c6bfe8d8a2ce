"""PostgreSQL's fast paths, which only a backlog takes: slices, binary forms and commits that are put off."""

import pytest
from databases import assert_same, eventually
from workloads import fill

# More than 16 MB of log, so that it is read as several slices.
MANY_COMMITS = """do $$ begin for i in {}..{} loop
    insert into t values (i, repeat('x', 200)); commit; end loop; end $$"""
# Enough for several parts of a batch.
MANY_UPDATES = """do $$ begin for i in 1..90000 loop update t set v = v || '.' where id = i;
    if i % 10 = 0 then insert into log values (i); commit; end if; end loop; end $$"""


def test_a_backlog_is_read_in_slices_around_an_open_transaction(tandem, postgres):
    source, target = postgres
    fill(source, "t", 1)
    tandem.sync(source, target)
    with source.connect() as open_one:
        open_one.execute("begin; insert into t select g, 'open' from generate_series(-5000, 0) g")
        for start in (10, 100000):
            source.sql(f"insert into t select g, 'closed' from generate_series({start}, {start + 40000}) g")
            assert "as one slice" in tandem.sync(source, target, "--verbose").stderr
            assert_same(source, target)
        open_one.execute("commit")
    tandem.sync(source, target)
    assert_same(source, target)


def test_a_slice_that_the_server_cannot_spool_is_read_by_protocol(tandem, postgres):
    source, target = postgres
    source.sql(
        f"create table t (id int primary key, v text);"
        f"alter database {source.name} set temp_file_limit = '1MB'"
    )
    tandem.sync(source, target)
    source.sql("insert into t select g, repeat('x', 1000000) from generate_series(1, 200) g")
    assert "the slower way" in tandem.sync(source, target).stderr
    assert target.rows("select count(*), sum(length(v)) from t") == [(200, 200_000_000)]


@pytest.mark.parametrize(("slots", "copies"), [(10, 1), (2, 0)])
def test_slices_lose_nothing_that_spans_their_borders(tandem, new_server, new_database, slots, copies):
    source, target = new_server(max_replication_slots=slots).database(), new_database("postgres")
    source.sql("create table t (id int primary key, v text)")
    tandem.sync(source, target)
    with source.connect() as short, source.connect() as streamed, source.connect() as undone:
        short.execute("begin; insert into t values (-1, 'short')")
        for connection, first in ((streamed, 100000), (undone, 200000)):
            connection.execute(f"begin; insert into t select generate_series({first}, {first + 3000})")
        source.sql(MANY_COMMITS.format(1, 60000))
        short.execute("commit")
        streamed.execute("update t set v = 'late' where id = 100000; commit")
        undone.execute("rollback")
    assert tandem.sync(source, target, "--verbose").stderr.count("from a copy of the slot") == copies
    assert target.value("select count(*) from t") == 63002
    assert_same(source, target)
    tandem("teardown", "--yes")
    assert source.own_objects() == []


def test_a_backlog_s_long_transaction_is_begun_early_and_no_short_one_is_doubled(
    tandem, new_server, new_database
):
    source, target = new_server().database(), new_database("postgres")
    source.sql("create table t (id int primary key, v text); create table log (n int)")
    tandem.sync(source, target)
    with source.connect() as long:
        long.execute("begin")
        for part in range(3):
            source.sql(f"insert into log values ({part})")
            long.execute(
                f"insert into t select {part} + 3 * g, repeat('x', 1000) from generate_series(1, 20000) g"
            )
        long.execute("commit")
    assert "from a copy of the slot" in tandem.sync(source, target, "--verbose").stderr
    assert target.rows("table log order by 1") == [(0,), (1,), (2,)]
    assert_same(source, target)


def test_binary_forms_give_way_to_text_at_any_row(tandem, postgres):
    source, target = postgres
    odd = {
        "numeric": ["NaN", "-Infinity", "-0.00010", "10000.0001", "0.000", "1e1200"],
        "float8": ["NaN", "-0", "5e-324", "1.7976931348623157e308", "Infinity"],
        "float4": ["1e-45", "3.4028235e38", "-Infinity"],
        "date": ["0001-01-01", "0044-03-15 BC", "12345-01-01", "infinity"],
        "time": ["00:00:00.000001", "24:00:00"],
        "timestamp": ["1999-12-31 23:59:59.999999", "0001-01-01 00:00:00 BC", "-infinity"],
        "timestamptz": ["1969-12-31 23:59:59.5+00", "294276-12-31 23:59:59+00"],
        "int8": ["-9223372036854775808", "9223372036854775807"],
    }
    source.sql("".join(f"create table of_{kind} (id serial primary key, v {kind});" for kind in odd))

    def write():
        for kind, values in odd.items():
            for value in values:
                source.sql(f"insert into of_{kind} (v) select '{value}' from generate_series(1, 400)")

    for change in (write, write):  # once for the copy, once for the apply
        change()
        tandem.sync(source, target)
        assert_same(source, target)
    for kind in odd:
        source.sql(f"update of_{kind} a set v = b.v from of_{kind} b where b.id = a.id + 400")
    tandem.sync(source, target)
    assert_same(source, target)


@pytest.mark.parametrize("missing", [5, 45005, 89995])
def test_a_conflict_in_any_part_of_a_backlog_stops_it_just_there(tandem, postgres, missing):
    source, target = postgres
    fill(source, "t", 90000, width=200)
    source.sql("create table log (n int)")
    tandem.sync(source, target)
    target.sql(f"delete from t where id = {missing}")
    source.sql(MANY_UPDATES)
    tandem.sync(source, target, code=3)
    done = missing - 5
    assert target.rows("select count(*), count(distinct n) from log") == [(done // 10, done // 10)]
    assert target.value("select count(*) from t where right(v, 1) = '.'") == done
    target.sql(f"insert into t values ({missing}, repeat('x', 200))")
    tandem.sync(source, target)
    assert_same(source, target)


def test_a_drained_backlog_is_no_longer_held_on_the_source(tandem, new_server, new_database):
    source, target = new_server().database(), new_database("postgres")
    source.sql("create table t (id int primary key, v text)")
    tandem.sync(source, target)
    for first in (1, 30001):
        source.sql(MANY_COMMITS.format(first, first + 29999) + "; checkpoint")
    tandem.sync(source, target)
    assert source.value("select confirmed_flush_lsn - restart_lsn from pg_replication_slots") < 1_000_000


def test_a_column_that_is_widened_on_the_target_does_not_misread_binary_rows(tandem, postgres):
    source, target = postgres
    source.sql("create table t (id int primary key, n bigint)")
    tandem.start("sync", source.url, target.url)
    for change in ("select", "insert into t values (0, 0)"):
        source.sql(change)
        eventually(lambda: tandem.status("apply").get("position"))
        tandem("wait")
    target.sql("alter table t alter n type numeric")
    source.sql("insert into t select i, i from generate_series(1, 100000) i")
    tandem("wait")
    assert target.value("select count(*) from t where n::text = id::text") == 100001


@pytest.mark.parametrize(
    "change", ["insert into t select i, {} from generate_series(21, 40) i", "update t set v = {}"]
)
def test_sets_neither_cut_a_value_short_nor_run_a_users_cast(tandem, postgres, change):
    source, target = postgres
    for database, length in ((source, 20), (target, 5)):
        database.sql(f"""create domain short as varchar({length}); create type letter as enum ('a', 'A');
            create function fold(text) returns letter language sql as $$ select 'a'::public.letter $$;
            create cast (text as letter) with function fold;
            create table t (id int primary key, v letter); create table u (id int primary key, v short)""")
    source.sql("insert into t select generate_series(1, 20); insert into u select generate_series(1, 20)")
    tandem.sync(source, target)
    source.sql(change.format("'A'"))
    tandem.sync(source, target)
    assert target.value("select count(*) from t where v = 'A'") == 20
    source.sql(change.replace(" t ", " u ").format("'abcdefghij'"))
    assert "too long" in tandem.sync(source, target, code=3).stderr
    assert target.value("select count(v) from u") == 0


@pytest.mark.parametrize("spoilt", ["v = 'ABC'", "v = null", "n = 1.00", "at = at + '1 microsecond'"])
def test_a_set_sees_a_before_image_that_is_equal_but_not_the_same(tandem, postgres, spoilt):
    source, target = postgres
    source.sql("""create collation lax (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        create table t (id int primary key, v varchar(9) collate lax, n numeric, at timestamp, other int);
        insert into t select generate_series(1, 20), 'abc', 1.0, now()""")
    tandem.configure(source, target, 'before_image = "all"')
    tandem("run", "--once")
    target.sql(f"update t set {spoilt} where id = 9")
    source.sql("update t set other = 1")
    assert "(id = 9): the row differs" in tandem("run", "--once", code=3).stderr


def test_only_a_parent_that_the_batch_has_written_spares_its_children_a_look_up(tandem, pair):
    source, target = pair
    fill(source, "parent", 2)
    source.sql("create table child (id integer primary key, parent integer references parent)")
    tandem.configure(source, target, 'before_image = "all"', 'on_error = "park"')
    tandem("run", "--once")
    target.sql("delete from parent where id = 2")
    for script in (
        "insert into parent values (3, 'new'); update parent set v = 'changed' where id = 1;"
        "insert into child values (1, 3), (2, 3), (3, 1)",
        "insert into child values (4, 2), (5, 2)",
    ):
        source.sql(script)
        tandem("run", "--once", "--only", "capture")
    tandem("run", "--once", code=1)
    assert target.rows("select id from child order by id") == [(1,), (2,), (3,)]
    assert "no parent (2)" in tandem("errors", "show", "--all", code=None).stdout
