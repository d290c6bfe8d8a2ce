"""What the routes under the dashboard tell and do."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from databases import assert_same, eventually
from routes import address
from workloads import fill

from web import VALIDATE, Web, park, serve

ROOT = Path(__file__).parents[3]
RULES = ROOT / "examples/prometheus/alerts.yml"
PARKS = 'on_error = "park"'


def test_status_has_the_topology_and_follows_a_pause(tandem, sqlite):
    web = serve(tandem, *sqlite, more=VALIDATE)
    status = web.get("status")
    assert (status["healthy"], status["ready"], status["advice"]) == (True, True, [])
    assert [(stage["from"]["name"], stage["name"], stage["to"]["name"]) for stage in status["stages"]] == [
        ("a", "capture", "capture"),
        ("capture", "apply", "b"),
        ("a", "watch", "b"),
    ]
    assert web.post("pause", stage="apply")["state"] == "paused"
    assert [web.status_of(path) for path in ("/livez", "/healthz", "/readyz")] == [200, 200, 503]
    assert "tandem resume apply" in web.get("status")["advice"][0]["next_step"]
    sqlite[0].sql("delete from t")
    eventually(lambda: any(web.get("history")["stages"].get("apply", {}).get("lag_seconds", [])))
    web.post("resume", stage="apply")
    web.wait_until_ready()
    eventually(lambda: web.stage("apply")["changes"] == 3)
    eventually(lambda: max(web.get("history")["stages"]["apply"]["changes_per_second"]) > 0)
    web.process.stop()


def test_parked_transactions_are_shown_retried_and_deleted(tandem, pair):
    source, target = pair
    web = serve(tandem, source, target, PARKS)
    for row in (1, 2):
        park(web, source, target, row)
    assert web.request("GET", "/healthz").text == "unhealthy: apply\n"
    first, second = (entry["id"] for entry in web.get("errors")["errors"])
    conflict = web.get("errors/show", id=first)["conflict"]
    assert (conflict["found"]["v"], conflict["new"]["v"]) == ("by hand", "wanted")
    assert not web.post("errors/retry", id=first)["retried"][0]["applied"]
    assert web.post("errors/retry", id=first, resolve="overwrite")["retried"][0]["applied"]
    assert web.get("conflicts")["conflicts"][0]["found"]["v"] == "by hand"
    assert "either an id" in web.post("errors/delete", status=400)["error"]
    assert web.post("errors/delete", id=second)["deleted"] == [{"id": second, "stage": "apply"}]
    assert target.rows("select v from t where id < 3 order by id") == [("wanted",), ("by hand",)]
    eventually(lambda: web.status_of("/healthz") == 200)


def test_each_table_has_its_own_verdict_and_findings_are_repaired(tandem, pair):
    source, target = pair
    web = serve(tandem, source, target, more=VALIDATE)
    eventually(lambda: web.verdicts() == {"t": "verified", "u": "verified"})
    target.sql("update t set v = 'wrong' where id = 1; delete from t where id = 2")
    eventually(lambda: len(web.get("findings")["findings"]) == 2)
    assert web.verdicts() == {"t": "different", "u": "verified"}

    def verified_at():
        return [table["verified_as_of"]["time"] for table in web.get("tables")["tables"]]

    before = verified_at()
    eventually(lambda: verified_at()[1] > before[1])
    assert verified_at()[0] == before[0]

    different, missing = web.get("findings")["findings"]
    place = {"stage": "watch", "table": different["table"]}
    row = web.get("findings/show", **place, id=different["id"])
    assert (row["source"]["v"], row["target"]["v"]) == (source.value("select v from t where id = 1"), "wrong")
    assert row["columns"] == ["v"] and web.get("findings/show", **place, id=missing["id"])["target"] is None
    assert web.post("findings/repair", **place, ids=[different["id"]])["repaired"] == 1
    assert target.value("select count(*) from t") == 2
    assert web.post("findings/repair", **place)["repaired"] == 1
    assert_same(source, target)
    eventually(lambda: web.verdicts() == {"t": "verified", "u": "verified"})


def compared(web, **order):
    # A repair is followed by a comparison of its own.
    eventually(lambda: web.get("compare")["state"] != "running")
    web.post("compare/start", status=202, stage="apply", **order)
    return eventually(lambda: (state := web.get("compare"))["state"] != "running" and state)


def test_sync_serves_and_compares_on_request(tandem, postgres):
    source, target = postgres
    fill(source, "t", 3)
    source.sql("create table keyless (v text); insert into keyless values ('x'), ('x')")
    web = Web(tandem)
    tandem.start("sync", "--no-validate", "--web", web.address, source.url, target.url)
    web.wait_until_ready()
    assert web.verdicts() == {"t": "unverified", "keyless": "unverified"}
    target.sql("insert into keyless values ('y')")
    assert compared(web)["state"] == "done" and web.verdicts() == {"t": "verified", "keyless": "different"}
    (extra,) = web.get("findings")["findings"]
    place = {"stage": "apply", "table": "public.keyless"}
    assert web.get("findings/show", **place, id=extra["id"])["target"] == {"v": "y"}
    web.post("findings/repair", **place)
    assert web.get("findings")["findings"] == []
    target.sql("delete from t")
    assert compared(web, repair=True, tables=["t"])["tables"][0]["repaired"] == 3
    assert_same(source, target)
    assert "matches no table" in compared(web, tables=["nowhere"])["error"]


def test_nothing_reads_as_verified_that_was_not_read_whole(tandem, sqlite):
    source, target = sqlite
    changes = VALIDATE.replace("watch", "changes") + 'modes = ["trail"]\n'
    web = serve(tandem, source, target, PARKS, VALIDATE + 'tables = ["u"]\n' + changes)

    def verdicts(stage):
        return {table["table"]: table["verdict"] for table in web.get("tables", stage=stage)["tables"]}

    eventually(lambda: verdicts("watch") == {"main.u": "verified"})
    eventually(lambda: set(verdicts("changes").values()) == {"sampled"})
    assert verdicts("apply") == {"main.t": "unverified"}
    compared(web)
    fill(source, "new", 3)
    tandem("wait")
    assert verdicts("apply") == {"main.t": "verified", "main.u": "verified", "main.new": "unverified"}
    park(web, source, target)
    web.post("errors/delete", all=True)
    assert set(verdicts("apply").values()) == {"unverified"}


def test_a_masked_column_is_not_shown_from_the_source(tandem, sqlite):
    source, target = sqlite
    source.sql("create table cards (id integer primary key, n text); insert into cards values (1, 'secret')")
    web = serve(tandem, source, target, """map = [{ table = "cards", set = { n = "'masked'" } }]""", VALIDATE)
    target.sql("delete from cards")
    (finding,) = eventually(lambda: web.get("findings")["findings"])
    row = web.get("findings/show", stage="watch", table=finding["table"], id=finding["id"])
    assert row["source"] == {"id": 1, "n": "masked"}


def test_messages_go_in_and_come_out_exactly(tandem, sqlite):
    web = serve(tandem, *sqlite, more='[subscriber.billing]\ntrail = "capture"')
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(web.post, "dequeue", subscriber="billing", wait="60s")
        web.post("enqueue", topic="first", payload="é <b>")
        (first,) = waiting.result()["events"]
    assert (first["topic"], first["payload"]) == ("first", "é <b>")
    exact = '{"topic": "exact", "payload": {"n": 0.10000000000000000000001}}'
    assert web.request("POST", "/api/v1/enqueue", exact).status == 200
    web.post("enqueue", topic="raw", format="bytes", payload={"hex": "00ff"})
    tandem("wait")
    assert len(web.post("dequeue", subscriber="billing")["events"]) == 3
    rest = web.request(
        "POST", "/api/v1/dequeue", json.dumps({"subscriber": "billing", "ack": first["id"]})
    ).text
    assert "0.10000000000000000000001" in rest and '{"hex":"00ff"}' in rest and "first" not in rest
    last = json.loads(rest)["events"][-1]["id"]
    assert web.post("dequeue", subscriber="billing", ack=last) == {"events": []}


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_metrics_and_the_rules_use_only_those(tandem, postgres):
    source, target = postgres
    web = serve(tandem, source, target, PARKS, VALIDATE)
    park(web, source, target)
    eventually(lambda: "source_log_bytes" in web.stage("capture"))
    promtool("check", "metrics", text=web.request("GET", "/metrics").text)
    promtool("check", "rules", RULES)
    metrics = web.metrics()
    assert metrics['tandem_parked_transactions{stage="apply",kind="apply"}'] == 1
    assert metrics['tandem_stage_healthy{stage="apply",kind="apply"}'] == 0
    assert metrics['tandem_stage_state{stage="capture",kind="capture",state="running"}'] == 1
    assert set(re.findall(r"tandem_\w+", RULES.read_text())) <= {name.split("{")[0] for name in metrics}


def test_the_manual_has_every_alert_and_every_route():
    manual = (ROOT / "docs/operations.md").read_text() + (ROOT / "docs/web.md").read_text()
    sources = "".join(path.read_text() for path in (ROOT / "src/web").glob("*_routes.cpp"))
    names = re.findall(r"alert: (\w+)", RULES.read_text()) + re.findall(r'"/api/v1/([\w/]+)"', sources)
    assert len(names) > 25 and [name for name in names if f"{name}`" not in manual] == []


def test_a_taken_address_stops_the_start_unless_processes_share_the_stages(tandem, sqlite, host):
    web = serve(tandem, *sqlite)
    other = host("other", "")
    refused = other("sync", sqlite[0].url, "sqlite:other.db", f"--web={web.address}", code=3)
    assert "cannot listen" in refused.stderr and not other.state.exists()
    web.process.stop()
    first = tandem.start("run", "--only", "capture")
    eventually(lambda: web.status_of("/healthz") == 503)
    tandem.start("run", "--only", "apply")
    web.wait_until_ready()
    first.stop()
    eventually(lambda: web.status_of("/healthz") == 503)


def test_the_live_demo_has_something_to_look_at(tandem):
    web = Web(tandem, address())
    process = tandem.start("demo", "--web", web.address)
    process.wait_for_log("Somebody has written")
    web.state = Path(re.search(r"its token in (.*)/web-token", process.log())[1])
    eventually(lambda: web.stage("watch")["different"] >= 2)
    assert (web.get("errors")["total"], web.get("conflicts")["total"]) == (1, 1)
    process.stop()
