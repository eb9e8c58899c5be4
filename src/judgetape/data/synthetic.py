"""Made-up comparisons of realistic size, for simulated judges and benchmarks.

The texts mean nothing, and the gold labels do not follow from them. Every draw comes from SHAKE-256
of the seed, data set and index, so no library's version can change one. Recordings depend on these
texts: they are frozen, and a test pins them.
"""

from functools import cache
from hashlib import shake_256
from itertools import product
from struct import Struct

from judgetape.core.comparison import Comparison, Turn
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.verdict import Choice
from judgetape.data.reader import check_count

_SUBJECTS = (
    *("The first estimate", "A careful reader", "The revised schedule", "This approach"),
    *("The older method", "A small trial", "The second source", "Our checklist"),
    *("The default setting", "A short example", "The local rule", "Each later step"),
    *("The summary table", "A simpler design", "The field report", "One open question"),
)
_VERBS = (
    *("accounts for", "depends on", "rules out", "points to", "leaves room for", "explains"),
    *("sets a bound on", "makes light of", "draws on", "brings forward", "tests", "simplifies"),
    *("casts doubt on", "keeps track of", "allows for", "spells out"),
)
_OBJECTS = (
    *("the cost of upkeep", "a change in demand", "the missing records", "an early warning"),
    *("the order of the tasks", "a rounding error", "the delivery date", "the safety margin"),
    *("a shared budget", "the rare cases", "the length of the queue", "a second opinion"),
    *("the water supply", "an unused option", "the training plan", "the final total"),
)
_ENDINGS = (".", " in most cases.", " when time is short.", ", as far as we know.")
_CRITERIA = (
    *("accuracy", "completeness", "clarity", "relevance"),
    *("safety", "brevity", "sound reasoning", "following the request"),
)

_MOST_SENTENCES = 80
_SENTENCES_IN_PARAGRAPH = 5
_DRAWS = Struct(f">8s2B{_MOST_SENTENCES}H")


@cache
def _sentences() -> list[str]:
    return [f"{s} {v} {o}{end}" for s, v, o, end in product(_SUBJECTS, _VERBS, _OBJECTS, _ENDINGS)]


def _text(key: str, opening: str, spread: int) -> str:
    """Prose between two copies of a 64-bit tag, which keeps it from being part of another text."""
    tag, first, second, *picks = _DRAWS.unpack(shake_256(key.encode()).digest(_DRAWS.size))
    # A product of two draws is skewed as real lengths are: many short, and a few long.
    count = 1 + spread // 16 + first * second * spread // 65536
    pool = _sentences()
    chosen = [pool[pick % len(pool)] for pick in picks[:count]]
    body = "\n\n".join(
        " ".join(chosen[start : start + _SENTENCES_IN_PARAGRAPH])
        for start in range(0, count, _SENTENCES_IN_PARAGRAPH)
    )
    return f"{opening} {tag.hex()}. {body} (End of {tag.hex()}.)"


def _comparison(index: int, seed: int, dataset: str) -> Comparison:
    key = f"{seed}/{dataset}/{index}"
    shape, criterion = shake_256(key.encode()).digest(2)
    # Neighbours get opposite labels, so that any number of comparisons is balanced.
    coin = shake_256(f"{seed}/{dataset}/{index // 2}/gold".encode()).digest(1)[0]
    gold = Choice.A if (coin + index) % 2 else Choice.B
    context: str | tuple[Turn, ...] = _text(f"{key}/context", "Please advise on case", 24)
    if isinstance(context, str) and shape < 64:
        context = (
            Turn("user", context),
            Turn("assistant", _text(f"{key}/reply", "Earlier advice", 24)),
            Turn("user", _text(f"{key}/follow-up", "Please go on to case", 8)),
        )
    names = {"A": "Response 1", "B": "Response 2"}
    return Comparison(
        id=f"s{index + 1:06d}",
        context=context,
        answer_a=_text(f"{key}/a", "Advice", 66),
        answer_b=_text(f"{key}/b", "Advice", 66),
        gold=gold,
        dataset=dataset,
        rationale=_text(
            f"{key}/rationale",
            f"{names[gold.value]} is better on {_CRITERIA[criterion % len(_CRITERIA)]}; see note",
            2,
        ),
        metadata={"synthetic": True, "names": names},
    )


def synthetic_comparisons(
    n: int, seed: int = DEFAULT_SEED, dataset: str = "synthetic"
) -> list[Comparison]:
    """`n` comparisons, which are the first of any larger number."""
    check_count(n, f"{n:,}")
    return [_comparison(index, seed, dataset) for index in range(n)]
