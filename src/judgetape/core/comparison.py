"""The unit of a study: two answers to one context, and the label that they were given, if any."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any, Literal
from unicodedata import normalize

import msgspec
from msgspec import Struct

from judgetape.core.verdict import Choice

GoldOrigin = Literal["", "synthetic", "model-labelled"]
"""Empty where people gave the label."""

RESERVED_METADATA = frozenset({"names", "provenance", "synthetic", "labels"})
"""The keys of `metadata` that judgetape itself gives a meaning."""

WRITERS = ("model_a", "model_b")
"""The keys of `metadata` that name the models which wrote answers A and B."""


class Turn(Struct, frozen=True):
    """One message of a conversation. `role` says who spoke, and `content` is what they said."""

    role: str
    content: str


class Comparison(Struct, frozen=True, omit_defaults=True):
    """A context, such as a question, with two answers to it, `answer_a` and `answer_b`.

    `context` is a text or a conversation. `dataset` names the comparison's data set, and `id` is
    unique within that.
    """

    id: str
    context: str | tuple[Turn, ...]
    answer_a: str
    answer_b: str
    gold: Choice | None
    """The gold label, whose `value` is "A", "B" or "tie". It is None if there is no label."""
    dataset: str
    rationale: str = ""
    """Why people preferred that answer. No judge is shown it."""
    metadata: dict[str, Any] = {}
    """Facts that no judge sees. `names` maps "A" and "B" to what the rationale calls them."""
    inputs: dict[str, str] = {}
    """Further texts that a stage may see, such as a reference answer."""
    cluster: str = ""
    """The name of its cluster, if the data gives one."""
    released_context: tuple[Turn, ...] = ()
    """The context as releases up to 0.2.0 showed it, if they left a message's tool calls out."""
    votes: dict[str, int] = {}
    """How many raters said "A", "B" and "tie", where that is known. No judge is shown them."""
    sheet_label: Choice | None = None
    """The label from the study's sheets. It is kept apart from `gold`, on which the requests of
    simulated judges and labellers depend, so that adding labels costs no call."""
    random_label: bool = False
    """Whether `sheet_label` is one of a random sample of the study's comparisons."""

    @property
    def full_id(self) -> tuple[str, str]:
        """The data set and the id, which together are unique within a study. @private"""
        return self.dataset, self.id

    @property
    def label(self) -> Choice | None:
        """The label against which results are scored: that from the sheets, or else `gold`."""
        return self.sheet_label or self.gold

    @property
    def gold_origin(self) -> GoldOrigin:
        if self.metadata.get("synthetic") is True:
            return "synthetic"
        is_a_model_s = self.metadata.get("labels") == "model-labelled" and not self.sheet_label
        return "model-labelled" if is_a_model_s else ""

    @property
    def cluster_name(self) -> str:
        """What this comparison shares with those of which it is not independent.

        By default that is its context. With an empty context, only its own copies depend on it.
        """
        if self.cluster:
            return self.cluster
        answers = sorted((self.answer_a, self.answer_b))
        context = self.released_context or self.context
        return context_cluster(context) or _hashed([answers, sorted(self.inputs.items())])

    @property
    def groups(self) -> dict[str, str]:
        """The metadata by which results can be sliced: each single value, as text."""
        return {
            key: text
            for key, value in self.metadata.items()
            if key not in RESERVED_METADATA and (text := group_name(value))
        }


def majority(votes: Mapping[str, int]) -> Choice | None:
    """The label that more than half of the votes give, if there is one."""
    total = sum(votes.values())
    return next((Choice(label) for label, count in votes.items() if count * 2 > total), None)


def mirrored_votes(votes: Mapping[str, int]) -> dict[str, int]:
    """The votes as they read if answers A and B change places."""
    return dict(sorted(({"A": "B", "B": "A"}.get(label, label), n) for label, n in votes.items()))


def context_cluster(context: str | tuple[Turn, ...]) -> str:
    """The name of the cluster of all comparisons with this context, however it is spaced.

    It is empty if the context is.
    """
    turns = (Turn("user", context),) if isinstance(context, str) else context
    spaced = (" ".join(normalize("NFC", turn.content).split()) for turn in turns)
    said = [(turn.role, text) for turn, text in zip(turns, spaced, strict=True) if text]
    return _hashed(said) if said else ""


def _hashed(shared: object) -> str:
    # The letter keeps a spreadsheet from taking a name such as 12e45 for a number.
    return "c" + sha256(msgspec.json.encode(shared)).hexdigest()[:15]


def group_name(value: object) -> str:
    """A value of metadata as a table's cell holds it. Empty for null, a list or an object."""
    if isinstance(value, str):
        return value.strip()
    return msgspec.json.encode(value).decode() if isinstance(value, int | float) else ""
