"""Real verdicts, held to the figures that their authors published."""

import json

import pytest


@pytest.mark.parametrize("invalid", ["wrong", "exclude"])
def test_all_72_cells(shared, cli, invalid):
    folder = shared / "data" / "llmbar"
    printed = cli("analyze", folder / "judgments.csv", "--json", "--invalid", invalid).stdout
    found = {
        (row["dataset"], row["judge"], row["protocol"], row["metric"]): (row["n"], row["value"])
        for row in json.loads(printed)["estimates"]
    }
    cells = json.loads((folder / "expected.json").read_bytes())["cells"]
    assert len(cells) == 72
    for cell in cells:
        published, derived = cell["published"], cell["derived"]
        if invalid == "wrong":
            n = published["n"]
            right = published["correct_ab"] + published["correct_ba"]
            changed = n - published["equal"]
        else:
            n = derived["complete_pairs"]
            right = derived["complete_correct_verdicts"]
            changed = derived["complete_inconsistent_pairs"]
        key = (cell["dataset"], cell["judge"], cell["protocol"])
        assert found[*key, "agreement"] == (n, right / (2 * n))
        assert found[*key, "inconsistency"] == (n, changed / n)
