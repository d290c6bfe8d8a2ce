"""The dashboard in a real browser. Each view leaves a picture in the folder TANDEM_SCREENSHOTS, if set."""

import json
import os
import shutil
import ssl

import pytest
from databases import assert_same, eventually, free_port
from playwright.sync_api import expect, sync_playwright
from routes import address, apply, through
from workloads import fill

from web import VALIDATE, Web, park, serve

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """The test fails if a script does, or if the page asks another host for anything."""
    context, faults = (
        browser.new_context(viewport={"width": 1280, "height": 800}, ignore_https_errors=True),
        [],
    )

    def open_page(web, view=""):
        page, origin = context.new_page(), f"{'https' if web.tls else 'http'}://{web.address}/"
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        if web.given_token is None and web.token:
            page.goto(f"{origin}#token={web.token}")
            page.wait_for_url(f"{origin}#/")
        page.goto(f"{origin}#/{view}")
        return page

    yield open_page
    context.close()
    assert faults == []


def sees(page, text, picture=None):
    expect(page.get_by_text(text).first).to_be_visible()
    if picture and (folder := os.environ.get("TANDEM_SCREENSHOTS")):
        page.screenshot(path=f"{folder}/{picture}.png")


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def confirm(page, name):
    press(page, name)
    page.get_by_role("dialog").get_by_role("button", name=name).click()


def answer_to(page, question):
    return expect(page.get_by_role("region", name=question).get_by_role("heading"))


def test_from_a_parked_transaction_to_its_retry(tandem, postgres, visit):
    source, target = postgres
    web = serve(tandem, source, target, 'on_error = "park"')
    old = source.value("select v from t where id = 1")
    park(web, source, target, found=f"'{MARKUP}'")
    page = visit(web)
    answer_to(page, "Is it right?").to_have_text("1 transaction parked")
    page.get_by_role("list", name="What to do").get_by_role("link", name="Open the errors").click()
    expect(page.locator("tr.differs td")).to_have_text([old, MARKUP, "wanted"])
    press(page, "Retry")
    sees(page, "Not applied", "errors")
    target.sql(f"update t set v = '{old}' where id = 1")
    press(page, "Retry")
    sees(page, "The error queue is empty", "errors-empty")
    assert_same(source, target)

    park(web, source, target, row=2)
    press(page, "Delete")
    sees(page, "will never get", "errors-question")
    press(page, "Cancel")
    confirm(page, "Overwrite the target")
    sees(page, "The error queue is empty")
    assert_same(source, target)
    press(page, "Conflicts", "link")
    sees(page, "by hand", "conflicts")


def test_from_a_finding_to_its_repair(tandem, postgres, visit):
    source, target = postgres
    source.sql('create table "<i>big" (id bigint primary key, v text)')
    source.sql("""insert into "<i>big" values (9007199254740993, 'right')""")
    web = serve(tandem, source, target, more=VALIDATE)
    page = visit(web)
    answer_to(page, "Is it current?").to_have_text("Current")
    answer_to(page, "Is it right?").to_have_text("Verified")
    sees(page, "Topology", "overview")
    target.sql("""update "<i>big" set v = 'right '; delete from t where id < 3""")
    answer_to(page, "Is it right?").to_have_text("3 rows wrong")
    sees(page, "Topology", "overview-wrong")
    press(page, "Tables", "link")
    sees(page, "2 missing", "tables")
    press(page, "1 different", "link")
    expect(page.get_by_role("heading", name="public.<i>big id = 9007199254740993")).to_be_visible()
    expect(page.locator("tr.differs td")).to_have_text(["right", "right␣"])
    sees(page, "On the source", "findings")
    confirm(page, "Repair this row")
    sees(page, "Repaired 1 row")
    confirm(page, "Repair all 2 rows of the table")
    sees(page, "No findings", "findings-empty")
    assert source.rows('select * from "<i>big"') == target.rows('select * from "<i>big"')
    assert_same(source, target, ["t"])


def test_the_keyboard_does_it_all_and_a_dead_tandem_does_not_look_well(tandem, sqlite, visit):
    source, target = sqlite
    web = serve(tandem, source, target)
    page = visit(web)
    answer_to(page, "Is it right?").to_have_text("Not verified yet")

    def tab_to(name):
        for _ in range(30):
            page.keyboard.press("Tab")
            if (
                page.evaluate("() => document.activeElement.ariaLabel ?? document.activeElement.innerText")
                == name
            ):
                return page.keyboard.press("Enter")
        pytest.fail(f"{name} cannot be reached")

    tab_to("Dark theme")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    tab_to("Pause apply")
    answer_to(page, "Is it current?").to_have_text("Paused")
    expect(page.get_by_role("article").get_by_role("button", name="Resume apply")).to_be_focused()
    page.keyboard.press("Enter")
    answer_to(page, "Is it current?").to_have_text("Current")
    tab_to("Tables")
    sees(page, "These verdicts come from comparisons", "tables-unverified")
    tab_to("Compare apply now")
    expect(page.locator(".badge")).to_have_text(["✓verified"] * 2)

    press(page, "Overview", "link")
    target.sql("delete from t where id = 1")
    source.sql("update t set v = 'new' where id = 1")
    answer_to(page, "Is it current?").to_have_text("Not flowing")
    sees(page, "tandem recopy", "overview-failed")
    web.process.kill()
    sees(page, "Tandem does not answer", "outage")


def test_a_copy_shows_its_progress_behind_a_token(tandem, sqlite, visit):
    source, target = sqlite
    fill(source, "t", 20_000)
    web = Web(tandem)
    tandem.configure(source, target, apply=f'copy_rate = "10kB"\n{web.section}token = "open-sesame"')
    tandem.start("run")
    eventually(lambda: web.status_of("/livez"))
    page = visit(web)
    for token, then in (("wrong", "That token is wrong"), ("open-sesame", "are not whole yet")):
        page.get_by_label("The token").fill(token)
        page.keyboard.press("Enter")
        sees(page, then, f"token-{token}")
    expect(page.get_by_role("progressbar", name="copy")).to_be_visible()


def test_a_target_that_is_away_hides_no_other_queue(tandem, sqlite, new_database, wire, visit):
    source, target = sqlite
    link, url = through(wire, new_database("postgres"))
    far = f'[database.c]\nurl = "{url}"\n' + apply('tables = ["u"]', "far", "capture", "c")
    web = serve(tandem, source, target, 'on_error = "park"', far)
    link.leave_half_open()
    link.to = ("127.0.0.1", free_port())
    park(web, source, target)
    page = visit(web, "errors")
    confirm(page, "Overwrite the target")
    sees(page, "Applied 1 transaction")
    press(page, "Conflicts", "link")
    sees(page, "by hand")
    expect(page.locator("main .notice.bad")).to_contain_text("far: ")


def test_nothing_is_verified_while_a_transaction_is_parked_or_after_it_is_deleted(tandem, mariadb, visit):
    source, target = mariadb
    web = serve(tandem, source, target, 'on_error = "park"', VALIDATE)
    page = visit(web)
    answer_to(page, "Is it right?").to_have_text("Verified")
    tandem("pause", "watch")
    park(web, source, target)
    press(page, "Tables", "link")
    expect(page.locator(".badge")).to_have_text(["–unverified"] * 2)
    press(page, "Errors 1", "link")
    confirm(page, "Delete")
    sees(page, "The error queue is empty")
    press(page, "Overview", "link")
    answer_to(page, "Is it right?").to_have_text("Not verified yet")
    tandem("resume", "watch")
    answer_to(page, "Is it right?").to_have_text("1 row wrong")


def test_totals_are_true_rows_count_once_and_a_repair_leads_to_verified(tandem, sqlite, visit):
    source, target = sqlite
    fill(source, "big", 2500)
    web = serve(tandem, source, target, more=VALIDATE)
    target.sql("delete from big")
    page = visit(web)
    answer_to(page, "Is it right?").to_have_text("2,500 rows wrong")
    tandem("pause", "watch")
    press(page, "Tables", "link")
    press(page, "Compare apply now")
    expect(page.get_by_text("1,000 missing listed, of 2,500 wrong")).to_have_count(2)
    assert web.get("tables")["wrong"] == {"rows": 2500, "tables": 1}
    press(page, "Findings 2500", "link")
    press(page, "Next", "link")
    sees(page, "101 to 200 of")
    confirm(page, "Repair these 1,000 rows of the table")
    sees(page, "Repaired 1,000 rows")
    tandem("resume", "watch")
    press(page, "Overview", "link")
    answer_to(page, "Is it right?").to_have_text("1,500 rows wrong")
    while findings := web.get("findings")["findings"] or web.get("tables")["wrong"]["rows"]:
        if isinstance(findings, list):
            ask = {"stage": findings[0]["stage"], "table": "main.big"}
            web.request("POST", "/api/v1/findings/repair", json.dumps(ask))
    answer_to(page, "Is it right?").to_have_text("Verified")


def test_an_action_is_bound_to_the_row_on_screen_on_a_phone_over_https(tandem, sqlite, visit):
    source, target = sqlite
    source.sql("create table keyless (word text); insert into keyless values ('twin'), ('twin')")
    tandem("certs", "127.0.0.1")
    web = Web(tandem, tls=ssl.create_default_context(cafile=tandem.folder / "certs/ca.pem"))
    web.section += 'cert = "certs/127.0.0.1.pem"\nkey = "certs/127.0.0.1.key"\n'
    serve(tandem, source, target, more=VALIDATE, web=web)
    target.sql("update t set v = 'wrong'; delete from keyless where rowid = 1")
    page = visit(web, "findings")
    page.set_viewport_size({"width": 360, "height": 500})
    sees(page, "The source has 2 such rows, and the target 1")
    expect(page.get_by_text("Both sides agree")).to_have_count(0)
    held = []
    page.route("**/findings/show?*", lambda route: held.append(route))
    press(page, "main.t id = 3", "link")
    sees(page, "Loading…")
    expect(page.get_by_role("button", name="Repair this row")).to_have_count(0)
    page.unroute("**/findings/show?*")
    detail = page.get_by_role("region", name="Detail")
    expect(detail).to_be_focused()
    expect(detail.get_by_role("heading")).to_be_in_viewport()
    target.sql("update t set v = 'newer' where id = 3")
    sees(page, "newer")
    repair = page.get_by_role("button", name="Repair this row")
    for _ in range(2):
        if not repair.evaluate("button => button === document.activeElement"):
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("the row id = 3 of main.t")
    page.get_by_role("dialog").get_by_role("button", name="Repair this row").click()
    expect(page.get_by_role("link", name="main.t id = 3")).to_have_count(0)
    expect(detail).to_be_focused()
    assert target.rows("select id from t where v = 'wrong'") == [(1,), (2,)]


def test_an_overwrite_shows_all_that_it_will_lose(tandem, postgres, visit):
    source, target = postgres
    source.sql("create table people (id int primary key, email text unique)")
    web = serve(tandem, source, target, 'on_error = "park"')
    target.sql("insert into people values (7, 'taken'); update t set v = 'by hand' where id = 1")
    source.sql(
        "begin; update t set v = 'wanted' where id = 1; insert into people values (1, 'taken'); commit"
    )
    page = visit(web, "errors")
    press(page, "Overwrite the target")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("has 2 conflicts")
    expect(dialog.get_by_role("row", name="id ≠ 7 1")).to_be_visible()
    target.sql("update people set id = 8")
    dialog.get_by_role("button", name="Overwrite the target").click()
    sees(page, "the target has changed since its conflicts were shown")
    assert target.value("select id from people") == 8
    confirm(page, "Overwrite the target")
    sees(page, "The error queue is empty")
    assert_same(source, target)


def test_a_two_way_pair_marks_what_won(tandem, sqlite, visit):
    sites, web = dict(zip("ab", sqlite, strict=True)), Web(tandem)
    sites["a"].sql("create table stock (id int primary key, n int); insert into stock values (1, 10)")
    tandem.link(sites, "ab ba-", apply='conflict = [{ table = "*", resolve = "latest", additive = ["n"] }]')
    tandem("run", "--once")
    sites["a"].sql("update stock set n = n + 1")
    sites["b"].sql("update stock set n = n + 5")
    tandem.start("run", f"--web={web.address}")
    tandem("wait")
    page = visit(web.wait_until_ready(), "conflicts")
    expect(page.get_by_role("columnheader", name="Written ✓ won")).to_be_visible()
    expect(page.locator("tr.differs td.won")).to_have_text("16")


def test_schema_findings_and_a_cutovers_readiness_across_a_route(tandem, postgres, visit):
    source, target = postgres
    web, link = Web(tandem), address()
    source.sql("create table t (id int primary key, v text); create unique index one on t (v)")
    for name, text in {
        "north": f'[capture.c]\ndatabase = "a"\n[send.out]\ntrail = "c"\nto = "{link}"',
        "tandem": f'[receive.c]\nlisten = "{link}"\ndatabase = "a"\n'
        f'[apply.apply]\ntrail = "c"\ndatabase = "b"\n{VALIDATE}{web.section}',
    }.items():
        databases = f'[database.a]\nurl = "{source.url}"\n[database.b]\nurl = "{target.url}"\n'
        (tandem.folder / f"{name}.toml").write_text(f'state_dir = "{name}-state"\n{databases}{text}')
        tandem.start("run", "-c", f"{name}.toml")
    page = visit(web.wait_until_ready())
    answer_to(page, "Is it right?").to_have_text("Verified")
    tandem("cutover", "apply", "--prepare")
    answer_to(page, "Cutover of apply").to_have_text("Ready")
    target.sql("drop index one")
    answer_to(page, "Is it right?").to_have_text("1 schema difference")
    answer_to(page, "Cutover of apply").to_have_text("Not ready")
    press(page, "Schema 1", "link")
    sees(page, "index public.t.one", "schema")


def test_an_undecided_comparison_and_a_parked_row_say_why(tandem, sqlite, visit):
    source, target = sqlite
    web = serve(tandem, source, target, 'on_error = "park"')
    target.sql("update t set v = 'by hand' where id = 1")
    page = visit(web, "tables")
    press(page, "Compare apply now")
    press(page, "1 different", "link")
    park(web, source, target)
    confirm(page, "Repair this row")
    sees(page, "a change to it is parked")
    tandem("pause", "apply")
    source.sql("update u set v = 'on its way'")
    press(page, "Tables", "link")
    press(page, "Compare apply now")
    sees(page, "main.u: 3 rows undecided, because they have changes on their way")
