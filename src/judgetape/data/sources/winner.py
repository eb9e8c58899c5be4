"""Which answer of a row won: by a label, by a majority of labels, or by columns of 0 and 1."""

import re
from collections import Counter
from collections.abc import Sequence

from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.sources.source import NO_MAJORITY, Dropped
from judgetape.tabular.labels import label_meanings, plain_label
from judgetape.tabular.rows import Row

_FLAGS = {
    **dict.fromkeys(("1", "true", "yes", "x"), True),
    **dict.fromkeys(("0", "false", "no", ""), False),
}
_TIE_COLUMN = re.compile(r"(?:^|_)(?:tie[ds]?|draw|equal)(?:$|_)")
_FLAGS_REMEDY = "If each outcome has a column of 0 and 1, use --winner-columns FIRST,SECOND,TIE."


def _flag(row: Row, column: str) -> bool | None:
    is_single = not isinstance(row.cells[column], dict | list)
    return _FLAGS.get(plain_label(row.text(column))) if is_single else None


def flagged_winner(row: Row, columns: Sequence[str]) -> Choice | None:
    """`columns` mark a win for A, a win for B, and then any kinds of tie."""
    flags = [_flag(row, column) for column in columns]
    if None in flags or flags.count(True) > 1:
        said = ", ".join(f"{column} is {shortened(row.text(column))!r}" for column in columns)
        raise row.error(f"{said}. Each must be 0 or 1, and only one may be 1.")
    if True in flags:
        return list(Choice)[min(flags.index(True), 2)]
    # With no column for ties, two zeros are the only way to write one.
    is_tie = len(columns) == 2 and all(row.text(column).strip() for column in columns)
    return Choice.TIE if is_tie else None


class Labels:
    def __init__(self, a_wins: Sequence[str], b_wins: Sequence[str], tie: Sequence[str]) -> None:
        self._meanings = label_meanings(a_wins, b_wins, tie)
        self._known = (
            f"Known: {'/'.join(a_wins)} (A wins), {'/'.join(b_wins)} (B wins), "
            f"{'/'.join(tie)} (tie)."
        )

    def majority(self, row: Row, columns: Sequence[str]) -> Choice | Dropped | None:
        """Of the columns that are filled in. None if there is none."""
        votes = Counter(filter(None, (self._vote(row, column) for column in columns)))
        if not votes:
            return None
        [(choice, count)] = votes.most_common(1)
        return choice if count * 2 > votes.total() else Dropped(NO_MAJORITY)

    def _vote(self, row: Row, column: str) -> Choice | None:
        label = plain_label(row.text(column))
        if label and (flag := _FLAGS.get(label)) is not None:
            ties = [name for name in row.cells if _TIE_COLUMN.search(name.lower())]
            if column in ties:
                raise row.error(f"{column} marks ties, and is no rater's vote. {_FLAGS_REMEDY}")
            # "The first did not win" is no win for the second where another column says tie.
            if not flag and any(_flag(row, name) for name in ties):
                return Choice.TIE
        if label in self._meanings or not label:
            return self._meanings.get(label)
        raise row.error(
            f"unknown label {shortened(row.text(column))!r} in {column}.\n{self._known}\n"
            "Correct it, or name it with --a-wins, --b-wins or --tie of `sample table`."
            + (f"\n{_FLAGS_REMEDY}" if label in _FLAGS else "")
        )
