import json

import pytest

from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.claims import expecting, status_of
from judgetape.analysis.table.files import write_judgments
from judgetape.core.errors import InputError
from judgetape.paper.claims import compare_with_paper
from tests.support.judgments import judged

STUDY = [
    *judged("AA " * 99 + "BB", dataset="CoVal"),
    *judged("AA " * 98 + "BB BB", "structured", dataset="CoVal"),
    *judged("AB " * 30 + "AA " * 70, "evidence-lock", dataset="CoVal"),
]


@pytest.mark.parametrize(
    ("low", "high", "below", "above", "close"),
    [
        (-0.06, -0.03, "holds", "fails", "fails"),
        (0.01, 0.05, "fails", "holds", "undecided"),
        (-0.02, 0.02, "undecided", "undecided", "holds"),
        (-0.015, -0.005, "holds", "fails", "holds"),
        (-0.05, 0.0, "undecided", "undecided", "undecided"),
        (0.0, 0.0, "undecided", "undecided", "undecided"),
        (-1.0, -1.0, "undecided", "undecided", "undecided"),
        (None, None, "undecided", "undecided", "undecided"),
    ],
)
def test_a_finding_needs_the_whole_interval(low, high, below, above, close):
    found = [status_of(expecting(claim), low, high) for claim in ("below", "above", "close")]
    assert found == [below, above, close]


def test_a_claim_that_makes_no_sense_is_refused():
    with pytest.raises(InputError, match="below, above, close"):
        expecting("under")
    with pytest.raises(InputError, match="fraction"):
        expecting("close", margin=2)


def test_claims_stand_beside_the_reported_differences():
    found = {
        (one.claim.protocol, one.claim.reference, one.claim.metric, one.claim.dataset): one
        for one in compare_with_paper(analyze_judgments(STUDY)).claims
    }
    flips = found["evidence-lock", "structured", "inconsistency", "all"]
    assert (flips.finding, flips.reported) == ("supported", {"Claude": 0.095, "GPT-5": 0.08})
    assert found["evidence-lock", "standard", "agreement", "coval"].reported["GPT-5"] == -0.072
    assert not any("pointwise-lock" in key for key in found)


@pytest.mark.parametrize(("margin", "finding"), [(2, "undecided"), (5, "supported")])
def test_the_margin_is_in_points(tmp_path, cli, margin, finding):
    write_judgments(tmp_path / "t.csv", STUDY)
    printed = cli("analyze", tmp_path / "t.csv", "--paper", "--margin", margin, "--json").stdout
    paper = json.loads(printed)["paper"]
    assert paper["status"] == "reported in v1, later withdrawn"
    assert paper["claims"][0]["finding"] == finding


def test_a_claim_says_why_it_is_undecided():
    def claims(lock):
        rows = judged("AA " * 40, dataset="coval", output_tokens=100)
        rows += judged(lock, "pointwise-lock", dataset="coval", output_tokens=500)
        found = compare_with_paper(analyze_judgments(rows)).claims
        return {(it.claim.metric, it.claim.dataset): (it.finding, it.reason) for it in found}

    small = claims("AA " * 38 + "BB BB")
    assert small["agreement", "all"] == small["agreement", "coval"] == ("undecided", "too small")
    assert small["output_tokens", "all"] == ("undecided", "too small")
    assert claims("BB ?? " * 20)["agreement", "all"] == ("undecided", "invalid")
