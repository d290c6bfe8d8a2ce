"""What a session's own settings and objects do to the statements in the logs of MariaDB and MySQL."""

import pytest
from databases import assert_same
from test_mysql import started

TABLE = (
    "create table t (id int primary key, a int, c char(4)); insert into t values (1, 10, 'x'), (2, 11, 'y');"
)


@pytest.mark.parametrize("statement", ["truncate t", "alter table t drop a", "alter table t rename to u"])
def test_a_temporary_table_is_not_taken_for_the_real_one_of_its_name(tandem, mysql, statement):
    source, target = started(tandem, mysql, TABLE)
    source.sql(f"set binlog_format = 'STATEMENT'; create temporary table t (id int, a int); {statement}")
    tandem("run", "--once")
    assert target.rows("select * from t") == [(1, 10, "x"), (2, 11, "y")] and target.tables() == {"t"}


def test_a_new_table_has_the_character_set_that_its_database_had_then(tandem, mysql):
    source, target = started(tandem, mysql, TABLE)
    for table, charset in (("u", "latin1"), ("v", "utf8mb4"), ("w", "latin1")):
        source.sql(f"""create table {table} (id int primary key, s varchar(9));
            insert into {table} values (1, 'é'); alter database {source.name} character set {charset}""")
    tandem("run", "--once")
    assert [target.value(f"select s from {table}") for table in "uvw"] == ["é"] * 3


@pytest.mark.parametrize(
    "statement",
    [
        "update {other}.u u, t set t.a = u.v where t.id = u.id",
        "analyze format=json delete from t where id = 1",
        "use {other}; delete from seen where id = 1",
    ],
)
def test_a_statement_that_writes_by_a_detour_stops_the_capture(tandem, mariadb, statement):
    source, other = mariadb[0], mariadb[0].server.database()
    started(tandem, mariadb, TABLE)
    other.sql("create table u (id int, v int); insert into u values (1, 5)")
    if "seen" in statement:
        other.sql(f"create view seen as select * from {source.name}.t")
    source.sql("set binlog_format = 'STATEMENT'; " + statement.format(other=other.name))
    assert "in place of the rows" in tandem("run", "--once", code=3).text
    source.server.drop(other)


@pytest.mark.parametrize(
    "change",
    [
        "set time_zone = '+05:00'; alter table t add ts timestamp not null default '2020-01-01 12:00:00'",
        "set explicit_defaults_for_timestamp = 0; alter table t add ts timestamp",
        "alter table t add f float default 1234567",
        "set sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'; alter table t modify c varchar(9)",
    ],
)
def test_old_rows_get_the_values_that_the_session_gave_them(tandem, mysql, change):
    source, target = started(tandem, mysql, TABLE)
    source.native_sql(change)
    tandem("run", "--once")
    tandem("compare", "--stage", "apply")
    assert_same(source, target)
