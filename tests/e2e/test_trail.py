"""The trail as users meet it: its commands, its limit, and damage."""

import json
import random
import shutil

import pytest
from databases import assert_same, eventually
from workloads import fill


def dump(tandem, *filters):
    return [
        json.loads(line)
        for line in tandem("trail", "dump", "capture", "--json", *filters).stdout.splitlines()
    ]


def test_dump_stats_and_verify(tandem, pair):
    source, target = pair
    fill(source, "t", 1)
    fill(source, "u", 1)
    tandem.sync(source, target)
    for change in (
        "insert into t values (2, 'it''s')",
        "update t set v = null where id = 2",
        "delete from u",
    ):
        source.sql(change)
        tandem.sync(source, target)

    changes = dump(tandem)
    assert [(change["operation"], change.get("after")) for change in changes] == [
        ("insert", {"id": 2, "v": "it's"}),
        ("update", {"id": 2, "v": None}),
        ("delete", None),
    ]
    middle = changes[1]["position"]
    assert dump(tandem, "--table", "u") == dump(tandem, "--operation", "delete") == changes[2:]
    assert dump(tandem, "--from", middle, "--to", middle) == changes[1:2]
    assert dump(tandem, "--limit", "2") == changes[:2]
    assert f"insert {source.schema}.t new (id = 2, v = 'it''s')" in tandem("trail", "dump", "capture").stdout

    stats = json.loads(tandem("trail", "stats", tandem.state / "trails/capture", "--json").stdout)
    assert (stats["transactions"], stats["changes"], stats["tables"][1]["deletes"]) == (3, 3, 1)
    assert json.loads(tandem("trail", "verify", "capture", "--json").stdout) == {
        "intact": True,
        "transactions": 3,
        "changes": 3,
    }


def test_damage_stops_apply_and_is_reported(tandem, pair):
    source, target = pair
    fill(source, "t", 1)
    tandem.configure(source, target)
    tandem("run", "--once")
    source.sql("insert into t values (2, 'a needle')")
    tandem("run", "--once", "--only", "capture")
    (segment,) = tandem.state.glob("trails/capture/*.segment")
    segment.write_bytes(segment.read_bytes().replace(b"needle", b"noodle"))

    assert segment.name in tandem("trail", "verify", "capture", code=1).stdout
    for stage in ("capture", "apply"):
        assert "damaged" in tandem("run", "--once", "--only", stage, code=3).stderr
    assert target.value("select count(*) from t") == 1
    tandem("teardown", "capture", "--yes")
    tandem("recopy", "apply", "--all", "--yes")
    tandem("run", "--once")
    assert_same(source, target)


def write_noise(source, first, count):
    chance = random.Random(first)
    with source.connect() as connection:
        for key in range(first, first + count):
            connection.execute(f"insert into t values ({key}, '{chance.randbytes(2000).hex()}')")


def test_capture_pauses_at_the_limit_and_goes_on_when_apply_frees_room(tandem, pair):
    source, target = pair
    fill(source, "t", 1)
    tandem.configure(source, target, 'trail_limit = "256kB"')
    tandem("run", "--once")
    tandem("pause", "apply")
    process = tandem.start("run")
    write_noise(source, 10, 150)
    assert "limit of 256.0 kB, held by apply" in tandem.wait_for_state("capture", "paused")["reason"]
    size = tandem.status("capture")["trail_bytes"]
    write_noise(source, 1000, 500)
    assert tandem.status("capture")["trail_bytes"] == size and "trail_limit" in process.log()
    assert source.engine == "sqlite" or size < 280_000  # SQLite's backlog is one transaction

    tandem("resume", "apply")
    tandem("wait")
    assert_same(source, target)
    eventually(lambda: tandem.status("capture")["trail_bytes"] < 100_000)


def test_a_backlog_larger_than_the_limit_drains_with_once(tandem, pair):
    source, target = pair
    fill(source, "t", 1)
    tandem.configure(source, target, 'trail_limit = "256kB"')
    tandem("run", "--once")
    write_noise(source, 10, 700)
    tandem("run", "--once")
    assert_same(source, target)


def test_a_target_restored_from_a_backup_replays_or_is_told_of_the_gap(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 1)
    tandem.configure(source, target, 'trail_limit = "256kB"')
    tandem("run", "--once")
    backup = tandem.folder / "backup.db"
    target.sql(f"vacuum into '{backup}'")

    source.sql("update t set v = 'replayed'")
    tandem("run", "--once")
    shutil.copy(backup, target.path)
    tandem("run", "--once")
    assert_same(source, target)

    write_noise(source, 10, 100)
    tandem("run", "--once")
    shutil.copy(backup, target.path)
    assert "restored from a backup" in tandem("run", "--once", code=3).stderr
    tandem("recopy", "apply", "--all", "--yes")
    tandem("run", "--once")
    assert_same(source, target)


@pytest.mark.not_on_mysql("the log is still there to be read")
def test_a_state_folder_restored_from_a_backup_is_noticed(tandem, pair):
    source, target = pair
    fill(source, "t", 2)
    tandem.sync(source, target)
    shutil.copytree(tandem.state, tandem.folder / "old")
    source.sql("delete from t where id = 1")
    tandem.sync(source, target)
    assert "cannot be read" in tandem.sync(source, target, "--state-dir", "old", code=3).stderr
