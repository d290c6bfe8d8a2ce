"""What only SQLite has: triggers, a change table, and a file."""

import shutil
import subprocess

from databases import assert_same, eventually
from workloads import fill


def change_table(source):
    return source.value(
        "select name from sqlite_master where type = 'table' and name glob '_tandem_capture_????????????'"
    )


def test_any_client_can_write_and_the_change_table_is_pruned(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 30000)
    tandem.configure(source, target)
    tandem.start("run")
    tandem("wait")
    script = """.timeout 60000\npragma trusted_schema = off; update t set v = 'shell';
        insert into t (v) values ('new'); select last_insert_rowid(), changes();"""
    assert subprocess.check_output(["sqlite3", "-bail", source.path], input=script, text=True) == "30001|1\n"
    tandem("wait")
    assert_same(source, target)
    eventually(lambda: source.value(f"select count(*) from {change_table(source)}") == 1)


def test_a_virtual_table_is_named_and_blocks_nothing(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    source.sql("""create virtual table search using fts5(v);
        create trigger indexed after insert on t begin insert into search values (new.v); end""")
    tandem.configure(source, target)
    report = tandem("check").stdout
    assert (
        "main.search is not replicated: it is a virtual table" in report
        and "incremental blob writes" in report
    )
    tandem("run", "--once")
    source.sql("insert into t values (4, 'found')")
    tandem("run", "--once")
    assert_same(source, target)
    assert target.value("select count(*) from search") == 0


def test_views_triggers_indexes_and_the_user_version_are_created(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    source.sql("""create index by_v on t (v); create view few as select * from t where id < 3;
        pragma user_version = 42;
        create trigger through instead of delete on few begin delete from t where id = old.id; end""")
    tandem.sync(source, target)
    assert target.schema_dump() == source.schema_dump() and target.value("pragma user_version") == 42
    assert target.value("select count(*) from sqlite_stat1 where idx = 'by_v'") == 1


def test_a_source_restored_from_a_backup_is_noticed(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    tandem.sync(source, target)
    shutil.copy(source.path, tandem.folder / "backup.db")
    source.sql("delete from t where id = 1")
    tandem.sync(source, target)
    shutil.copy(tandem.folder / "backup.db", source.path)
    source.sql("update t set v = 'another history'")
    assert "restored from a backup" in tandem.sync(source, target, code=3).stderr


def test_changes_made_while_the_triggers_were_gone_are_copied_again(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    tandem.sync(source, target)
    source.sql("""create table rebuilt (id integer primary key, v text);
        insert into rebuilt select id, 'rebuilt' from t;
        drop table t; alter table rebuilt rename to t""")
    tandem.sync(source, target)
    assert_same(source, target)


def test_a_unique_index_added_later_does_not_hide_replaced_rows(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3, width=0)
    tandem.sync(source, target)
    source.sql("create unique index one_v on t (v); replace into t values (4, '1')")
    tandem.sync(source, target)
    assert_same(source, target)


def test_a_slow_copy_does_not_block_the_writers_of_a_source_without_wal(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 5000, width=100)
    tandem.start("sync", source.url, target.url, "--copy-rate", "5kB")
    tandem.wait_for_copied_rows(1)
    source.sql("delete from t where id = 1")
    assert tandem.status("apply")["state"] == "copying"


def test_the_widest_table_and_utf16(tandem, sqlite):
    source, target = sqlite
    columns = ", ".join(f"c{number} default {number}" for number in range(1995))
    source.sql(
        f"pragma encoding = 'UTF-16le'; create table wide ({columns}); insert into wide (c0) values ('é😀')"
    )
    tandem.sync(source, target)
    source.sql("update wide set c1994 = '表'")
    tandem.sync(source, target)
    assert_same(source, target)


def test_the_content_table_of_a_full_text_index_is_the_users(tandem, sqlite):
    source, target = sqlite
    fill(source, "docs_content", 3)
    source.sql("create virtual table docs using fts5(v, content = 'docs_content', content_rowid = 'id')")
    tandem.sync(source, target)
    source.sql("delete from docs_content where id = 1")
    tandem.sync(source, target)
    assert target.rows("select id from docs_content") == [(2,), (3,)]


def test_a_dump_and_reload_that_renumbers_rows_makes_a_new_copy(tandem, sqlite):
    source, target = sqlite
    source.sql("create table t (k text primary key not null); insert into t values ('a'), ('b'), ('c')")
    source.sql("delete from t where k = 'a'")
    tandem.sync(source, target)
    source.sql("insert into t values ('d')")
    dump = subprocess.check_output(["sqlite3", source.path, ".dump"], text=True)
    source.path.unlink()
    source.sql(dump)
    tandem.sync(source, target)
    assert_same(source, target)


def test_columns_that_swap_names_make_a_new_copy(tandem, sqlite):
    source, target = sqlite
    source.sql("create table t (p, q); insert into t values (1, 2)")
    tandem.sync(source, target)
    source.sql("alter table t rename p to x; alter table t rename q to p; alter table t rename x to q")
    tandem.sync(source, target)
    assert target.rows("select p, q from t") == [(2, 1)]


def test_pruning_gives_way_to_readers_without_wal(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    tandem.sync(source, target)
    source.sql("update t set v = 'new'")
    with source.connect() as long_reader:
        long_reader.execute("begin")
        long_reader.execute("select * from t").fetchall()
        process = tandem.start("sync", source.url, target.url, "--verbose")
        process.wait_for_log("pruning later")
        subprocess.run(["sqlite3", "-cmd", ".timeout 10000", source.path, "select * from t"], check=True)
        assert tandem.status("capture")["state"] == "running"
    eventually(lambda: source.value(f"select count(*) from {change_table(source)}") == 1)


def test_wait_keeps_its_time_out_while_the_source_is_locked(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    tandem.sync(source, target)
    with source.connect() as writer:
        writer.execute("begin exclusive")
        assert "is locked, or does not answer" in tandem("wait", "--timeout", "0s", code=1).stderr


def test_a_table_that_needs_the_applications_collation_is_named_first(tandem, sqlite):
    source, target = sqlite
    with source.connect() as application:
        application.create_collation("LOCALIZED", lambda a, b: (a > b) - (a < b))
        application.execute("create table names (name text collate LOCALIZED)")
    message = tandem.sync(source, target, code=3).stderr
    assert "main.names" in message and "exclude" in message and source.own_objects() == []


def test_what_the_target_had_is_kept_and_a_name_that_is_taken_is_reported(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    source.sql("create unique index one on t (v); pragma user_version = 3")
    target.sql("create table theirs (v); create index one on theirs (v); pragma user_version = 77")
    assert "going on without index one" in tandem.sync(source, target).stderr
    assert target.value("pragma user_version") == 77


def test_overwriting_finds_a_row_whose_key_allows_null(tandem, sqlite):
    source, target = sqlite
    source.sql("create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b')")
    tandem.configure(source, target, apply='on_error = "park"')
    tandem("run", "--once")
    target.sql("update t set v = 'by hand'; insert into t values (3, 'by hand')")
    source.sql("update t set v = 'c' where id = 1; delete from t where id = 2; insert into t values (3, 'd')")
    tandem("run", "--once", code=None)
    tandem("errors", "retry", "--all", "--resolve", "overwrite")
    assert target.rows("select * from t order by id") == [(1, "c"), (3, "d")]
