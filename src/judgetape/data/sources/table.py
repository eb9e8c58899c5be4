"""Files with one pair on each row: users' own, and the benchmarks that are laid out so."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

from judgetape.core.comparison import WRITERS, Turn
from judgetape.core.errors import InputError
from judgetape.core.verdict import Choice
from judgetape.data.cells import Context, inputs_of, required_text, text_or_turns
from judgetape.data.sources import conversations
from judgetape.data.sources.layout import TableLayout
from judgetape.data.sources.source import TIE, Dropped, NamedText, Pair, Source, content_id
from judgetape.data.sources.winner import Labels, flagged_winner
from judgetape.tabular.other_columns import label_column, object_cell, other_cells, written_out
from judgetape.tabular.rows import Row

_Texts = tuple[Context, str, str]


def _list_of_texts(row: Row, column: str, in_a_cell: bool = False) -> list[str] | None:
    value = row.cells.get(column)
    if in_a_cell and isinstance(value, str) and value.startswith("["):
        with suppress(InputError):
            value = written_out(row, column)
    if isinstance(value, list) and value and all(isinstance(it, str | None) for it in value):
        return [each or "" for each in value]
    return None


class _Reader:
    """Reads the rows that have the same columns as `first`."""

    def __init__(self, layout: TableLayout, first: Row) -> None:
        self._labels = Labels(layout.a_wins, layout.b_wins, layout.tie)
        self._layout = own = layout.settled(first.cells)
        self._answers, self._context_columns = own.answers or (), own.context or ()
        first.require(*(name for name in own.named if name not in self._context_columns))
        is_open = layout.label is None and not (own.label or own.winner_columns)
        if is_open and (misnamed := label_column(first)):
            raise first.error(
                f"found no gold. If {misnamed} is the label, pass --label {misnamed}. "
                "If there are no labels, pass --label ''."
            )
        self._writers = own.writer_columns(first.cells) if own.keeps_others else ()
        self._used = {*own.named, *own.drop, "metadata", "inputs"}

    def pairs(self, row: Row) -> Iterator[Pair | Dropped]:
        each_pair = self._each_pair(row)
        gold = self._gold(row)
        if isinstance(gold, Dropped):
            yield gold
            return
        layout, writers = self._layout, [row.text(name).strip() for name in self._writers]
        named = {name: row.text(column) for name, column in layout.inputs}
        cluster = "/".join(row.text(name).strip() for name in layout.cluster or ())
        for part, (context, *texts) in each_pair:
            context = conversations.with_system(self._joined(row, layout.system), context)
            a, b = map(NamedText, texts, self._answers, writers or ("", ""))
            id_ = self._id(row)
            yield Pair(
                place=row.place,
                id=id_ and id_ + part,
                context=context,
                winner=b if gold is Choice.B else a,
                loser=a if gold is Choice.B else b,
                winner_first=None if layout.first_is_chosen else gold is not Choice.B,
                label=TIE if gold is Choice.TIE else "win" if gold else "none",
                rationale=self._joined(row, layout.rationale),
                metadata={name: row.text(name) for name in layout.keep if name in row.cells},
                columns=self._other_columns(row) if layout.keeps_others else {},
                inputs=(inputs_of(row) if self._is_object(row, "inputs") else {}) | named,
                # The pairs of one row depend on each other, even with no context to show it.
                cluster=cluster or (f"r{content_id(row.cells)}" if part and not context else ""),
            )

    def _gold(self, row: Row) -> Choice | Dropped | None:
        if self._layout.first_is_chosen:
            return Choice.A
        if self._layout.winner_columns:
            return flagged_winner(row, self._layout.winner_columns)
        return self._labels.majority(row, self._layout.label or ())

    def _id(self, row: Row) -> str | None:
        columns = self._layout.id or ()
        if not columns or not {*self._context_columns, *self._answers}.isdisjoint(columns):
            return None
        parts = [row.text(column).strip() for column in columns]
        if not all(parts):
            raise row.error(f"{columns[parts.index('')]} is empty. Give each row an id.")
        return "/".join(parts)

    @staticmethod
    def _joined(row: Row, columns: Iterable[str] | None) -> str:
        texts = [row.text(column) for column in columns or ()]
        return texts[0] if len(texts) == 1 else "\n\n".join(filter(str.strip, texts))

    def _is_object(self, row: Row, column: str) -> bool:
        value = None if column in self._layout.named else row.cells.get(column)
        return isinstance(value, dict) or (isinstance(value, str) and value.startswith("{"))

    def _other_columns(self, row: Row) -> dict[str, Any]:
        cells = other_cells(row.cells, self._used)
        if self._is_object(row, "metadata"):
            inner = object_cell(row, "metadata", "{}")
            # Where the labels came from must not be lost on the way.
            origin = {key: inner[key] for key in ("synthetic", "labels") if key in inner}
            cells |= other_cells(inner, self._layout.drop) | origin
        for name in self._writers if self._layout.votes else ():
            cells.pop(name, None)  # Raters may have seen the answers in either order.
        for name in (*WRITERS, "dataset"):
            # Here these names would say something else than they did in the source.
            if name in cells and (value := cells.pop(name)) and name not in self._writers:
                cells[f"source_{name}"] = value
        return cells

    def _each_pair(self, row: Row) -> Iterable[tuple[str, _Texts]]:
        """The texts of each pair of the row, and what sets its id apart from the others'."""
        lists = [_list_of_texts(row, name) for name in self._answers]
        if sides := self._turn_by_turn(row):
            return [("", conversations.split(*sides))]
        if not any(lists):
            return [("", self._texts(row))]
        context = self._context(row)
        chosen, rejected = (
            enumerate(texts or [required_text(row, name)], 1)
            for texts, name in zip(lists, self._answers, strict=True)
        )
        return ((f"/{i}-{j}", (context, a, b)) for (i, a), (j, b) in product(chosen, rejected))

    def _turn_by_turn(self, row: Row) -> list[conversations.Turns] | None:
        """Two conversations, from a list of prompts and a list of each side's replies."""
        if len(self._context_columns) != 1:
            return None
        if not (prompts := _list_of_texts(row, self._context_columns[0], in_a_cell=True)):
            return None
        sides = [_list_of_texts(row, name, in_a_cell=True) or [] for name in self._answers]
        if any(len(replies) != len(prompts) for replies in sides):
            return None
        return [conversations.alternating(prompts, replies) for replies in sides]

    def _texts(self, row: Row) -> _Texts:
        a, b = (text_or_turns(row, column) for column in self._answers)
        has_context = any(column in row.cells for column in self._context_columns)
        if not has_context and isinstance(a, str) and isinstance(b, str):
            whole = conversations.transcript(a), conversations.transcript(b)
            a, b = (a, b) if any(isinstance(each, str) for each in whole) else whole
        if isinstance(a, str) and isinstance(b, str):
            return self._context(row), a, b
        a, b = ((Turn("assistant", it),) if isinstance(it, str) else it for it in (a, b))
        if not (a and b and a[-1].role.lower() == b[-1].role.lower() == "assistant"):
            raise row.error(
                f"{' and '.join(self._answers)} must each end with an assistant message."
            )
        shared, first, second = conversations.split(a, b)
        if has_context or len(a) == len(b) == 1:
            return conversations.joined(self._context(row), shared), first, second
        return shared or "", first, second

    def _context(self, row: Row) -> Context:
        row.require(*self._context_columns or ["context or prompt"])
        if len(self._context_columns) == 1:
            return text_or_turns(row, self._context_columns[0])
        return self._joined(row, self._context_columns)


def table_source(layout: TableLayout) -> Source:
    def pairs(rows: Iterable[Row], seed: int) -> Iterator[Pair | Dropped]:
        columns, reader = None, None
        for row in rows:
            if reader is None or row.cells.keys() != columns:
                columns, reader = row.cells.keys(), _Reader(layout, row)
            yield from reader.pairs(row)

    return Source(tuple(layout.header()), pairs, votes=layout.votes)


CHOSEN_REJECTED = TableLayout(
    answers=("chosen", "rejected"), label=(), winner_columns=(), id=(), first_is_chosen=True
)
_BENCHMARK = TableLayout(system=(), cluster=(), keeps_others=False)
LLMBAR = replace(
    _BENCHMARK,
    context=("input",),
    answers=("output_1", "output_2"),
    label=("label",),
    a_wins=("1",),
    b_wins=("2",),
)
JUDGEBENCH = replace(
    _BENCHMARK,
    context=("question",),
    answers=("response_A", "response_B"),
    label=("label",),
    a_wins=("A>B",),
    b_wins=("B>A",),
    tie=("A=B",),
    id=("pair_id",),
    keep=("source", "response_model"),
)
PANDALM = replace(
    _BENCHMARK,
    context=("instruction", "input"),
    answers=("response1", "response2"),
    label=("annotator1", "annotator2", "annotator3"),
    a_wins=("1",),
    b_wins=("2",),
    tie=("0",),
    id=("idx",),
    keep=("motivation_app", "cmp_key"),
)
