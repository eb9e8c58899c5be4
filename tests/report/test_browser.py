"""The explorer in a real browser: addresses, history, search, reading, print and the keyboard."""

import shutil
import subprocess
from urllib.parse import quote

import pytest

from judgetape import Study, write_report
from judgetape.report.page import html
from tests.support.reports import MARKUP, recorded_study
from tests.support.studies import SIMULATED, pairs, write_study

expect = pytest.importorskip("playwright.sync_api").expect

ODD_ID = 'a/b &case=c+d%2F#"<img src=x>é'
LOST = "evidence-lock wrong, structured right"
SPILLING = """() => [...document.querySelectorAll("main :not(svg, svg *, select, option, .plot)")]
  .filter((one) => one.clientWidth && one.scrollWidth > one.clientWidth + 1)
  .map((one) => one.outerHTML.slice(0, 120))"""
TEXTS = {
    ODD_ID: {"answer_a": "I don’t  know the\nStraße of Ce\u0301line. Say “so”."},
    "long": {"context": "word " * 4000 + "NEEDLE"},
    "code": {"answer_a": "So:\n```py\nx = 1\n```\nDone.", "answer_b": "def f(x):\n    return x"},
    "chat": {"context": [{"role": r, "content": c} for r, c in [("user", "שלום!"), ("bot", "Hi")]]},
    "codes": {"answer_a": "a\x1b[31mb\u202ec\x00", "gold": None, "metadata": {"topic": "zebras"}},
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "report.html"
    write_report(Study.load(recorded_study(tmp_path_factory.getbasetemp())), path, paper=True)
    return path


@pytest.fixture(scope="module")
def odd_study(tmp_path_factory):
    rows = [
        row | {"id": name, "dataset": "x/y"} | own
        for row, (name, own) in zip(pairs(len(TEXTS)), TEXTS.items(), strict=True)
    ]
    variants = {
        "light": {"of": "evidence-lock", "drop": ["importance"]},
        "none": {"of": "evidence-lock", "omit": 1.0},
    }
    folder = tmp_path_factory.mktemp("odd")
    settings = {"protocols": ["evidence-lock"], "repeats": 3, "variants": variants}
    study = Study.load(write_study(folder, {"my judge": SIMULATED}, rows, **settings))
    study.record(progress=False)
    return study


@pytest.fixture(scope="module")
def odd(odd_study):
    write_report(odd_study, path := odd_study.path.with_name("report.html"))
    return path


def address(name):
    return f"#case=my%20judge/x%2Fy/{quote(name, safe='')}"


def listed(tab):
    return tab.locator(".case .name b")


def test_a_case_has_a_link_that_survives_a_reload_and_opens_elsewhere(visit, odd):
    tab = visit(odd)
    tab.locator(".case summary", has_text=ODD_ID).click()
    assert tab.url == odd.as_uri() + address(ODD_ID)
    tab.reload()
    expect(tab.locator(".case[open] .name b")).to_have_text(ODD_ID)
    expect(tab.locator(".case[open] summary")).to_be_in_viewport()
    tab.get_by_text("Copy link").click()
    expect(tab.get_by_text("Copied.")).to_be_visible()
    assert tab.evaluate("navigator.clipboard.readText()") == odd.as_uri() + address(ODD_ID)


def test_a_case_far_down_the_list_opens_and_runs_no_markup(visit, plain):
    tab = visit(plain)
    tab.locator("#more").evaluate("more => { while (!more.hidden) more.click() }")
    assert listed(tab).count() == 60
    name = listed(tab).last.inner_text()
    dataset = tab.locator(".case .name small bdi:first-child").last.inner_text()
    case = visit(plain, f"#case=sim/{dataset}/{name}").locator(".case[open]")
    assert f"ANSWER-{name[1:]}-x-mark{MARKUP}".replace("\x1b", r"\x1b") in case.text_content()
    assert case.locator(".verdict").count() == 8
    assert case.locator(".about", has_text="saw record").count() == 2
    assert case.locator("script, img").count() == 0
    assert tab.title() != "ran"


def test_back_and_forward_keep_the_controls_and_the_list_in_step(visit, plain):
    tab = visit(plain)
    tab.select_option("#filter", label=LOST)
    tab.select_option("#dataset", "two")
    names, count = listed(tab).all_inner_texts(), tab.inner_text("#count")
    assert count == f"{len(names)} cases, of 60 in all."
    tab.locator("#search").press_sequentially(f"two/{names[0]}")
    tab.locator(".case summary").first.click()
    tab.click("nav a[href='#cost']")
    tab.goto("about:blank")
    tab.go_back()
    expect(tab.locator("#search")).to_have_value(f"two/{names[0]}")
    expect(tab.locator(".case[open] .name b")).to_have_text(names[0])
    for _ in ("the section", "the case", "the search"):
        tab.go_back()
    expect(tab.locator("#search")).to_have_value("")
    expect(listed(tab)).to_have_text(names)
    tab.go_back()
    expect(tab.locator("#dataset")).to_have_value("")
    expect(tab.locator("#filter")).to_have_value(LOST)
    tab.go_forward()
    expect(tab.locator("#count")).to_have_text(count)


@pytest.mark.parametrize("part", ["case=__proto__/%E0%A4%A/", "filter=", "judge=", "search=(["])
def test_markup_in_the_address_stays_text(visit, plain, part):
    tab = visit(plain, f"#{quote(MARKUP)}&{part}{quote(MARKUP, safe='')}")
    is_search = part.startswith("search")
    said = tab.input_value("#search") if is_search else tab.inner_text("#unknown")
    assert '<img src="x.png">' in said
    assert listed(tab).count() == (0 if is_search else 12)
    assert tab.locator("main img, main script").count() == 0
    assert tab.title() != "ran"


def test_a_search_ignores_case_quotes_and_spacing_and_marks_each_match(visit, odd):
    tab = visit(odd)
    for query, name, marked in [
        ("DON'T know   the strasse", ODD_ID, "don’t  know the\nStraße"),
        ('céline. say "so"', ODD_ID, "Ce\u0301line. Say “so”"),
        ("x/y/cha", "chat", "cha"),
        ("zebra", "codes", "zebra"),
        ("needle", "long", "NEEDLE"),
    ]:
        tab.fill("#search", query)
        expect(listed(tab)).to_have_text([name])
        assert tab.locator(".case summary mark").first.text_content() == marked
    tab.click(".case summary")
    expect(tab.locator(".source-text mark")).to_have_text("NEEDLE")
    assert tab.locator(".source-text .folded").count() == 0


def test_a_search_finds_records_and_explanations_but_not_the_names_of_fields(visit, odd):
    tab = visit(odd, address("code"))
    calls = tab.locator(".judgment").first.locator(".call")
    for words in [call.locator(".text").first.inner_text() for call in calls.all()]:
        tab.fill("#search", words)
        expect(tab.locator(".case", has_text="code").locator("mark").first).to_have_text(words)
    tab.fill("#search", "explanation")
    expect(tab.locator("#count")).to_have_text("0 cases, of 5 in all.")


def test_each_kind_of_text_is_set_as_what_it_is(visit, odd):
    tab = visit(odd)

    def sources(name):
        tab.goto(odd.as_uri() + address(name))
        expect(tab.locator(".case[open]:has(.sources) .name b")).to_have_text(name)
        return tab.locator(".case[open] .sources")

    long = sources("long")
    assert long.bounding_box()["height"] < 600
    long.get_by_text("Show all 20,006 characters").click()
    assert long.bounding_box()["height"] > 1500
    code = sources("code").locator("pre")
    assert code.all_text_contents() == ["```py\nx = 1\n```\n", "def f(x):\n    return x"]
    assert "monospace" in code.last.evaluate("one => getComputedStyle(one).fontFamily")
    chat = sources("chat")
    assert chat.locator(".role").all_inner_texts() == ["user", "bot"]
    directions = "all => all.map((one) => getComputedStyle(one).direction)"
    assert chat.locator(".turn .text").evaluate_all(directions) == ["rtl", "ltr"]
    codes = sources("codes")
    assert codes.locator(".answer .text").first.text_content() == r"a\x1b[31mb\u202ec\x00"
    head = tab.locator(".case[open] summary")
    assert "no gold label" in head.inner_text() and "repeat 3" in head.inner_text()
    assert head.locator(".right, .wrong").count() == 0


def test_a_variant_shows_what_was_taken_beside_the_verdict_that_changed(visit, odd, odd_study):
    tab = visit(odd, address("code"))
    light = tab.locator("h4:has-text('without importance') + .pair .judgment").first
    struck = light.locator("dd:has(> del)")
    names = struck.evaluate_all("all => all.map((one) => one.previousSibling.textContent)")
    assert set(names) == {"importance"}
    rows = [row for row in odd_study.replay().rows if row.comparison_id == "code"]
    assert tab.locator(".changed").count() == sum(bool(row.changed) for row in rows) > 0


def test_texts_that_do_not_fit_are_named_and_their_verdicts_stay(
    visit, tmp_path, monkeypatch, plain
):
    study = Study.load(recorded_study(plain.parent.parent))
    limit = plain.stat().st_size - 90_000
    monkeypatch.setattr(html, "MOST_BYTES", limit)
    left_out = write_report(study, path := tmp_path / "r.html", paper=True).page.left_out
    assert 0.97 * limit < path.stat().st_size <= limit
    tab = visit(path)
    expect(tab.locator("#count")).to_have_text("60 cases.")
    assert f"the texts of {left_out} of the 60 comparisons" in tab.inner_text("#left-out")
    assert "texts left out" not in tab.locator(".case").first.inner_text()
    tab.select_option("#filter", "Texts left out")
    expect(tab.locator("#count")).to_have_text(f"{left_out} cases, of 60 in all.")
    tab.locator(".case summary").first.click()
    expect(tab.locator(".verdict")).to_have_count(8)
    assert write_report(study, path, paper=True, text="all").html == plain.read_text("utf-8")


def test_the_keyboard_reaches_opens_and_closes_a_case(visit, plain):
    tab = visit(plain)
    second = listed(tab).nth(1).inner_text()
    for key in ("j", "j", "j", "k", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator(".case[open] .name b")).to_have_text(second)
    assert tab.url.endswith(f"/{second}")
    tab.keyboard.press("Escape")
    assert tab.locator(".case[open]").count() == 0 and "case=" not in tab.url
    tab.keyboard.type("/jk")
    assert tab.input_value("#search") == "jk"


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
def test_an_open_case_prints_whole_and_no_title_ends_a_sheet(visit, odd, tmp_path):
    tab = visit(odd, address("long"))
    titles = set(tab.locator("h2, caption, .more > summary").all_text_contents())
    tab.pdf(path=tmp_path / "r.pdf")
    read = ["pdftotext", "-layout", tmp_path / "r.pdf", "-"]
    text = subprocess.run(read, capture_output=True, text=True, check=True).stdout
    assert "NEEDLE" in text and "Copy link" not in text and ODD_ID not in text
    sheets = [sheet.strip().splitlines() for sheet in text.split("\f") if sheet.strip()]
    assert len(sheets) > 3 and all("SIMULATED" in sheet[0] for sheet in sheets)
    assert not titles & {line.strip() for sheet in sheets for line in sheet[-2:]}


def test_dark_mode_is_dark_on_a_screen_and_light_on_paper(visit, plain):
    tab = visit(plain)

    def ground(**media):
        tab.emulate_media(color_scheme="dark", **media)
        colour = tab.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0])

    assert ground() < 40 and ground(media="print") == 255


def test_a_notebook_s_frame_has_a_working_explorer(visit, odd, odd_study, tmp_path):
    tab = visit(odd)
    tab.goto("about:blank")
    tab.set_content(write_report(odd_study, tmp_path / "r.html")._repr_html_())
    frame = tab.frame_locator("iframe")
    frame.locator("#search").fill("needle")
    expect(frame.locator(".case")).to_have_count(1)
    frame.locator(".case summary").click()
    expect(frame.locator(".source-text mark")).to_have_text("NEEDLE")


def test_nothing_spills_out_of_its_box(visit, plain):
    tab = visit(plain)
    tab.locator(".case summary").first.click()
    tab.locator(".more").evaluate_all("found => found.forEach((one) => one.open = true)")
    tab.wait_for_selector(".case-body")
    for width in (360, 800, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate(SPILLING) == []


def test_on_a_phone_each_n_is_beside_its_number_and_each_link_can_be_tapped(visit, plain):
    tab = visit(plain)
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.locator(".more").evaluate_all("found => found.forEach((one) => one.open = true)")
    tops = "all => all.map((n) => [n, n.nextSibling].map((it) => it.getBoundingClientRect().top))"
    pairs_of_tops = tab.locator("td[data-name=n]").evaluate_all(tops)
    assert pairs_of_tops and all(n == number for n, number in pairs_of_tops)
    heights = "all => all.map((one) => one.getBoundingClientRect().height)"
    assert min(tab.locator("a, summary, select, input, #more").evaluate_all(heights)) >= 44
    tab.set_viewport_size({"width": 1280, "height": 800})
