"""Someone's own table in our terms: which columns do each job, and what its words mean.

`sample` reads comparisons through a map, and `analyze` reads verdicts through one.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from judgetape.core.errors import InputError, spelled
from judgetape.core.verdict import ORDERS
from judgetape.tabular.cells import plain_word
from judgetape.tabular.column_names import ColumnNames
from judgetape.tabular.rows import Row

Names = str | Sequence[str]

_MEANINGS = {"A": "A", "B": "B", "tie": "tie", "none": "", "AB": "AB", "BA": "BA"}


def _listed(names: Any) -> list[str]:
    values = names if isinstance(names, list | tuple) else [names]
    return ["" if name is None else str(name) for name in values]


class TableMap:
    """A table's layout, as far as the user gave it or its header shows it.

    Args:
        columns: The columns that the user named for each job. An empty name means none.
        words: The table's words for "A", "B", "tie", "none" and the orders "AB" and "BA".
        usual: For each job, the columns to look for if the user named none, likeliest first.
            A job that takes several columns has them in one text, with spaces between.
    """

    def __init__(
        self,
        columns: Mapping[str, Names],
        words: Mapping[str, Names],
        usual: Mapping[str, Sequence[str]],
    ) -> None:
        named = {job: list(filter(None, _listed(names))) for job, names in columns.items()}
        self._usual = {
            job: [option.split() for option in options]
            for job, options in usual.items()
            if job not in named
        }
        options = (option for options in self._usual.values() for option in options)
        self.header = [name for names in (*named.values(), *options) for name in names]
        """Every name by which the table's header may be known."""
        spell = ColumnNames(self.header).names
        self.named = {job: [spell([name], "")[0] for name in names] for job, names in named.items()}
        """The user's columns for each job, spelled as in a row's cells."""
        self.verdicts: dict[str, str] = {}
        """Our word for each of the table's plain words. It is empty for no verdict."""
        self.orders: dict[str, str] = {}
        for kind, labels in words.items():
            ours = _MEANINGS[spelled(kind, _MEANINGS, "label")]
            meanings = self.orders if ours in ORDERS else self.verdicts
            for label in _listed(labels):
                if meanings.setdefault(plain_word(label), ours) != ours:
                    raise InputError(f"The label {label!r} has two meanings. Give it only one.")

    def columns_among(self, columns: Collection[str]) -> dict[str, list[str]]:
        """The columns for each job: those that were named, or the usual ones that are there."""
        # A column can identify its row and still do another job.
        taken = [name for job, names in self.named.items() if job != "id" for name in names]
        free = set(columns).difference(taken)
        return self.named | {
            job: next(filter(free.issuperset, options), []) for job, options in self._usual.items()
        }


def joined_name(row: Row, columns: Iterable[str]) -> str:
    """A name that is spread over columns, such as 81/gpt/llama. Empty if all its parts are."""
    parts = [row.text(column).strip() for column in columns]
    return "/".join(parts) if any(parts) else ""
