"""The columns that a reader did not ask for. They are kept, unless they tell who rated a row."""

import re
from collections.abc import Container, Mapping
from functools import lru_cache
from typing import Any

from judgetape.core.comparison import RESERVED_METADATA, group_name
from judgetape.tabular.column_names import snake_name
from judgetape.tabular.rows import Row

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
    r"unnamed:_[0-9]+|index_level_[0-9]+|_index_level_[0-9]+_*|(?:metadata|inputs)\..*|"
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


def label_column(row: Row) -> str | None:
    """A column that seems to hold the label, so that a row without gold is not unlabelled."""
    return next(filter(_is_named_like_a_label, row.cells), None)


@lru_cache(maxsize=4096)
def _is_named_like_a_label(column: str) -> bool:
    return bool(_LABEL.fullmatch(column)) or sorted(column) == sorted("gold")
