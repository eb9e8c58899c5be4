"""Under each option of `report`, every number on the page is one that the commands' JSON has."""

import json
import re
import shlex
from zlib import crc32

import pytest

from tests.support.provider import Provider, by_prompt
from tests.support.reports import Page, text_of
from tests.support.studies import pairs, write_study

FIGURE = r"[-+]?\d[\d,]*(?:\.\d+)?"
WITH_INTERVAL = re.compile(rf"({FIGURE})(?:%| points)? \[({FIGURE}), ({FIGURE})\]")
OF_DIAGNOSE = ("--reference ", "--invalid", "--intervals", "--limit")


@pytest.fixture(scope="module")
def study(cli, tmp_path_factory):
    """Two judges with some unreadable replies, on data that names its models."""
    rows = [row for name in ("one", "two") for row in pairs(20, dataset=name)]
    for number, row in enumerate(rows):
        row["context"] += f" of {row['dataset']}"
        row["answer_" + "ab"[number % 3 == 0]] += " and more"
        row["metadata"] = {"topic": "xy"[number % 2], "model_a": "old", "model_b": "new"}

    def respond(request):
        return "?" if crc32(json.dumps(request.body).encode()) % 15 == 0 else by_prompt(request)

    with Provider(respond) as provider:
        path = write_study(
            tmp_path_factory.mktemp("numbers"),
            {name: provider.judge(model=name) for name in "ab"},
            rows,
            protocols=["standard", "structured", "evidence-lock"],
            variants={"again": {"of": "evidence-lock"}},
            claims={"fair": {"above": 0.1}},
            attempts=1,
        )
        cli("record", path, "--yes", "--allow-invalid")
    return path


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from objects_in(inner)


def is_written_as(shown, figure):
    """Whether `shown` is `figure` rounded, either as it is or in percent."""
    rounding = 0.5001 / 10 ** len(shown.partition(".")[2])
    number = float(shown.replace(",", ""))
    return any(abs(number - scale * figure) <= rounding for scale in (1, 100))


def unknown_numbers(element, document, may_turn=False):
    """With `may_turn`, a verb may stand for the sign, as in "gains 3.0" for a loss of -3.0."""
    found = list(objects_in(document))
    spans = {(it["value"], it["low"], it["high"]) for it in found if it.get("low") is not None}
    spans |= {(-value, -high, -low) for value, low, high in spans if may_turn}
    figures = {it for row in found for it in row.values() if isinstance(it, int | float)}
    cells = [text_of(cell) for cell in element.iter("td") if cell.get("class") != "plot"]
    shown = WITH_INTERVAL.findall(" ".join(" ".join(element.itertext()).split()))
    assert shown
    return [
        *(one for one in shown if not any(all(map(is_written_as, one, span)) for span in spans)),
        *(
            cell
            for cell in set(cells)
            if re.fullmatch(FIGURE, cell) and not any(is_written_as(cell, it) for it in figures)
        ),
    ]


@pytest.mark.parametrize(
    "option",
    [
        *("", "--invalid exclude", "--intervals bootstrap", "--reference standard", "--limit 31"),
        *("--reference-judge b", "--by topic", "--panel jury=a,b", "--random-labels"),
        *("--paper --margin 5", "--no-text", "--all-text"),
    ],
)
def test_every_number_on_the_page_is_in_the_json(cli, study, tmp_path, option):
    cli("report", study, "-o", tmp_path / "r.html", *shlex.split(option))
    page = Page(tmp_path / "r.html")
    of_replay = [] if option.endswith("-text") else shlex.split(option)
    of_diagnose = shlex.split(option) if option.startswith(OF_DIAGNOSE) else []
    of_diagnose += ["--intervals", "bootstrap"] * option.startswith("--paper")
    replayed = json.loads(cli("replay", study, "--json", *of_replay).stdout)
    diagnosed = json.loads(cli("diagnose", study, "--json", *of_diagnose).stdout)
    assert page.json("results") == replayed or option == "--no-text"
    assert page.json("diagnosis-results")["locks"] == diagnosed["locks"]

    main, diagnosis = page.root.find(".//main"), page.by_id("diagnosis")
    assert unknown_numbers(diagnosis, diagnosed, may_turn=True) == []
    main.remove(diagnosis)
    assert unknown_numbers(main, replayed) == []

    # It is one analysis: a lock's loss is its contrast, turned round.
    for lock in diagnosed["locks"]:
        name = (lock["judge"], lock["lock"], lock["reference"], "all", "agreement")
        (row,) = (row for row in replayed["contrasts"] if tuple(row.values())[:5] == name)
        loss = lock["loss"]["agreement"]
        turned = pytest.approx([-row["value"], -row["high"], -row["low"], row["n"]])
        assert [loss["value"], loss["low"], loss["high"], loss["n"]] == turned


def test_the_numbers_of_another_analysis_would_be_caught(cli, study, tmp_path):
    cli("report", study, "-o", tmp_path / "r.html", "--invalid", "exclude")
    page = Page(tmp_path / "r.html")
    for section, command in (("diagnosis", "diagnose"), ("agreement", "replay")):
        assert unknown_numbers(
            page.by_id(section), json.loads(cli(command, study, "--json").stdout)
        )
