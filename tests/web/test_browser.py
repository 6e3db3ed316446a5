"""An operator's work in a real browser. Any console error fails a test."""

import re
import shutil

import polars as pl
import pytest
from web.rig import MARKUP, PASSWORD, write_history

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
PATIENCE_MS = 120_000  # only ever spent on a failure, or on a very busy machine


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Log in at a dashboard's path. Ask for this fixture last, so that the page closes before its server does."""
    context, problems = browser.new_context(viewport={"width": 1024, "height": 768}, timezone_id="Asia/Kolkata"), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("console", lambda message: message.type == "error" and problems.append(message.text))
    context.on("weberror", lambda error: problems.append(str(error.error)))
    context.on(
        "dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else problems.append("a script ran")
    )

    def log_in(dashboard, name, path="/"):
        context.on("request", lambda sent: sent.url.startswith(dashboard.url) or problems.append(sent.url))
        page = context.new_page()
        page.goto(dashboard.url + path)
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(dashboard.url + path)
        return page

    log_in.problems = problems
    yield log_in
    found = list(problems)
    context.close()
    assert not found


def go(page, name):
    with page.expect_navigation():
        page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()


def test_an_operators_shift(heated, visit):
    page = visit(heated, "operator")
    value = page.locator(".tile .value").first
    expect(value).not_to_have_text(value.inner_text())
    expect(page.locator(".chart .legend")).to_contain_text("t8")

    go(page, "Control")
    page.get_by_label("Set point (°C)").fill("72.5")
    page.get_by_role("button", name="Set", exact=True).click()
    expect(page.locator("#zone-u8")).to_contain_text("72.5")
    page.get_by_label("Go to").fill("75")
    page.get_by_label("Hold").fill("30")
    page.get_by_role("button", name="Add a step").click()
    page.get_by_label("Go to").last.fill("55")
    page.get_by_role("button", name="Run profile").click()
    expect(page.locator("#zone-u8")).to_contain_text(re.compile(r"75\.0\s+then 55\.0"))

    go(page, "What-if")
    page.get_by_label("Set point").fill("90")
    page.get_by_role("button", name="Run what-if").click()
    expect(page.locator("#answer tbody tr").first).to_contain_text(re.compile(r"(89|90)\.\d °C"))
    expect(page.locator(".chart")).to_contain_text("what-if")

    go(page, "Trends")
    expect(page.locator(".chart .legend")).to_contain_text("t1 estimate")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    table = pl.read_csv(download.value.path(), infer_schema_length=None)
    assert table.height > 5 and table["t1_setpoint (°C)"].max() == 75

    go(page, "Control")
    page.get_by_role("button", name="dead:t3").click()
    expect(page.get_by_role("button", name="dead:t3")).to_have_attribute("aria-pressed", "true")
    go(page, "Alarms")
    alarm = page.locator(".alarm", has=page.locator(".tag", has_text="sensor"), has_text="t3").first
    expect(alarm).to_contain_text(re.compile(r"0\.0\s°C"))
    alarm.get_by_role("button", name="Acknowledge").click()
    expect(alarm).to_contain_text("Acknowledged by operator")

    with page.expect_navigation():
        alarm.get_by_role("link").click()
    page.get_by_label("Comment").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#notes")).to_contain_text(MARKUP)
    page.get_by_label("Reason to shelve it").fill("A new probe is on order")
    page.get_by_role("button", name="Shelve").click()
    expect(page.locator("#card")).to_contain_text("Shelved until")

    page.get_by_role("button", name="Stop heating").click()
    expect(page.locator("#toast")).to_contain_text("Heat")


def test_a_plot_zooms_to_the_rows_and_names_stay_text(dashboard, visit):
    page = visit(dashboard, "viewer", "/trends")
    page.get_by_role("button", name="Year").click()
    page.get_by_label(MARKUP, exact=True).check()
    expect(page.locator(".chart .legend")).to_contain_text(MARKUP)
    expect(page.get_by_label("From")).to_have_value(re.compile("^2022-11-15"))
    page.get_by_label("From").fill("2023-11-15T04:03:50")  # around the spike, in the browser's zone
    page.get_by_label("To", exact=True).fill("2023-11-15T04:03:58")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#following")).to_contain_text("fixed span")
    assert page.evaluate("document.querySelector('.chart').data[0].y") == [40] * 4 + [85] + [40] * 4


def test_a_page_shows_that_it_has_lost_the_server_or_its_login(serve, tmp_path, visit):
    dashboard = serve(write_history(tmp_path / "oven"))
    page = visit(dashboard, "viewer", "/account")
    page.get_by_label("What it is for").fill("half typed")
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.get_by_label("What it is for")).to_have_value("half typed")
    dashboard.site.accounts.set_role("viewer", None, by="test")
    page.wait_for_url("**/login?*")
    visit.problems[:] = [problem for problem in visit.problems if "ERR_INTERNET_DISCONNECTED" not in problem]
