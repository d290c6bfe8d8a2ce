"""A link that has gone quiet reads neither as healthy nor as without lag."""

import os
import signal

import pytest
from databases import eventually
from routes import through
from workloads import fill

from web import Web


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_silent_databases_show_as_lag_and_then_as_trouble(tandem, new_database, wire, engine):
    source, target = new_database(engine, 0), new_database(engine, 1)
    fill(source, "t", 3)
    (near, source_url), (far, target_url) = through(wire, source), through(wire, target)
    web = Web(tandem)
    tandem.configure(source_url, target_url, apply=web.section)
    tandem.start("run")
    web.wait_until_ready()
    eventually(lambda: web.stage("apply")["lag_seconds"] == 0)

    far.flowing.clear()
    eventually(lambda: web.stage("apply")["lag_seconds"] >= 3)
    eventually(lambda: web.stage("capture")["lag_seconds"] == 0)
    near.flowing.clear()
    for stage, database in (("apply", "target"), ("capture", "source")):
        eventually(lambda stage=stage: web.stage(stage).get("error"))
        assert web.stage(stage)["error"].startswith(f"the {database} has not answered for")
        assert web.metrics()[f'tandem_lag_seconds{{stage="{stage}",kind="{stage}"}}'] >= 14
    assert web.status_of("/healthz") == web.status_of("/readyz") == 503
    assert tandem("status", code=1).stdout.splitlines()[-1].startswith("Next, for capture: check the network")

    near.flowing.set()
    far.flowing.set()
    eventually(lambda: web.status_of("/healthz") == 200 and web.stage("apply").get("lag_seconds") == 0)


def test_a_silent_walsender_is_noticed_while_the_server_answers(tandem, postgres):
    source, target = postgres
    fill(source, "t", 3)
    tandem.configure(source, target)
    tandem.start("run")
    tandem("wait")
    walsender = (
        f"select pid from pg_stat_activity where backend_type = 'walsender' and datname = '{source.name}'"
    )
    ((pid,),) = eventually(lambda: source.rows(walsender))
    eventually(lambda: tandem.status("apply").get("lag_seconds") == 0)
    os.kill(pid, signal.SIGSTOP)
    try:
        eventually(lambda: tandem.status("apply")["lag_seconds"] >= 3)
    finally:
        os.kill(pid, signal.SIGCONT)
    eventually(lambda: tandem.status("apply").get("lag_seconds") == 0)


def test_a_stage_over_max_lag_is_unhealthy(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    tandem.configure(source, target)
    config = tandem.folder / "tandem.toml"
    config.write_text('max_lag = "1s"\n' + config.read_text())
    tandem.start("run")
    tandem("wait")
    tandem("pause", "capture")
    eventually(lambda: tandem.status("apply").get("late"))
    told = tandem("status", code=1).stdout
    assert "it lags by" not in told and told.endswith("`tandem resume capture` lets it go on\n")
    tandem("resume", "capture")
    eventually(lambda: "Next" not in tandem("status", code=None).stdout)
