"""Which replies are played where a request has several."""

import json
import shutil

from judgetape import Study
from judgetape.core.judgment import RATIONALE_LABELS
from tests.support.provider import at_random, by_prompt
from tests.support.studies import cassette_files, recorded, write_study


def test_a_decision_names_every_stage_behind_it_and_is_played_on_them(provider, tmp_path):
    provider.respond = at_random
    killed, whole = (
        write_study(tmp_path / name, provider.judge(), 1, protocols=["revisable-lock"])
        for name in ("killed", "whole")
    )
    Study.load(killed).record()
    expected = Study.load(whole).record().to_json()
    lines = recorded(whole)
    for decision in (line for line in lines if line["stage"] == "decide"):
        earlier = [it for it in lines if it["order"] == decision["order"] and it is not decision]
        assert len(earlier) == 2
        assert decision["fed"] == {line["stage"]: line["id"] for line in earlier}

    # The other machine's first records are the earlier ones, and nobody decided on them.
    (file,) = cassette_files(killed)
    file.write_text("".join(f"{json.dumps(it)}\n" for it in recorded(killed) if not it["fed"]))
    shutil.copy(file, whole.parent / "cassette")
    assert Study.load(whole).replay().to_json() == expected


def test_only_a_right_verdict_is_right_for_the_wrong_reason(provider, tmp_path):
    def respond(request):
        if "verdict" in request.schema["properties"]:
            return json.dumps({"explanation": "It is first.", "verdict": "A"})
        return json.dumps(json.loads(by_prompt(request)) | dict.fromkeys(RATIONALE_LABELS, True))

    provider.respond = respond
    path = write_study(tmp_path, provider.judge(), 1, protocols=["standard"], labeller="judge")
    table = Study.load(path).record().judgments
    assert dict(zip(table.order, table.right_for_wrong_reason, strict=True)) == {
        "AB": True,
        "BA": False,
    }
