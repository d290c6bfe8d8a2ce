"""A running Tandem takes up a changed config, and what it logs."""

import json
import signal

import pytest
from databases import assert_same, eventually
from routes import apply
from workloads import fill, open_bank, repeating, transfer

from web import Web, serve


def edit(tandem, old="", new=""):
    """Without `old`, it appends."""
    path = tandem.folder / "tandem.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new) if old else f"{path.read_text()}\n{new}\n")


def test_stages_and_tables_join_under_load(tandem, pair, new_database):
    source, target = pair
    open_bank(source)
    fill(source, "later", 3)
    tandem.configure(source, target, 'exclude = [{ table = "later" }]')
    process = tandem.start("run")
    tandem("wait")
    second = new_database(source.engine)
    with repeating(source, transfer):
        edit(tandem, new=f'[database.c]\nurl = "{second.url}"\n' + apply("", "second", "capture", "c"))
        tandem("reload")
        edit(tandem, 'exclude = [{ table = "later" }]')
        process.popen.send_signal(signal.SIGHUP)
        eventually(lambda: process.log().count("the stages have started anew") == 2)
    tandem("wait")
    assert_same(source, target)
    assert_same(source, second)
    assert "stays on the source" not in process.log()
    process.stop()


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("[apply.apply]", "[apply.apply", "tandem.toml:"),
        ('database = "a"', 'database = "a"\ntables = ["nowhere"]', "matches no table"),
        ("[database.a]", 'state_dir = "tandem-state/../elsewhere"\n[database.a]', "not running"),
    ],
)
def test_a_config_that_would_not_start_changes_nothing(tandem, sqlite, old, new, told):
    source, target = sqlite
    web = serve(tandem, source, target)
    edit(tandem, old, new)
    refused = tandem("reload", code=None)
    assert refused.returncode > 1 and told in refused.stderr
    before = web.process.log().count("is not reloaded")
    web.process.popen.send_signal(signal.SIGHUP)
    eventually(lambda: web.process.log().count("is not reloaded") > before)
    source.sql("delete from t")
    eventually(lambda: target.value("select count(*) from t") == 0)


def test_a_stage_that_cannot_start_brings_the_old_ones_back(tandem, sqlite):
    source, target = sqlite
    web = serve(tandem, source, target, more='[validate.spare]\napply = "apply"')
    edit(tandem, '[validate.spare]\napply = "apply"', '[publish.spare]\ntrail = "capture"\nto = "stdout"')
    assert "give it another name" in tandem("reload", code=2).stderr
    source.sql("delete from t")
    eventually(lambda: target.value("select count(*) from t") == 0)
    assert web.stage("spare")["kind"] == "validate"


def test_the_log_and_the_dashboard_change_without_touching_the_stages(tandem, pair):
    source, target = pair
    web, moved = serve(tandem, source, target), Web(tandem)
    edit(tandem, web.address, moved.address)
    edit(tandem, new='[log]\nformat = "json"\ntrace_sql = ["apply"]')
    tandem("reload")
    assert (web.status_of("/livez"), moved.status_of("/readyz")) == (None, 200)
    source.sql("delete from t where id = 1")
    tandem("wait")
    web.process.stop()
    log = web.process.log()
    lines = [json.loads(line) for line in log[log.index('{"time"') :].splitlines()]
    assert lines[0].keys() >= {"time", "level", "message"}
    assert "the config is reloaded; the stages are as they were" in [line["message"] for line in lines]
    traced = [line for line in lines if "sql" in line]
    assert {line["stage"] for line in traced} == {"apply"} and any("DELETE" in line["sql"] for line in traced)


@pytest.mark.parametrize(
    ("answer", "rows"),
    [(("recopy", "apply", "t", "--yes"), [1, 2]), (("resume", "apply", "--accept-rules"), [2, 3])],
)
def test_changed_rules_wait_for_an_answer_that_works(tandem, sqlite, answer, rows):
    source, target = sqlite
    serve(tandem, source, target, 'include = [{ table = "t", where = "id > 1" }]')
    edit(tandem, "id > 1", "id < 3")
    assert "apply waits: the rules have changed" in tandem("reload").stdout
    tandem.wait_for_state("apply", "failed")
    tandem(*answer)
    source.sql("insert into t values (9, 'outside')")
    tandem("wait")
    assert target.rows("select id from t order by id") == [(row,) for row in rows]


def test_a_capture_that_is_removed_is_not_forgotten(tandem, sqlite):
    web = serve(tandem, *sqlite, more='[capture.spare]\ndatabase = "a"')
    edit(tandem, '[capture.spare]\ndatabase = "a"')
    assert "`tandem teardown spare`" in tandem("reload").stdout
    assert web.process.log().count("stays on the source") == 1
    assert ("removed", "spare") in [(item["topic"], item["stage"]) for item in web.get("status")["advice"]]


def test_a_changed_script_is_taken_up(tandem, sqlite):
    source, target = sqlite
    script = tandem.folder / "mark.lua"
    script.write_text("function handle(change) change.after.v = 'one'; return change end")
    serve(tandem, source, target, 'handler = [{ table = "t", on = ["insert"], lua = "mark.lua" }]')
    script.write_text(script.read_text().replace("one", "two"))
    tandem("reload")
    source.sql("insert into t values (9, 'x')")
    tandem("wait")
    assert target.value("select v from t where id = 9") == "two"


def test_reload_says_when_there_is_nothing_to_reload(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    tandem.sync(source, target)
    assert "not running" in tandem("reload", code=3).stderr
    tandem.start("sync", source.url, target.url)
    tandem.wait_for_state("apply", "running")
    assert "only a `tandem run`" in tandem("reload", code=2).stderr


def test_every_line_is_json_when_that_is_asked_for(tandem, sqlite):
    source, target = sqlite
    fill(source, '"line\nbreak\x1b"', 3)
    lines = tandem.sync(source, target, "--log-format", "json", "-v").stderr.splitlines()
    assert {json.loads(line).get("stage") for line in lines} >= {"capture", "apply"}
    refused = tandem("run", "--log-format", "json", "--trace-sql", "aply", code=2)
    assert 'did you mean "apply"' in json.loads(refused.stderr)["message"]
    source.sql('delete from "line\nbreak\x1b"')
    plain = tandem("run", "--once", "--trace-sql", "apply").stderr
    assert 'line\n  break\\x1b"' in plain and "\x1b" not in plain
