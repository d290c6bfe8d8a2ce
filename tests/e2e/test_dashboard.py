"""The dashboard in a real browser. Each view leaves a picture in the folder TANDEM_SCREENSHOTS, if set."""

import os
import shutil

import pytest
from databases import assert_same, eventually, free_port
from playwright.sync_api import expect, sync_playwright
from routes import apply, through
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
    context, faults = browser.new_context(viewport={"width": 1280, "height": 800}), []

    def open_page(web, view=""):
        page, origin = context.new_page(), f"http://{web.address}/"
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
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
    web = Web()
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
