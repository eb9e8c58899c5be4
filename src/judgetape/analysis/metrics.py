"""The names of the metrics, grouped by how they are estimated and shown."""

from judgetape.core.judgment import RATIONALE_LABELS

HEADLINE = ("agreement", "inconsistency")

COSTS = ("calls", "input_tokens", "output_tokens", "reasoning_tokens")
"""Means for a judgment, invalid ones included: they were paid for."""

REPEATS = ("repeat_flip_rate", "excess_inconsistency")

AUDIT = (
    *("names_winner", "copied_share", "length_ratio"),
    *("leak_rate", "agreement_with_leak", "agreement_without_leak"),
)

CONTRASTED = ("agreement", "inconsistency", *RATIONALE_LABELS)

DESCRIPTIVE = (*COSTS, "copied_share", "length_ratio")
"""These describe a run and test no claim, so they have no interval."""

LEAKING_COPIED_SHARE = 0.5
"""A record leaks if it names a winner, or if more of it than this is copied from the sources."""
