"""Each condition is told once, and once more when it is over."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from databases import eventually
from workloads import fill

WATCH = '[validate.watch]\napply = "apply"\ninterval = "20ms"\n'
TO_FILE = """[alert.file]\nafter = "1s"
    command = ["sh", "-c", 'cat >> notices; echo "$TANDEM_ALERT_STATUS $TANDEM_ALERT_EVENT" >> words']\n"""


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.status == 200:
            self.server.requests.append((self.path, dict(self.headers), json.loads(body)))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(cleanups):
    server = HTTPServer(("127.0.0.1", 0), Hook)
    server.requests, server.status = [], 200
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cleanups.extend([server.server_close, server.shutdown])
    return server


def notices(tandem):
    path = tandem.folder / "notices"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def wait_for_notices(tandem, *wanted):
    eventually(lambda: len(notices(tandem)) >= len(wanted))
    assert [f"{notice['status']} {notice['event']} {notice['stage']}" for notice in notices(tandem)] == list(
        wanted
    )
    return notices(tandem)


def test_a_finding_is_posted_once_across_restarts_without_values_or_secrets(tandem, sqlite, hook):
    source, target = sqlite
    source.sql("create table t (id text primary key, v text); insert into t values ('private', 'x')")
    tandem.environment["TOKEN"] = "s3cret"
    address = f"http://me:${{TOKEN}}@127.0.0.1:{hook.server_port}/hook/${{TOKEN}}?a=b%20c"
    pager = f'[alert.pager]\nwebhook = "{address}"\nheaders = {{ X-Key = "${{TOKEN}}" }}\nafter = "1s"\n'
    tandem.configure(*sqlite, "", WATCH + pager + TO_FILE + "values = true")
    process = tandem.start("run")
    tandem("wait")
    hook.status = 503
    target.sql("update t set v = 'y'")
    process.wait_for_log("answered 503")
    hook.status = 200
    path, headers, notice = eventually(lambda: hook.requests)[0]
    assert path == "/hook/s3cret?a=b%20c" and headers["X-Key"] == "s3cret"
    assert headers["Authorization"] == "Basic bWU6czNjcmV0" and headers["Content-Type"] == "application/json"
    assert (notice["status"], notice["table"], notice["details"]["different"]) == ("firing", "main.t", 1)
    assert "private" not in json.dumps(notice) and "s3cret" not in process.log()
    assert wait_for_notices(tandem, "firing finding watch")[0]["details"]["rows"] == [
        "different: id = 'private' in v"
    ]

    eventually(lambda: '"is_told":true' in (tandem.state / "alerts/pager.json").read_text())
    process.stop()
    tandem.start("run")
    tandem.wait_for_rounds("watch", 5)
    target.sql("update t set v = 'x'")
    wait_for_notices(tandem, "firing finding watch", "resolved finding watch")
    eventually(lambda: [request[2]["status"] for request in hook.requests] == ["firing", "resolved"])
    del tandem.environment["TOKEN"]
    tandem("status")
    assert "TOKEN is not set" in tandem("check", code=2).text


def test_a_fault_that_is_repaired_at_once_is_still_told(tandem, sqlite):
    fill(sqlite[0], "t", 10)
    tandem.configure(*sqlite, "", WATCH + "repair = true\n" + TO_FILE)
    tandem.start("run")
    tandem("wait")
    sqlite[1].sql("delete from t where id < 3")
    assert (
        wait_for_notices(tandem, "firing finding watch", "resolved finding watch")[0]["details"]["repaired"]
        == 2
    )
    eventually(lambda: (tandem.folder / "words").read_text() == "firing finding\nresolved finding\n")


def test_a_stage_that_fails_is_told_before_the_process_ends_without_its_rows(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 10)
    tandem.configure(*sqlite, "", TO_FILE)
    tandem("run", "--once")
    source.sql("insert into t values (11, 'private')")
    target.sql("insert into t values (11, 'other')")
    for _ in range(2):
        tandem("run", "--once", code=3)
    assert "private" not in json.dumps(wait_for_notices(tandem, "firing stopped apply"))
    target.sql("delete from t where id = 11")
    tandem("run", "--once")
    wait_for_notices(tandem, "firing stopped apply", "resolved stopped apply")


def test_a_stage_that_another_process_ran_is_missed(tandem, sqlite):
    fill(sqlite[0], "t", 10)
    tandem.configure(*sqlite, "", TO_FILE)
    tandem.start("run", "--only", "capture")
    tandem.wait_for_state("capture", "running")
    process = tandem.start("run", "--only", "apply")
    tandem("wait")
    process.kill()
    wait_for_notices(tandem, "firing stopped apply")


def test_lag_and_parked_transactions_are_told(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 10)
    tandem.configure(*sqlite, "", 'on_error = "park"\n' + TO_FILE + 'lag = "1s"')
    tandem.start("run")
    tandem("wait")
    tandem("pause", "apply")
    source.sql("update t set v = 'new' where id = 1")
    wait_for_notices(tandem, "firing lag apply")
    tandem("resume", "apply")
    earlier = ["firing lag apply", "resolved lag apply"]
    wait_for_notices(tandem, *earlier)
    for database in (target, source):
        database.sql(f"insert into t values (11, '{database.path}')")
    wait_for_notices(tandem, *earlier, "firing parked apply")
    tandem("errors", "delete", "--all", "--yes")
    wait_for_notices(tandem, *earlier, "firing parked apply", "resolved parked apply")


def test_a_trail_and_a_slot_near_their_limits_are_told(tandem, new_server, new_database):
    source = new_server(max_slot_wal_keep_size="4MB").database()
    fill(source, "t", 10)
    tandem.configure(
        source, new_database("postgres"), 'trail_limit = "200kB"', TO_FILE + 'events = ["limit"]'
    )
    tandem.start("run")
    tandem("wait")
    tandem("pause", "apply")
    for first in (100, 100_000):
        source.sql(f"insert into t select i, md5(i::text) from generate_series({first}, {first + 40_000}) i")
    eventually(lambda: len(notices(tandem)) == 2)
    limits = {notice["limit"]: notice["details"]["limit_bytes"] for notice in notices(tandem)}
    assert limits == {"trail": 200 * 1024, "source_log": 4 * 1024**2}


def test_a_command_that_hangs_does_not_keep_tandem_from_stopping(tandem, sqlite):
    fill(sqlite[0], "t", 10)
    hang = """[alert.slow]\ncommand = ["sh", "-c", "trap '' TERM; touch began; exec sleep 600"]"""
    tandem.configure(*sqlite, "", WATCH + hang)
    process = tandem.start("run")
    tandem("wait")
    sqlite[1].sql("delete from t")
    eventually((tandem.folder / "began").exists)
    process.stop()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("", "either a webhook or a command"),
        ('webhook = "ftp://s3cret@host"', "not an HTTP address"),
        ('command = "mail me"', "must list a program"),
        ('webhook = "http://127.0.0.1:1"\nheaders = { A = "s3cret\\r\\nB: c" }', "line break"),
        ('command = ["true"]\nevents = ["lags"]', 'did you mean "lag"'),
    ],
)
def test_mistakes_are_named(tandem, sqlite, settings, complaint):
    tandem.configure(*sqlite, "", "[alert.pager]\n" + settings)
    text = tandem("check", code=2).text
    assert complaint in text and "s3cret" not in text


def test_findings_that_cannot_be_read_are_not_resolved(tandem, sqlite):
    fill(sqlite[0], "t", 10)
    tandem.configure(*sqlite, "", WATCH + TO_FILE)
    process = tandem.start("run")
    tandem("wait")
    sqlite[1].sql("delete from t")
    eventually(
        lambda: notices(tandem) and '"is_told":true' in (tandem.state / "alerts/file.json").read_text()
    )
    process.stop()
    (tandem.state / "stages/watch/validation").write_text("")
    tandem("run", "--once")
    assert [notice["status"] for notice in notices(tandem) if notice["event"] == "finding"] == ["firing"]


def test_a_validation_that_proves_nothing_is_told(tandem, sqlite):
    fill(sqlite[0], "t", 10)
    tandem.configure(*sqlite, "", WATCH + TO_FILE)
    tandem.start("run")
    tandem("wait")
    tandem("pause", "apply")
    sqlite[0].sql("delete from t")
    wait_for_notices(tandem, "firing unverified watch")
