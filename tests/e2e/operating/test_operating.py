"""Running, watching, steering and removing a setup."""

import json
import os
import shutil
import signal
import stat

import pytest
from databases import assert_same, eventually
from workloads import fill, open_bank, repeating, series, transfer


def test_demo(tandem):
    told = tandem("demo").stdout
    assert told.count("1 repaired") == 2 and "The replica is equal to its source" in told
    assert not any(tandem.folder.iterdir())


def test_init_writes_a_config_that_continues_a_sync(tandem, pair):
    source, target = pair
    fill(source, "t", 3)
    fill(source, "other", 3)
    tandem.sync(source, target, "--tables", "t")
    tandem("init", source.url, target.url, "--tables", "t")
    assert "exists already" in tandem("init", source.url, target.url, code=2).stderr
    source.sql("delete from t where id = 1")
    assert "Ready to run" in tandem("check").stdout
    assert "copying" not in tandem("run", "--once").stderr
    assert target.tables() == {"t"}
    assert_same(source, target, ["t"])


def test_check_changes_nothing_and_says_what_run_would_install(tandem, pair):
    source, target = pair
    fill(source, "t", 3)
    tandem.configure(source, target)
    assert tandem("check").stdout.count("will install") == (4 if source.engine == "postgres" else 3)
    assert not tandem.state.exists() and (source.engine != "sqlite" or not target.path.exists())
    assert source.own_objects() == target.own_objects() == [] and target.tables() == set()


@pytest.mark.not_on_mysql("a capture holds no log")
def test_sigterm_stops_cleanly_and_says_what_holds_the_log(tandem, pair):
    source, target = pair
    fill(source, "t", 3)
    process = tandem.start("sync", source.url, target.url)
    tandem.wait_for_state("capture", "running")
    tandem("wait")
    assert eventually(lambda: tandem.status("capture").get("source_log_bytes") is not None)
    eventually(lambda: tandem.status("apply").get("lag_seconds") == 0)
    process.stop()
    assert "stays on the source" in process.log() and "tandem teardown" in process.log()
    assert tandem.status("apply")["state"] == "stopped" and "lag_seconds" not in tandem.status("apply")
    tandem("status")


def test_status_is_unhealthy_once_tandem_has_been_killed(tandem, sqlite):
    fill(sqlite[0], "t", 1)
    tandem.configure(*sqlite)
    process = tandem.start("run")
    tandem("wait")
    process.kill()
    assert tandem("status", code=1).stdout.count("ended without stopping") == 1
    assert tandem.status("apply")["state"] == "stopped"


def test_wait_tells_the_truth_when_nothing_runs(tandem, pair):
    source, target = pair
    fill(source, "t", 3)
    tandem.sync(source, target, "--state-dir", "elsewhere")
    tandem("wait", "--state-dir", "elsewhere", "--timeout", "0s")
    source.sql("delete from t")
    assert (
        "capture (stopped)" in tandem("wait", "--state-dir", "elsewhere", "--timeout", "100ms", code=1).stderr
    )


def test_wait_does_not_count_a_position_without_changes_against_a_stopped_apply(tandem, postgres):
    source, target = postgres
    fill(source, "t", 3)
    tandem.sync(source, target)
    tandem("run", "--once", "--only", "capture")
    assert tandem.status("capture")["position"] != tandem.status("apply")["position"]
    tandem("wait", "--timeout", "0s")
    source.sql("delete from t")
    tandem("run", "--once", "--only", "capture")
    assert "apply (stopped) has changes" in tandem("wait", "--timeout", "0s", code=1).stderr


@pytest.mark.parametrize("stage", ["capture", "apply"])
def test_pause_holds_across_a_restart_until_resume(tandem, pair, stage):
    source, target = pair
    fill(source, "t", 3)
    tandem.configure(source, target)
    process = tandem.start("run")
    tandem("wait")
    tandem("pause", stage)
    assert tandem.status(stage)["state"] == "paused"
    source.sql("delete from t")
    tandem("wait", "--timeout", "300ms", code=1)
    if stage == "apply":
        eventually(lambda: tandem.status("apply")["lag_seconds"] > 0.2)
    process.stop()
    assert f"tandem resume {stage}" in tandem("run", "--once", code=1).stderr
    tandem.start("run")
    assert target.value("select count(*) from t") == 3
    tandem("resume", stage)
    tandem("wait")
    assert_same(source, target)


def test_stages_run_in_separate_processes(tandem, pair):
    source, target = pair
    open_bank(source)
    tandem.configure(source, target)
    assert "not bringing in" in tandem("run", "--once", "--only", "apply", code=1).stderr
    tandem("run", "--once", "--only", "capture")
    with repeating(source, transfer):
        tandem.start("run", "--only", "capture")
        tandem.start("run", "--only", "apply")
        tandem("wait")
    tandem("wait")
    assert_same(source, target)


def test_a_second_tandem_on_the_same_state_is_refused(tandem, pair):
    source, target = pair
    fill(source, "t", 3)
    tandem.configure(source, target)
    tandem.start("run")
    tandem("wait")
    for command in (["run"], ["teardown", "--yes"]):
        assert "already running" in tandem(*command, code=3).stderr


@pytest.mark.parametrize("stage", ["capture", "apply"])
def test_a_second_tandem_with_a_copy_of_the_state_stands_by(tandem, pair, stage):
    source, target = pair
    fill(source, "t", 3)
    tandem.configure(source, target)
    tandem("run", "--once")
    shutil.copytree(tandem.state, tandem.folder / "copy")
    first = tandem.start("run", "-c", "tandem.toml", "--state-dir", "copy", "--only", stage)
    status = tandem.folder / f"copy/stages/{stage}/status.json"
    at_work = {"state": "running", "connected": True}
    eventually(lambda: at_work.items() <= json.loads(status.read_text()).items())
    second = tandem.start("run")
    if stage == "capture":
        # Once the first has acknowledged more of the log, the second's trail is too old to stand by with.
        eventually(lambda: tandem.status(stage)["state"] == "standby" or "cannot be read" in second.log())
        return
    assert "holds this stage's lock" in tandem.wait_for_state(stage, "standby")["error"]
    first.kill()
    source.sql("delete from t where id = 1")
    tandem("wait")
    assert_same(source, target)


def test_a_standby_lets_go_only_of_what_the_target_has_flushed(tandem, new_server, new_database, cleanups):
    source, target = new_database("postgres"), new_server().database()
    fill(source, "t", 3)
    tandem.configure(source, target)
    tandem("run", "--once")
    shutil.copytree(tandem.state, tandem.folder / "copy")
    first = tandem.start("run", "-c", "tandem.toml", "--state-dir", "copy", "--only", "apply")
    status = tandem.folder / "copy/stages/apply/status.json"
    eventually(lambda: json.loads(status.read_text()).get("connected"))
    eventually(lambda: json.loads(status.read_text())["state"] == "running")
    # The apply at work is frozen between a commit and its flush, and nothing else flushes.
    first.popen.send_signal(signal.SIGSTOP)
    flusher = target.value("select pid from pg_stat_activity where backend_type = 'walwriter'")
    os.kill(flusher, signal.SIGSTOP)
    cleanups.append(lambda: os.kill(flusher, signal.SIGCONT))
    target.sql("set synchronous_commit = off; update tandem.progress set position = 'FF/0' where slot = 0")
    committed = target.value("select pg_current_wal_insert_lsn()::text")
    tandem.start("run", "--only", "apply")
    eventually(lambda: "FF/0" in tandem("trail", "stats", "capture").stdout)
    assert target.value(f"select pg_current_wal_flush_lsn() >= '{committed}'")


def test_a_second_setup_for_the_same_tables_is_refused_unless_it_takes_over(tandem, pair):
    source, target = pair
    source.sql("create table keyless (v int)")
    tandem.sync(source, target)
    assert "another Tandem setup" in tandem.sync(source, target, "--state-dir", "second", code=3).stderr
    tandem.sync(source, target, "--state-dir", "second", "--copy", "replace")
    source.sql("insert into keyless values (1)")
    tandem.sync(source, target, code=3)
    tandem.sync(source, target, "--state-dir", "second")
    assert_same(source, target)


def test_setups_share_a_database_and_teardown_leaves_only_user_data(tandem, pair):
    source, target = pair
    source.sql(
        "create table keyless (v int); insert into keyless values (1), (1); create table other (v int)"
    )
    schema = source.schema_dump()
    tandem.sync(source, target, "--tables", "keyless", "--state-dir", "one")
    tandem.sync(source, target, "--tables", "other", "--state-dir", "two")
    assert "its trail" in tandem("teardown", "--state-dir", "one", answer="no\n", code=1).stderr
    tandem("teardown", "--state-dir", "one", "--yes")
    source.sql("insert into other values (1); update other set v = 2; update keyless set v = 1")
    tandem.sync(source, target, "--tables", "other", "--state-dir", "two")
    tandem("teardown", "--state-dir", "two", "--yes")
    assert source.own_objects() == target.own_objects() == [] and source.schema_dump() == schema
    assert not (tandem.folder / "one").exists()
    assert_same(source, target)


def test_a_stage_removed_from_the_config_can_still_be_torn_down(tandem, pair):
    source, target = pair
    fill(source, "t", 1)
    tandem.configure(source, target)
    tandem("run", "--once")
    config = tandem.folder / "tandem.toml"
    config.write_text(config.read_text().split("[apply.apply]")[0])
    assert "tandem teardown apply" in tandem("check").stdout
    tandem("teardown", "apply", "--yes")
    assert (
        target.own_objects() == []
        and json.loads(tandem("trail", "stats", "capture", "--json").stdout)["consumers"] == []
    )


def test_a_state_folder_is_bound_to_its_source_and_target(tandem, pair, new_database):
    source, target = pair
    other = new_database(source.engine, 0)
    fill(source, "t", 1)
    tandem.sync(source, target)
    assert "no record of this apply" in tandem.sync(source, other, code=3).stderr
    fill(other, "t", 1)
    assert "different database" in tandem.sync(other, target, code=3).stderr
    tandem.sync(source, target)


def test_only_its_owner_can_read_the_state_folder(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 1)
    tandem.state.mkdir(mode=0o755)
    tandem.sync(source, target)
    assert {
        stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [tandem.state, *tandem.state.rglob("*")]
    } == {0}


@pytest.mark.not_on_mysql("a capture holds no log")
def test_the_source_log_limit_alerts_or_releases(tandem, pair):
    source, target = pair
    fill(source, "t", 1)
    limit = 'source_log_limit = "200kB"\n'
    tandem.configure(source, target, limit)
    tandem("run", "--once")
    tandem("pause", "capture")
    source.sql(f"{series(20000)} insert into t select i + 1, 'x' from n")
    process = tandem.start("run")
    eventually(lambda: "over source_log_limit" in tandem.status("capture").get("error", ""))
    tandem("status", code=1)
    process.stop()

    tandem.configure(source, target, limit + 'on_log_limit = "release"')
    process = tandem.start("run")
    process.wait_for_log("has let go of it")
    eventually(lambda: "source_log_bytes" not in tandem.status("capture"))
    process.stop()

    tandem.configure(source, target)
    tandem("teardown", "capture", "--yes")
    assert "recopy apply --all" in tandem("run", "--once", code=3).stderr
    tandem("recopy", "apply", "--all", "--yes")
    tandem("run", "--once")
    assert_same(source, target)


def test_teardown_goes_to_where_things_were_installed(tandem, pair, new_database):
    source, target = pair
    fill(source, "t", 1)
    tandem.configure(source, target)
    tandem("run", "--once")
    tandem.configure(new_database(source.engine), new_database(source.engine))
    tandem("teardown", "--yes")
    assert source.own_objects() == target.own_objects() == [] and not list(tandem.folder.glob("*.lock"))


def test_wait_notices_a_rebuilt_table_and_a_replaced_target(tandem, pair, new_database):
    source, target = pair
    fill(source, "t", 1)
    tandem.configure(source, target)
    tandem("run", "--once")
    fill(source, "rebuilt", 2)
    source.sql("drop table t; alter table rebuilt rename to t")
    tandem("wait", "--timeout", "0s", code=1)
    tandem("run", "--once")
    tandem("wait", "--timeout", "0s")
    tandem.configure(source, new_database(source.engine))
    assert "not as it left it" in tandem("wait", "--timeout", "0s", code=1).stderr


def test_a_table_dropped_on_the_target_is_named_and_recopy_brings_it_back(tandem, pair):
    source, target = pair
    fill(source, "t", 3)
    tandem.sync(source, target)
    target.sql("drop table t")
    assert "the target has no table" in tandem.sync(source, target, code=3).stderr
    tandem("recopy", "apply", "t", "--yes")
    tandem.sync(source, target)
    assert_same(source, target)
