"""Someone's own table in our terms: which columns do each job, and what its words mean.

`sample` reads comparisons through a map, and `analyze` reads verdicts through one. Columns with no
job are kept as metadata, unless they tell who rated a row.
"""

import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from judgetape.core.comparison import RESERVED_METADATA, group_name
from judgetape.core.errors import InputError, spelled
from judgetape.core.verdict import ORDERS
from judgetape.tabular.cells import plain_word
from judgetape.tabular.column_names import ColumnNames, bare_name, snake_name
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


def first_columns(options: Iterable[Sequence[str]], header: Iterable[str]) -> list[str]:
    """The first of the `options` whose columns are all there, spelled as in the `header`."""
    spellings = {bare_name(column): column for column in header}
    found = ([spellings.get(bare_name(name), "") for name in names] for names in options)
    return next(filter(all, found), [])


def joined_name(row: Row, columns: Iterable[str]) -> str:
    """A name that is spread over columns, such as 81/gpt/llama. Empty if all its parts are."""
    parts = [row.text(column).strip() for column in columns]
    return "/".join(parts) if any(parts) else ""


# Readers give names in lower case, so "WorkerId" has lost the seam between its words.
_PERSON = re.compile(
    r"(?<!gene)(?<!ope)(?<!mode)(?<!ite)rater|annotator|labell?er|worker|turker|reviewer|evaluator"
    r"|grader|assessor|voter|participant|respondent|contributor|prolific|e_?mail|demographic"
    r"|(?:^|[_.])(?:(?:judge|user|expert|author|human|person|coder|session|assignment|account)s?"
    r"_?(?:id|name|hash|uid|uuid|[0-9]+)?|ip|ip_?address|uid|login|initials|phone"
    r"|(?:first|last|full|sur|nick)_?name|age|gender|sex|ethnicity)$"
    r"|^(?:name|who|by)$|(?:rated|labell?ed|annotated|reviewed|judged|graded|voted|scored"
    r"|created|completed|updated|submitted)_?by"
)
_LABEL = re.compile(
    r"(?:(?:gold|human|true|correct|expected)_?)?"
    r"(?:label|winner|preference|preferred|better|choice|chosen|vote)(?:_?(?:model_?)?[ab])?"
    r"|(?:gold|human)(?:_?(?:verdict|judge?ment))?|ground_?truth|truth"
)
_ADDRESS = re.compile(r"[^\s@]{1,64}@[^\s@]{1,200}\.[A-Za-z]{2,20}")
# A data frame's index, the parts of an object, and no name at all.
_NOT_A_COLUMN = re.compile(
    r"unnamed:_[0-9]+|index_level_[0-9]+|_index_level_[0-9]+_*|(?:metadata|inputs|votes)\..*|"
)


@lru_cache(maxsize=4096)
def names_a_person(column: str) -> bool:
    return bool(_PERSON.search(snake_name(column)))


@lru_cache(maxsize=4096)
def is_kept(column: str) -> bool:
    return not (
        column in RESERVED_METADATA or names_a_person(column) or _NOT_A_COLUMN.fullmatch(column)
    )


def other_cells(cells: Mapping[str, Any], used: Container[str]) -> dict[str, Any]:
    """The single values that are in none of the `used` columns, and name nobody."""
    return {
        column: value
        for column, value in cells.items()
        if column not in used
        and is_kept(column)
        and (text := group_name(value))
        and not ("@" in text and _ADDRESS.fullmatch(text))
    }


def label_column(row: Row, unless: str = "") -> str | None:
    """A column that seems to hold the label, so that a row without gold is not unlabelled."""
    return next(
        filter(_is_named_like_a_label, (name for name in row.cells if name != unless)), None
    )


@lru_cache(maxsize=4096)
def _is_named_like_a_label(column: str) -> bool:
    return bool(_LABEL.fullmatch(column)) or sorted(column) == sorted("gold")
