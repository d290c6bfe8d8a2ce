"""Large values win or lose with their rows, and cost a bounded multiple of their size."""

import hashlib
import re
from pathlib import Path

import pytest
from databases import assert_same

LATEST = 'conflict = [{ table = "t", resolve = "latest" }]'


def large(database, kind, letter, size=1_500_000):
    if database.engine == "sqlite":
        text = f"printf('%.*c', {size}, '{letter}')"
        return f"cast({text} as blob)" if kind == "blob" else text
    text = f"repeat('{letter}', {size})"
    return {
        "text": text,
        "bytea": f"convert_to({text}, 'UTF8')",
        "json": f"to_json({text})",
        "jsonb": f"to_jsonb({text})",
        "xml": f"xmlelement(name x, {text})",
    }[kind]


KINDS = [("postgres", kind) for kind in ("text", "bytea", "json", "jsonb", "xml")]
KINDS += [("sqlite", kind) for kind in ("text", "blob")]


@pytest.mark.parametrize(("engine", "kind"), KINDS)
def test_a_large_value_goes_with_the_row_that_wins(tandem, new_database, engine, kind):
    a, b = new_database(engine, 0), new_database(engine, 1)
    old, ours, theirs = (large(a, kind, letter) for letter in "oab")
    a.sql(f"""create table t (id integer primary key, title text, body {kind});
        insert into t values (1, 'old', {old}), (2, 'old', {old}), (3, 'old', {old})""")
    tandem.link({"a": a, "b": b}, "ab ba-", apply=LATEST)
    tandem("run", "--once")
    a.sql(f"update t set body = {ours} where id < 3")
    b.sql(f"update t set title = 'b' where id in (1, 3); update t set body = {theirs} where id = 2")
    winner = b.contents("t")
    tandem("run", "--once")
    assert a.contents("t") == b.contents("t") == winner
    records = tandem.json("conflicts", "--stage", "ab")
    assert [record["key"]["id"] for record in records] == [1, 2]
    if kind in ("text", "bytea", "blob"):
        digest = hashlib.sha256(b"a" * 1_500_000).hexdigest()
        assert records[0]["new"]["body"] == {"bytes": 1_500_000, "sha256": digest}


def test_a_difference_in_the_last_byte_is_a_conflict_and_is_parked_whole(tandem, pair):
    source, target = pair
    old = large(source, "text", "o")
    source.sql(f"create table t (id integer primary key, body text); insert into t values (1, {old} || 'a')")
    tandem.configure(source, target, 'before_image = "all"', 'on_error = "park"')
    tandem("run", "--once")
    target.sql(f"update t set body = {old} || 'b'")
    source.sql(f"update t set body = {large(source, 'text', 'n', 5_000_000)}")
    tandem("run", "--once", code=1)
    assert tandem("errors", "show", 1).stdout.count("SHA-256") >= 3
    tandem("errors", "retry", 1, "--resolve", "overwrite")
    assert_same(source, target)


@pytest.mark.parametrize("megabytes", [24, pytest.param(200, marks=pytest.mark.torture)])
@pytest.mark.parametrize(("engine", "kind"), KINDS)
def test_memory_is_a_small_multiple_of_one_value(tandem, new_database, engine, kind, megabytes):
    source, target = new_database(engine, 0), new_database(engine, 1)
    size = megabytes * 2**20
    source.sql(f"""create table t (id integer primary key, title text, body {kind});
        insert into t values (1, 'old', {large(source, kind, "o", size)})""")
    tandem.configure(
        source, target, 'before_image = "all"', 'conflict = [{ table = "t", resolve = "overwrite" }]'
    )
    process = tandem.start("run")
    tandem("wait", "--timeout", "10m")
    target.sql("update t set title = 'local'")
    source.sql(f"""update t set body = {large(source, kind, "n", size)};
        insert into t values (2, 'new', {large(source, kind, "i", size)}); update t set title = 'new'""")
    tandem("wait", "--timeout", "10m")
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024
    print(f"{engine} {kind}: {peak / size:.1f} times one value")
    digests = "select id, title, md5(body::text) from t order by id"
    if engine == "postgres":
        assert target.rows(digests) == source.rows(digests)
    else:
        assert_same(source, target)
    assert peak < (11 if kind == "bytea" else 6) * size + 100 * 2**20
    assert len(tandem.json("conflicts")) == 1
