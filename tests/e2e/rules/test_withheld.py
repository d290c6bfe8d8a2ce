"""What rules and keys keep back is in no other place either."""

import os
from pathlib import Path

import pytest
from databases import assert_same, eventually
from routes import address, apply, capture, receive, send
from workloads import fill, series

MASK = """on_error = "park"
    map = [{ table = "t", set = { v = "mask(v, 'key')" } }]"""


def files_with(text, folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@pytest.mark.parametrize("stage", ["capture", "apply"])
def test_an_excluded_table_does_not_join_by_being_renamed(tandem, pair, stage):
    source, target = pair
    fill(source, "t", 1)
    fill(source, "secret2", 1)
    source.sql("create table secrets (id int primary key); insert into secrets values (1)")
    tandem.configure(source, target, **{stage: 'exclude = [{ table = "secret*" }]'})
    tandem("run", "--once")
    source.sql("alter table secrets rename to keys2; alter table keys2 add n int")
    assert f'add {{ table = "{source.schema}.keys2" }}' in tandem("run", "--once", code=3).stderr
    assert len(target.tables()) == 1
    tandem.configure(source, target, **{stage: 'exclude = [{ table = "secret*" }, { table = "keys2" }]'})
    source.sql("update t set v = 'on'")
    tandem("run", "--once")
    assert target.rows("select v from t") == [("on",)] and len(target.tables()) == 1


def test_a_renamed_table_joins_if_it_is_asked_for(tandem, postgres):
    source, target = postgres
    fill(source, "t", 1)
    fill(source, "load_a", 2)
    tandem.configure(source, target, 'tables = ["*", "day_*"]\nexclude = [{ table = "load_*" }]')
    source.sql("create table day_0 (id int); create table load_b (id int)")
    tandem("run", "--once")
    source.sql("alter table load_a rename to day_1")
    tandem("run", "--once")
    assert_same(source, target, ["t", "day_1"])


def test_masked_values_are_not_in_the_targets_error_queue(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 1)
    tandem.configure(source, target, apply=MASK)
    tandem("run", "--once")
    target.sql("insert into t values (2, 'in the way')")
    source.sql("insert into t values (2, 'card 4111')")
    tandem("run", "--once", code=None)
    assert b"4111" not in b"".join(
        value for (value,) in target.rows("select cast(value as blob) from _tandem_records")
    )
    key = tandem.state / "stages/apply/parked.key"
    key.rename(tandem.folder / "moved")
    assert "parked.key" in tandem("errors", "retry", "--all", code=3).stderr
    (tandem.folder / "moved").rename(key)
    tandem("errors", "retry", "--all", "--resolve", "overwrite")
    tandem("compare", "--stage", "apply")


def test_a_send_passes_on_no_key_or_name_of_what_it_leaves_out(host, postgres):
    source, target = postgres
    source.sql("create table t (id text primary key, region text, hiddencolumn serial)")
    rules = """exclude = [{ table = "hidden*" }, { table = "t", where = "region = 'US'" }]
        map = [{ table = "t", drop = ["hidden*"] }]"""
    hidden = """create table hiddentable{0} (id serial primary key, t text references t);
        create unlogged table hiddencache{0} (id int);
        create table hiddenparts{0} (id int) partition by list (id);
        create index on t (hiddencolumn); insert into t values ('shown{0}', 'EU'), ('hiddenkey{0}', 'US')"""
    at = address()
    near = host("near", capture(source, 'before_image = "all"') + send(at, rules), a=source)
    source.sql(hidden.format(0))
    near.run()
    far = host("far", receive(at) + apply(), b=target).run()
    near("wait")
    source.sql(hidden.format(1))
    near("wait")
    assert target.rows("select id from t order by 1") == [("shown0",), ("shown1",)]
    assert "hidden" not in far("trail", "dump", "shop", "--json").stdout + far.process.log()
    assert files_with("hidden", far.state) == []


def test_a_copy_across_hosts_has_no_version_of_a_row_that_stays_behind(host, postgres):
    a, b = postgres
    a.sql("create table t (id text primary key, region text)")
    at_a, at_b = address(), address()

    def config(site, own, other, to, at, copy, rules):
        return (
            capture(site, 'before_image = "all"', own, own)
            + send(to, rules, trail=own)
            + receive(at, "two_way = true", other)
            + apply(copy + 'conflict = [{ table = "t", resolve = "latest" }]', trail=other, database=own)
        )

    subset = """include = [{ table = "t", where = "region = 'EU'" }]"""
    first = host("a", config(a, "a", "b", at_b, at_a, 'copy = "none"\n', subset), a=a).run()
    first.process.wait_for_log("now capturing")
    a.sql("insert into t values ('shown', 'EU'), ('hidden', 'US')")
    host("b", config(b, "b", "a", at_a, at_b, "", ""), b=b).run()("wait")
    versions = b.value("select relname from pg_class where relname ~ '^_tandem_versions' and relkind = 'r'")
    assert b.rows(f"select id from tandem.{versions}") == [("shown",)]


def test_kafka_gets_no_name_of_what_a_send_leaves_out(host, kafka, sqlite):
    source, topic = sqlite[0], kafka.new_name()
    for table in ("t", "hidden"):
        fill(source, table, 1)
    near = host("near", capture(source) + send(kafka.url(topic), 'tables = ["t"]'), a=source)
    near("run", "--once")
    state = b"".join(message.value() or b"" for message in kafka.messages(f"{topic}.state"))
    assert b"main" in state and b"hidden" not in state


def test_a_trail_key_covers_snapshots_spools_and_findings(tandem, sqlite, postgres):
    (tandem.folder / "trail.key").write_text("k" * 32)

    def start(source, target, more=""):
        tandem.configure(source, target, apply=more)
        config = tandem.folder / "tandem.toml"
        config.write_text('trail_key = "trail.key"\n' + config.read_text())
        return tandem.start("run")

    def scratch_files(process):
        open_files = Path(f"/proc/{process.popen.pid}/fd").iterdir()
        return [path for path in open_files if path.exists() and "/scratch/" in os.readlink(path)]

    source, target = sqlite
    source.sql(f"""pragma journal_mode = delete; create table t (k text primary key not null);
        {series(3)} insert into t select 'card' || i from n""")
    process = start(source, target, '[validate.watch]\napply = "apply"\ninterval = "100ms"')
    tandem("wait")
    target.sql("delete from t where k = 'card2'")
    tandem.wait_for_findings({("missing", "card2")})
    assert files_with("card2", tandem.state) == []
    process.stop()
    tandem("teardown", "--yes")

    source, target = postgres
    fill(source, "t", 1)
    process = start(source, target)
    tandem("wait")
    with source.connect() as connection, connection.transaction():
        connection.execute("insert into t select i, repeat('card', 99) from generate_series(2, 20000) i")
        (spool,) = eventually(lambda: [path for path in scratch_files(process) if path.stat().st_size])
        assert b"card" * 2 not in spool.read_bytes()
    tandem("wait")
    assert_same(source, target)
