import shutil

import pytest

from judgetape import Study
from judgetape.api.reports import write_report
from tests.support.reports import MARKUP, recorded_study

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")

SPILLING = """() => [...document.querySelectorAll("main :not(svg, svg *, select, option, .plot)")]
  .filter((one) => one.clientWidth && one.scrollWidth > one.clientWidth + 1)
  .map((one) => one.outerHTML.slice(0, 120))"""


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    api = pytest.importorskip("playwright.sync_api")
    path = tmp_path_factory.mktemp("browser") / "report.html"
    study = Study.load(recorded_study(tmp_path_factory.getbasetemp()))
    report = write_report(study, path, paper=True)
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        complaints, requests = [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield page, report.results, complaints, requests


def test_filtering_and_opening_a_comparison_runs_no_markup_and_asks_for_nothing(opened):
    page, results, complaints, requests = opened
    rows = results.judgments.assign(right=lambda rows: rows.canonical_verdict == rows.gold)
    right = rows.pivot_table("right", ["dataset", "comparison_id"], "protocol", "all")
    lost = right[right["structured"] & ~right["evidence-lock"]].loc["two"].index

    assert page.locator(".case").count() == 12
    page.click("#more")
    assert page.locator(".case").count() == 24
    page.select_option("#filter", label="evidence-lock wrong, structured right")
    page.select_option("#dataset", "two")
    assert sorted(page.locator(".case .name b").all_inner_texts()) == sorted(lost) != []
    page.fill("#search", f"context-{lost[0][1:]}-MARK")
    page.click(".case summary")
    case = page.locator(".case-body")
    assert f"ANSWER-{lost[0][1:]}-x-mark{MARKUP}" in case.text_content()
    assert case.locator(".verdict").count() == 8
    assert case.locator(".about", has_text="saw record").count() == 2
    assert case.locator("script, img").count() == 0
    assert page.title() != "ran"
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


@pytest.mark.parametrize("width", [360, 800, 1280])
def test_nothing_spills_out_of_its_box(opened, width):
    page = opened[0]
    page.set_viewport_size({"width": width, "height": 800})
    page.locator("details").evaluate_all("found => found.forEach((one) => one.open = true)")
    page.wait_for_selector(".case-body")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(SPILLING) == []
