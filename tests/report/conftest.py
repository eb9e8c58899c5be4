import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def watched_tab():
    """One tab for a whole module, with what it has complained of and asked for."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        tab = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        complaints, requests = [], set()
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", lambda error: complaints.append(error))
        tab.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        yield tab, complaints, requests


@pytest.fixture
def visit(watched_tab):
    """Load a page at an address. The test fails if it complains, or asks for anything else."""
    tab, complaints, requests = watched_tab
    complaints.clear()
    requests.clear()
    opened = set()

    def visit(path, address=""):
        opened.add(path.as_uri())
        # Within one page, only a reload starts afresh.
        if tab.url.startswith(path.as_uri()):
            tab.evaluate("url => history.pushState(null, '', url)", path.as_uri() + address)
            tab.reload()
        else:
            tab.goto(path.as_uri() + address)
        tab.wait_for_selector("#cases[aria-busy=false]", state="attached")
        return tab

    yield visit
    tab.emulate_media(media="null", color_scheme="null")
    assert complaints == []
    assert {url for url in requests if not url.startswith("data:")} <= opened
