"""A study's recorded calls as a DataFrame, for reading what the judges saw and said."""

from itertools import islice
from typing import TYPE_CHECKING, Any

from judgetape.cassettes.store import Cassette
from judgetape.core.verdict import to_canonical
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import Playback
from judgetape.study.tape import Played, Task
from judgetape.study.walk import is_simulated

if TYPE_CHECKING:
    import pandas as pd

_COUNTS = ("input_tokens", "output_tokens", "reasoning_tokens")
_COLUMNS = (
    *("judge", "protocol", "dataset", "comparison_id", "order", "repeat", "stage", "attempt"),
    *("answered_by", "model", "simulated", "system", "prompt", "reply", "outcome"),
    *("record", "explanation", "verdict_label", "shown_verdict", "canonical_verdict", "score"),
    *_COUNTS,
)
_NOT_TEXT = {"repeat": "int64", "attempt": "int64", "simulated": "bool", "score": "float64"}
_NOT_TEXT |= dict.fromkeys(_COUNTS, "Int64")
_ROWS_A_PART = 2000


def calls_frame(study: StudyDefinition) -> "pd.DataFrame":
    import pandas as pd

    with Cassette(study.cassette) as cassette:
        traces = Playback(study, cassette).traces()
        rows = (_row(trace.task, played) for trace in traces for played in trace.played)
        # pandas copies the texts, so only a few rows are held twice at a time.
        parts = [_frame(part) for part in iter(lambda: list(islice(rows, _ROWS_A_PART)), [])]
    return pd.concat(parts or [_frame([])], ignore_index=True)


def _frame(rows: list[tuple[Any, ...]]) -> "pd.DataFrame":
    import pandas as pd

    # Whatever this version of pandas holds text in, even where a part has none.
    kinds = dict.fromkeys(_COLUMNS, pd.Series([""]).dtype) | _NOT_TEXT
    return pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object).astype(kinds)


def _row(task: Task, played: Played) -> tuple[Any, ...]:
    call, reply, reading = played.call, played.reply, played.reading
    text = reading.text if reading.outcome == "ok" else None
    shown = reading.verdict
    return (
        *task.key,
        call.stage.name,
        call.attempt,
        played.judge,
        reply.model or task.study.roster[played.judge].model,
        is_simulated(played, task.study),
        call.system or None,
        call.prompt,
        reply.text or reply.refusal,
        reading.outcome,
        *((None, text) if call.stage.decides else (text, None)),
        reading.label if shown else None,
        shown and shown.value,
        shown and to_canonical(shown, task.order).value,
        reading.score,
        reply.input_tokens,
        reply.output_tokens,
        reply.reasoning_tokens,
    )
