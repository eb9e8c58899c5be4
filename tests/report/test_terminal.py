import click
import pytest
from rich.cells import cell_len

from judgetape.analysis.analyze import analyze_judgments
from judgetape.core.judgment import LockAudit
from judgetape.report.content import Content
from judgetape.report.document import Report
from judgetape.report.tables.numbers import Number
from judgetape.report.terminal.blocks import results_text
from judgetape.report.terminal.layout import table
from tests.support.judgments import judged


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def shown(rows, **options):
    """The tables, with each run of white space as one space."""
    return " ".join(
        click.unstyle(results_text(Content(analyze_judgments(rows, **options)), True)).split()
    )


def test_layout():
    rows = [
        "group",
        ["one", "5", Number(-0.1, -0.125, 0.0, signed=True)],
        ["二つ", "1,500", Number(0.02, 0.01, 0.1, signed=True)],
    ]
    assert table("", ["", "n", "two\nlines"], rows).splitlines() == [
        "                                two",
        "            n                 lines",
        "-----------------------------------",
        "group",
        "  one       5  -10.0 [-12.5,   0.0]",
        "  二つ  1,500   +2.0 [ +1.0, +10.0]",
    ]


def test_a_narrow_terminal_cuts_no_name_and_no_number(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    text = table("", ["", "value"], [["n" * 30, "75.3 [73.2, 77.3]"]])
    assert text.count("n") == 30
    assert "75.3 [73.2, 77.3]" in text


def test_names_stay_text():
    text = shown(judged("AA", "[red]x\x1b[2J", judge="a\nb"), notes=["\x1b]0;title\x07"])
    assert all(part in text for part in ("[red]x\\x1b[2J", "a\\nb", "\\x1b]0;title\\x07"))


def test_every_table_fits_80_columns():
    extras = {"labels": (True,) * 6, "audit": LockAudit(True, 0.2, 12.0), "input_tokens": 1_234_567}
    outcomes = {
        "standard": "AA/AA ",
        "evidence-lock": "BB/AB ",
        "长" * 70: "AB/AB ",
        "x" * 99: "tt ",
    }
    rows = [
        row
        for protocol, usual in outcomes.items()
        for dataset in ("coval", "a very long name " * 6)
        for row in judged(
            usual * 600 + ("?A/AA rA/AA" if "/" in usual else "?A rA"),
            protocol,
            "j" * 90,
            dataset,
            simulated=True,
            **extras,
        )
    ]
    results = analyze_judgments(rows)
    text = click.unstyle(results_text(Content(results, margin=0.02), everything=True))
    assert max(map(cell_len, text.splitlines())) <= 80
    for words in (
        *("SIMULATED", "by data set", "Sampling noise", "1,234,567", "Lock audit"),
        *("model-labelled, exploratory", "reported in v1, later withdrawn"),
    ):
        assert words in text


def test_the_numbers_and_what_was_left_out():
    text = shown(
        judged("AA AA AB BB A? .A") + judged("BB " * 6, "other"),
        notes=["Mixed models."],
        invalid="exclude",
        intervals="bootstrap",
    )
    assert "j standard 4 62.5 25.0 other" in text
    assert "j standard 4 +25.0 62.5 other" in text
    assert "j, against standard other 4 2 -62.5 -25.0" in text
    assert "standard 1 of 11 2 of 6 41.7 75.0 of which missing 0 1 of which unreadable 1 1" in text
    assert "Below 30 comparisons there is none" in text
    assert "Note: Mixed models." in text
    assert "imulated" not in text


def test_no_value_is_not_shown_as_zero():
    assert "standard 0 - - " in shown(judged("??"))


def test_the_paper_needs_its_protocols():
    content = Content(analyze_judgments(judged("AA", "mine")), margin=0.02)
    assert "Nothing can be set beside the paper" in results_text(content)


def test_the_default_is_one_screen_with_the_findings_first():
    rows = [
        row
        for judge in range(12)
        for protocol, usual in {"standard": "AA ", "x": "AB ", "y": "BB "}.items()
        for row in judged(usual * 30 + "AB " * judge, protocol, f"judge{judge}")
    ]
    text = click.unstyle(results_text(Content(analyze_judgments(rows, pilot=(30, 100)))))
    assert len(text.splitlines()) <= 50
    assert text.index("Against standard, x lowers") < text.index("Agreement and order")
    assert "a pilot: the first 30 of 100" in text and "--all" in text
    assert "Position bias and ties" not in text


def test_print_shows_every_table_without_styles():
    text = str(analyze_judgments(judged("AA AB")))
    assert "Position bias and ties" in text and "\x1b" not in text


def test_a_number_stands_beside_its_own_n_and_the_audit_keeps_its_caveat():
    rows = judged("AA " * 12, audit=LockAudit(False, 0.0, 0.5))
    rows[0].audit = LockAudit(True, 0.0, 0.5)
    table = Report(analyze_judgments(rows)).tables["audit-agreement"]
    assert [entry.value for entry in table.lines[0].entries] == [1, 1, 11, 1]
    assert "proves nothing" in table.marks[-1]


def test_the_ranking_and_the_frontier():
    rows = judged("AA BB", judge="a", output_tokens=10) + judged(
        "AA AA", judge="b", output_tokens=90
    )
    rows += judged("AB BB", judge="c", output_tokens=50)
    tables = Report(analyze_judgments(rows)).tables
    ranked = [(row["judge"], row["difference"]) for row in tables["ranking"].records]
    assert ranked == [("b", 0.5), ("a", None), ("c", -0.25)]
    assert [row["on_frontier"] for row in tables["tokens"].records] == [True, True, False]


def test_two_judges_stand_side_by_side_in_each_category_with_their_paired_difference():
    rows = judged("AA AA AA BB", judge="a") + judged("BB AA AA AA", judge="b")
    for row in rows:
        row.metadata = {"topic": "law" if row.comparison_id[-1] in "01" else "maths"}
    tables = Report(analyze_judgments(rows, by=["topic"])).tables

    def lines(name):
        return [(line.group, line.label, line.entries[1].value) for line in tables[name].lines]

    assert lines("slices-topic") == [
        *[("law", "a", 1), ("law", "b", 0.5), ("maths", "a", 0.5), ("maths", "b", 1)]
    ]
    assert lines("slices-topic-contrasts") == [
        *[("law, against a", "b", -0.5), ("maths, against a", "b", 0.5)]
    ]


def test_a_variant_is_contrasted_with_its_base_alone_unless_more_is_asked_for():
    rows = [row for name in ("standard", "lock", "again") for row in judged("AA AB", name)]

    def references(**options):
        results = analyze_judgments(rows, bases={"again": "lock"}, **options)
        return {row.reference for row in results.contrast_rows if row.protocol == "again"}

    assert references() == {"lock"}
    assert references(reference="standard") == {"lock", "standard"}
    assert references(contrasts=[("again", "standard")]) == {"lock", "standard"}
