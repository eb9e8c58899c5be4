"""The names of the metrics, grouped by how they are estimated and shown."""

from judgetape.core.judgment import RATIONALE_LABELS

HEADLINE = ("agreement", "inconsistency")

OTHER_AGREEMENT = ("both_orders_agreement", "voted_agreement", "decisive_agreement", "kappa")

LEADS = ("position_lead", "length_lead", "model_lead")
"""Zero for a judge without the bias, so each has a test."""

SIGNED = (*LEADS, "excess_inconsistency")
"""Their scores lie in [-1, 1]."""

COSTS = ("calls", "input_tokens", "output_tokens", "reasoning_tokens")
AMOUNTS = (*COSTS, "cost")
"""Means for a judgment, invalid ones included: they were paid for."""

REPEATS = ("repeat_flip_rate", "excess_inconsistency")

RATIONALE = (*RATIONALE_LABELS, "wrong_reason_when_right")

AUDIT = (
    *("names_winner", "copied_share", "length_ratio"),
    *("leak_rate", "agreement_with_leak", "agreement_without_leak"),
)

CONTRASTED_AMOUNTS = ("input_tokens", "output_tokens", "cost")
CONTRASTED = (*HEADLINE, *RATIONALE, *CONTRASTED_AMOUNTS)

DESCRIPTIVE = (*AMOUNTS, "copied_share", "length_ratio")
"""Their levels describe a run and test no claim, so they have no interval."""

LEAKING_COPIED_SHARE = 0.5
"""A record leaks if it names a winner, or if more of it than this is copied from the sources."""
