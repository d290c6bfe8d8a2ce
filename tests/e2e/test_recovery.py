"""The ways out that the manual and the messages give, followed as an operator would."""

import re
import shutil

import pytest
from backups import back_up, restore
from databases import assert_same, eventually
from workloads import fill, write_noise


def test_a_lost_state_folder_costs_a_copy_and_leaves_nothing_behind(tandem, pair):
    source, target = pair
    fill(source, "t", 3)
    tandem.sync(source, target)
    shutil.rmtree(tandem.state)
    source.sql("delete from t where id = 1")
    assert "--copy replace" in tandem.sync(source, target, code=3).stderr
    commands = re.findall(
        r"`tandem (teardown \w+ --lost \w+)`", tandem.sync(source, target, "--copy", "replace").stderr
    )
    assert len(commands) == 2
    for command in commands:
        tandem(*command.split(), "--yes")
        assert "holds nothing" in tandem(*command.split(), "--yes", code=2).stderr
    source.sql("delete from t where id = 2")
    tandem.sync(source, target)
    assert_same(source, target)
    tandem("teardown", "--yes")
    assert source.own_objects() == target.own_objects() == []


def test_a_stage_that_is_not_lost_cannot_be_removed_as_one(tandem, pair, new_database):
    source, target = pair
    fill(source, "t", 1)
    other = new_database(source.engine)
    tandem.sync(source, target)
    tandem.sync(source, other, "--state-dir", "other")
    tandem.start("run", "--state-dir", "other")
    source.sql("delete from t")
    eventually(lambda: other.rows("select * from t") == [])
    for folder, code, complaint in (
        (tandem.state, 2, "not the id of another"),
        (tandem.folder / "other", 3, "is running"),
    ):
        stage_id = (folder / "stages/capture/identity").read_text().split()[1]
        assert complaint in tandem("teardown", "capture", "--lost", stage_id, "--yes", code=code).stderr


@pytest.mark.parametrize("engine", ["postgres", "sqlite", "mariadb"])
def test_a_target_restored_from_a_backup_replays_or_is_told_of_the_gap(tandem, new_database, engine):
    source, target = new_database(engine, 0), new_database(engine, 1)
    fill(source, "t", 1)
    tandem.configure(source, target, 'trail_limit = "256kB"')
    tandem("run", "--once")
    backup = back_up(target)

    source.sql("update t set v = 'replayed'")
    tandem("run", "--once")
    restore(target, backup)
    tandem("run", "--once")
    assert_same(source, target)

    write_noise(source, 10, 100)
    tandem("run", "--once")
    restore(target, backup)
    assert "restored from a backup" in tandem("run", "--once", code=3).stderr
    tandem("recopy", "apply", "--all", "--yes")
    tandem("run", "--once")
    assert_same(source, target)


def test_an_invalidated_slot_is_named_and_replaced(tandem, new_server):
    server = new_server(max_slot_wal_keep_size="1MB")
    source, target = server.database(), server.database()
    fill(source, "t", 3)
    tandem.sync(source, target)
    source.sql("delete from t where id = 1; select pg_switch_wal(); checkpoint;" * 3)
    assert "invalidated" in tandem.sync(source, target, code=3).stderr
    tandem("teardown", "capture", "--yes")
    tandem("recopy", "apply", "--all", "--yes")
    tandem.sync(source, target)
    assert_same(source, target)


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


@pytest.mark.not_on_mysql("the log is still there to be read")
def test_a_state_folder_restored_from_a_backup_is_noticed(tandem, pair):
    source, target = pair
    fill(source, "t", 2)
    tandem.sync(source, target)
    shutil.copytree(tandem.state, tandem.folder / "old")
    source.sql("delete from t where id = 1")
    tandem.sync(source, target)
    assert "cannot be read" in tandem.sync(source, target, "--state-dir", "old", code=3).stderr
