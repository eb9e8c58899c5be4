"""The paper's figures, as fractions. They are claims to test and targets to fit, never a truth.

Divyansh Singh, "Evidence Lock Before Commitment: A Frozen Interface Degrades LLM-as-Judge
Evaluation", arXiv 2608.05353. Its second version withdrew it, over an error in its code.
"""

from msgspec import Struct

STATUS = "reported in v1, later withdrawn"
"""The words that go with these figures wherever they are shown."""


class ReportedJudge(Struct, frozen=True):
    name: str
    agreement: dict[str, float]
    """By protocol."""
    inconsistency: dict[str, float]
    """Structured's follows from a reported difference. The pointwise lock's has no figure."""
    lock_effects: dict[str, float]
    """Evidence-lock minus standard, in agreement, by data set."""
    output_tokens: dict[str, int] = {}
    """Mean completion tokens for a judgment, by protocol."""


REPORTED = {
    "claude": ReportedJudge(
        "Claude",
        agreement={
            "standard": 0.753,
            "structured": 0.760,
            "evidence-lock": 0.717,
            "pointwise-lock": 0.673,
        },
        inconsistency={"standard": 0.109, "structured": 0.094, "evidence-lock": 0.189},
        lock_effects={"helpsteer3": -0.024, "feedbackqa": -0.045, "coval": -0.038},
        output_tokens={
            "standard": 1279,
            "structured": 1864,
            "evidence-lock": 4183,
            "pointwise-lock": 6825,
        },
    ),
    "gpt": ReportedJudge(
        "GPT-5",
        agreement={
            "standard": 0.758,
            "structured": 0.756,
            "evidence-lock": 0.700,
            "pointwise-lock": 0.692,
        },
        inconsistency={"standard": 0.083, "structured": 0.079, "evidence-lock": 0.159},
        lock_effects={"helpsteer3": -0.042, "feedbackqa": -0.059, "coval": -0.072},
    ),
}
