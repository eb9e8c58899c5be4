"""Judgments from a shorthand."""

from judgetape.core.judgment import Judgment
from judgetape.core.verdict import ORDERS, Choice, to_shown

_CHOICES = {"A": Choice.A, "B": Choice.B, "t": Choice.TIE}
_INVALID = {"?": "unreadable", "r": "refused", "c": "truncated"}


def judged(verdicts, protocol="standard", judge="j", dataset="d", gold="A", **fields):
    """Comparisons are set apart by spaces, and repeats by slashes.

    Each is its canonical verdicts in AB and BA: A, B, t for a tie, ? for unreadable, r for
    refused, c for cut short, or . for no row.
    """
    return [
        Judgment(
            f"q{number}",
            dataset,
            judge,
            protocol,
            order,
            to_shown(_CHOICES[letter], order) if letter in _CHOICES else None,
            _CHOICES.get(letter),
            gold and Choice(gold),
            repeat,
            _INVALID.get(letter, "ok"),
            **fields,
        )
        for number, comparison in enumerate(verdicts.split())
        for repeat, pair in enumerate(comparison.split("/"), 1)
        for order, letter in zip(ORDERS, pair, strict=True)
        if letter != "."
    ]
