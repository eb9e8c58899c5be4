"""A reply that would only be truncated again is not bought again."""

import pytest

from judgetape import RecordingIncomplete, Reply, Study
from tests.support.studies import write_study


@pytest.mark.parametrize(
    ("settings", "attempts"),
    [({"temperature": 0}, 1), ({"body": {"temperature": 0}}, 1), ({"temperature": 0.5}, 3)],
)
def test_a_truncated_reply_at_temperature_0_is_bought_once(provider, tmp_path, settings, attempts):
    provider.respond = lambda request: Reply("truncated", "Well", "m", 1, 5)
    path = write_study(tmp_path, provider.judge(**settings), protocols=["standard"])
    with pytest.raises(RecordingIncomplete, match="no valid verdict"):
        Study.load(path).record(allow_truncated=True)
    assert (len(provider.requests), Study.load(path).plan().calls) == (2 * 2 * attempts, 0)
