"""A table's own words for the first answer, the second, and a tie."""

import re
import unicodedata
from collections.abc import Sequence

from judgetape.core.errors import InputError
from judgetape.core.verdict import Choice

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]+)(?:[.,]0*)?(?:e\+?0+)?")


def plain_label(label: str) -> str:
    """A data frame with one gap in a column of labels saves 1 as 1.0."""
    label = label.strip().casefold()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(label)) else label


def folded(name: object) -> str:
    """The same for two ways of typing one name: in letter case, spacing, accents or a full stop."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().split()).strip(".\0")


def label_meanings(
    a_wins: Sequence[str], b_wins: Sequence[str], tie: Sequence[str]
) -> dict[str, Choice]:
    """By each label's plain form."""
    meanings: dict[str, Choice] = {}
    for choice, labels in zip(Choice, (a_wins, b_wins, tie), strict=True):
        for label in labels:
            if meanings.setdefault(plain_label(label), choice) is not choice:
                raise InputError(
                    f"The label {label!r} has two meanings. "
                    "Give --a-wins, --b-wins and --tie different values."
                )
    return meanings
