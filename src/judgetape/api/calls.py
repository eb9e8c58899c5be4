"""A study's recorded calls as a DataFrame, for reading what the judges saw and said."""

from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec.structs import astuple

from judgetape.cassettes.store import Cassette
from judgetape.report.calls import DescribedCall, describe
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import Playback

if TYPE_CHECKING:
    import pandas as pd

_COUNTS = ("input_tokens", "output_tokens", "reasoning_tokens")
_JUDGMENT = ("judge", "protocol", "dataset", "comparison_id", "order", "repeat")
_COLUMNS = (*_JUDGMENT, *DescribedCall.__struct_fields__)
_NOT_TEXT = {"repeat": "int64", "attempt": "int64", "simulated": "bool", "score": "float64"}
_NOT_TEXT |= dict.fromkeys(_COUNTS, "Int64")
_ROWS_A_PART = 2000


def calls_frame(study: StudyDefinition) -> "pd.DataFrame":
    import pandas as pd

    with Cassette(study.cassette) as cassette:
        traces = Playback(study, cassette).traces()
        rows = (
            (*trace.task.key, *astuple(describe(played, trace.task)))
            for trace in traces
            for played in trace.played
        )
        # pandas copies the texts, so only a few rows are held twice at a time.
        parts = [_frame(part) for part in iter(lambda: list(islice(rows, _ROWS_A_PART)), [])]
    return pd.concat(parts or [_frame([])], ignore_index=True)


def _frame(rows: list[tuple[Any, ...]]) -> "pd.DataFrame":
    import pandas as pd

    # Whatever this version of pandas holds text in, even where a part has none.
    kinds = dict.fromkeys(_COLUMNS, pd.Series([""]).dtype) | _NOT_TEXT
    return pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object).astype(kinds)
