"""Which column of a table holds which part of a comparison."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from judgetape.core.comparison import WRITERS
from judgetape.core.errors import InputError
from judgetape.tabular.column_names import bare_name, snake_name

_USUAL: dict[str, tuple[tuple[str, ...], ...]] = {
    "context": (("context",), ("prompt",), ("question",)),
    "answers": (
        ("answer_a", "answer_b"),
        ("response_a", "response_b"),
        ("conversation_a", "conversation_b"),
    ),
    "label": (("gold",), ("label",), ("winner",)),
    "winner_columns": (("winner_model_a", "winner_model_b", "winner_tie"),),
    "id": (("id",),),
    "rationale": (("rationale",),),
    "system": (("system",), ("system_prompt",)),
    "cluster": (("cluster",),),
}

Columns = tuple[str, ...] | None
"""None stands for the first of the usual names that a row has, and () for no column."""


@dataclass(frozen=True)
class TableLayout:
    context: Columns = None
    answers: Columns = None
    label: Columns = None
    """One column for each vote."""
    winner_columns: Columns = None
    id: Columns = None
    """With no column, ids are made from the texts."""
    rationale: Columns = None
    system: Columns = None
    cluster: Columns = None
    inputs: tuple[tuple[str, str], ...] = ()
    """The name and the column of each."""
    a_wins: tuple[str, ...] = ("A", "model_a")
    b_wins: tuple[str, ...] = ("B", "model_b")
    tie: tuple[str, ...] = ("tie", "tie (bothbad)")
    first_is_chosen: bool = False
    votes: bool = False
    keep: tuple[str, ...] = ()
    """Columns that become metadata, whatever they are called."""
    drop: tuple[str, ...] = ()
    keeps_others: bool = True

    @cached_property
    def named(self) -> list[str]:
        given = [name for job in _USUAL for name in getattr(self, job) or ()]
        return [*given, *(column for _, column in self.inputs)]

    def header(self) -> list[str]:
        """Every name that a file's header may be known by."""
        jobs = (self.context, self.answers, self.label, self.winner_columns, self.rationale)
        counts = Counter(bare_name(name) for names in jobs for name in names or ())
        if doubled := [name for name, n in counts.items() if n > 1]:
            raise InputError(f"The column {doubled[0]!r} is named for two jobs. Check the options.")
        open_jobs = (options for job, options in _USUAL.items() if getattr(self, job) is None)
        usual = [name for options in open_jobs for names in options for name in names]
        return [*usual, *self.keep, *self.drop, *self.named]

    def settled(self, columns: Collection[str]) -> Self:
        """The layout of rows with these columns: each job has its own, or none."""
        free = set(columns) - {*self.keep, *self.drop} - (set(self.named) - set(self.id or ()))
        found = {
            job: next((names for names in options if free.issuperset(names)), ())
            for job, options in _USUAL.items()
            if getattr(self, job) is None
        }
        if self.first_is_chosen and "context" in found and "prompt" in free:
            found["context"] = ("prompt",)
        if self.winner_columns or (found.get("winner_columns") and self.label is None):
            found["label"] = self.label or ()
        else:
            found["winner_columns"] = ()
        if "answers" in found:
            found["answers"] = found["answers"] or _USUAL["answers"][0]
        return replace(self, **found)  # type: ignore[arg-type]

    def writer_columns(self, columns: Collection[str]) -> tuple[str, ...]:
        """The two that name the models behind the answers: model_1 for response_1, say."""
        sides = [snake_name(name).rpartition("_")[2] for name in self.answers or ()]
        sides = [side[-1] if side[-1:].isdigit() else side for side in sides]
        by_bare_name = {bare_name(column): column for column in columns}
        options = [
            [bare_name(form.format(side)) for side in sides]
            for form in ("model{}", "{}model", "model{}name", "{}modelname", "generator{}")
        ]
        if not self.first_is_chosen:
            options.append([bare_name(name) for name in WRITERS])
        found = next((names for names in options if by_bare_name.keys() >= set(names)), ())
        return tuple(by_bare_name[name] for name in found)
