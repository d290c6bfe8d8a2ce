"""The trail as users meet it: its commands and its limit."""

import json

from databases import assert_same, eventually
from workloads import fill, write_noise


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
