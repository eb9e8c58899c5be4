"""Win rates and default contrasts of a study, and what its baseline holds of them."""

import json

from judgetape import Study
from tests.support.studies import MINE, SIMULATED, pairs, write_study

MODELS = {"model_a": "v1", "model_b": "v2"}


def test_the_corrected_rate_holds_the_truth_where_the_judge_is_biased(cli, provider, tmp_path):
    """v2 truly wins 45%. The judge sees those wins, and gives it half of its losses too."""

    def respond(request):
        number = int(request.prompt.split("CONTEXT-")[1].split("-")[0])
        picks_v2 = number % 20 < 9 or number // 20 % 2
        v2_leads = request.prompt.index("-y-mark") < request.prompt.index("-x-mark")
        return json.dumps({"explanation": "", "verdict": "A" if picks_v2 == v2_leads else "B"})

    provider.respond = respond
    rows = pairs(120, metadata=MODELS)
    for number, row in enumerate(rows):
        row["gold"] = None if number % 3 else "B" if number % 20 < 9 else "A"
    path = write_study(tmp_path, provider.judge(), rows, protocols=["standard"])
    assert "no corrected win rate" in " ".join(cli("record", path, "--yes").stdout.split())
    cli("check", path, "--update")

    claims = {"better": {"metric": "win_rate", "model": "v2", "above": 0.5}}
    write_study(tmp_path, provider.judge(), rows, protocols=["standard"], claims=claims)
    for is_random, found in ((False, ("judge", "holds")), (True, ("corrected", "undecided"))):
        (claim,) = Study.load(path).replay(random_labels=is_random).claim_rows
        assert (claim.method, claim.status) == found

    write_study(tmp_path, provider.judge(), rows, protocols=["standard"], random_labels=True)
    assert "win_rate (corrected) of 'v1' against 'v2'" in cli("check", path, exit_code=1).stderr
    results = Study.load(path).replay()
    judged, best = (
        results.win_rate("judge", "standard", "v2", method=it) for it in ("judge", None)
    )
    assert judged.value == 0.725 and judged.low > 0.6
    assert best.low < 0.45 < best.high < judged.value


def test_check_fails_if_the_models_trade_places(cli, tmp_path):
    path = write_study(tmp_path, SIMULATED, pairs(3, metadata=MODELS), protocols=["standard"])
    cli("record", path)
    cli("check", path, "--update")
    traded = pairs(3, metadata={"model_a": "v2", "model_b": "v1"})
    write_study(tmp_path, SIMULATED, traded, protocols=["standard"])
    assert "win_rate (labels)" in cli("check", path, exit_code=1).stderr


def test_two_prompts_of_ones_own_are_contrasted_with_the_first(cli, tmp_path):
    for name in ("old", "new"):
        (tmp_path / f"{name}.toml").write_text(MINE.replace("Compare", name))
    path = write_study(tmp_path, SIMULATED, 4, protocols=["old.toml", "new.toml"])
    assert "--reference" not in cli("record", path).stdout
    contrasts = Study.load(path).replay().contrast_rows
    assert {(row.protocol, row.reference) for row in contrasts} == {("new", "old")}


def test_a_simulated_judges_three_rates_stand_together(cli, tmp_path):
    rows = pairs(10, metadata=MODELS)
    path = write_study(tmp_path, SIMULATED, rows, protocols=["standard"], random_labels=True)
    cli("record", path)
    assert cli("replay", path, "--all").stdout.count(": standard, v2 against v1") == 1
