"""Links, Back, scrolling and print, in Chromium and in Firefox."""

import shutil
import subprocess
import time

import pytest

from judgetape import Study, write_report
from tests.support.firefox import Firefox, until
from tests.support.studies import SIMULATED, pairs, write_study

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
IN_VIEW = """((box) => Boolean(box) && box.height > 0 && box.top >= 0 && box.bottom <= innerHeight)
  (document.querySelector({!r})?.getBoundingClientRect())"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    rows = pairs(90, context="A line of the question.\n" * 19)
    for number, row in enumerate(rows):
        row["metadata"] = {"topic": "zoology" if number < 77 else "law"}
    rows[5] |= {"answer_a": "[user]\nHello there", "rationale": "Many lines.\n" * 200 + "NEEDLE"}
    variants = {"half": {"of": "evidence-lock", "omit": 0.5}}
    folder = tmp_path_factory.mktemp("browsers")
    study = Study.load(write_study(folder, SIMULATED, rows, variants=variants))
    study.record(progress=False)
    write_report(study, folder / "report.html", by=["topic"])
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    if request.param == "chromium":
        yield request.getfixturevalue("watched_tab")[0]
        return
    if FIREFOX is None:
        pytest.skip("Firefox is not on PATH")
    firefox = Firefox(FIREFOX, tmp_path_factory.mktemp("profile"))
    yield firefox
    firefox.close()


def load(browser, url):
    browser.goto("about:blank")
    browser.goto(url)
    until(lambda: browser.evaluate("document.getElementById('cases').ariaBusy") == "false")


def text(browser, selector):
    return browser.evaluate(f"document.querySelector({selector!r})?.textContent")


def stays_in_view(browser, selector):
    until(lambda: browser.evaluate(IN_VIEW.format(selector)))
    # A browser may put back a place that it remembers, a moment after the page has scrolled.
    time.sleep(0.3)
    return browser.evaluate(IN_VIEW.format(selector))


def test_a_link_opens_its_case_with_its_category(browser, page):
    load(browser, f"{page}#case=judge/pairs/q80")
    assert stays_in_view(browser, ".case[open] .share")
    assert text(browser, ".case[open] .name b") == "q80"
    assert "topic: law" in text(browser, ".case[open] .name")
    browser.click("nav a[href='#cost']")
    assert stays_in_view(browser, "#cost h2")


def test_back_brings_the_case_before_into_view(browser, page):
    load(browser, f"{page}#explorer")
    for place in (1, 2, 3):
        browser.click(f".case:nth-child({place}) > summary")
        until(lambda place=place: text(browser, f".case:nth-child({place}) .case-body"))
    for place in (2, 1):
        browser.go_back()
        assert stays_in_view(browser, f".case:nth-child({place})[open] .share")


def test_a_case_opens_at_the_verdict_that_the_variant_changed(browser, page):
    load(browser, f"{page}#filter=Changed%20by%20half")
    browser.click(".case > summary")
    assert stays_in_view(browser, ".case[open] .changed")
    assert text(browser, ".case[open] .changed").startswith("Changed: on the whole record")


@pytest.mark.parametrize(("query", "match"), [("needle", "NEEDLE"), ("%5Buser%5D", "[user]")])
def test_a_case_opens_at_the_match_of_the_search(browser, page, query, match):
    load(browser, f"{page}#search={query}")
    browser.click(".case > summary")
    assert stays_in_view(browser, ".case-body mark")
    assert text(browser, ".case-body mark") == match
    assert text(browser, ".turn") is None


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
@pytest.mark.parametrize(("address", "rows"), [("search=zoology", 77), ("explorer", 12)])
def test_a_narrowed_list_prints_whole_and_any_other_says_what_it_lacks(
    browser, page, tmp_path, address, rows
):
    load(browser, f"{page}#{address}")
    browser.pdf(path=tmp_path / "r.pdf")
    read = ["pdftotext", "-layout", tmp_path / "r.pdf", "-"]
    printed = subprocess.run(read, capture_output=True, text=True, check=True).stdout
    assert printed.count("pairs · judge") == rows
    assert ("12 of these 90 cases are printed" in printed) == (rows == 12)
