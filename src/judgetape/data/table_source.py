"""Files with one pair on each row: users' own, and the benchmarks that are laid out so."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from judgetape.core.comparison import WRITERS, Comparison, majority
from judgetape.core.errors import InputError
from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.pool import (
    DataSource,
    Dropped,
    Pair,
    content_id,
)
from judgetape.data.texts import inputs_of, joined_text, texts_of, with_system
from judgetape.tabular.cells import FLAGS, flag, object_cell, plain_word, value_in
from judgetape.tabular.column_names import bare_name, snake_name
from judgetape.tabular.rows import Row
from judgetape.tabular.table_map import (
    Names,
    TableMap,
    first_columns,
    joined_name,
    label_column,
    other_cells,
)

_USUAL = {
    "context": ("context", "prompt", "question"),
    "answers": ("answer_a answer_b", "response_a response_b", "conversation_a conversation_b"),
    "label": ("gold", "label", "winner"),
    "winner_columns": ("winner_model_a winner_model_b winner_tie",),
    "id": ("id",),
    "rationale": ("rationale",),
    "system": ("system", "system_prompt"),
    "cluster": ("cluster",),
}
_WORDS: dict[str, Names] = {
    "A": ("A", "model_a"),
    "B": ("B", "model_b"),
    "tie": ("tie", "tie (bothbad)"),
}
_SOLE_JOBS = ("context", "answers", "label", "winner_columns", "rationale")
_WRITER_COLUMNS = ("model{}", "{}model", "model{}name", "{}modelname", "generator{}")
_TIE_COLUMN = re.compile(r"(?:^|_)(?:tie[ds]?|draw|equal)(?:$|_)")
_FLAGS_REMEDY = "If each outcome has a column of 0 and 1, use --winner-columns FIRST,SECOND,TIE."


@dataclass(frozen=True)
class TableLayout:
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By job: those of `_USUAL`, and the metadata to `keep` or `drop`."""
    words: Mapping[str, Names] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)
    """The column of each input."""
    first_is_chosen: bool = False
    votes: bool = False
    later_turns: bool = False
    keeps_others: bool = True


def table_source(layout: TableLayout) -> DataSource:
    jobs = Counter(bare_name(name) for job in _SOLE_JOBS for name in layout.columns.get(job, ()))
    if doubled := [name for name, count in jobs.items() if count > 1]:
        raise InputError(f"The column {doubled[0]!r} is named for two jobs. Check the options.")
    columns = {"keep": (), "drop": (), **layout.columns, "inputs": list(layout.inputs.values())}
    usual = dict(_USUAL)
    if layout.first_is_chosen:
        columns = {"label": (), "winner_columns": (), "id": (), **columns}
        usual["context"] = ("prompt", "context", "question")
    table = TableMap(columns, _WORDS | dict(layout.words), usual)

    def pairs(rows: Iterable[Row], seed: int) -> Iterator[Pair | Dropped]:
        header, reader = None, None
        for row in rows:
            if reader is None or row.cells.keys() != header:
                header, reader = row.cells.keys(), _PairReader(layout, table, row)
            yield from reader.pairs(row)

    return DataSource(tuple(table.header), pairs, votes=layout.votes)


class _PairReader:
    """Reads the rows that have the same columns as `first`."""

    def __init__(self, layout: TableLayout, table: TableMap, first: Row) -> None:
        self._layout, self._words = layout, table.verdicts
        self._columns = columns = table.columns_among(first.cells)
        columns["answers"] = columns["answers"] or ["answer_a", "answer_b"]
        if "label" in table.named and "winner_columns" not in table.named:
            columns["winner_columns"] = []
        if columns["winner_columns"]:
            columns["label"] = []
        read = [name for job in (*_USUAL, "inputs") for name in columns[job]]
        first.require(*(name for name in read if name not in columns["context"]))
        is_open = not ("label" in table.named or columns["label"] or columns["winner_columns"])
        if is_open and (misnamed := label_column(first)):
            raise first.error(
                f"found no gold. If {misnamed} is the label, pass --label {misnamed}. "
                "If there are no labels, pass --label ''."
            )
        self._used = {*read, *columns["drop"]}
        self._writers = self._writer_columns(first.cells) if layout.keeps_others else []

    def pairs(self, row: Row) -> Iterator[Pair | Dropped]:
        layout, columns = self._layout, self._columns
        pairs = texts_of(row, columns["context"], columns["answers"], layout.later_turns)
        votes = Counter(choice.value for choice in self._votes(row) if choice)
        names = dict(zip("AB", layout.columns.get("answers", columns["answers"]), strict=True))
        metadata: dict[str, Any] = {
            key: row.text(key) for key in columns["keep"] if key in row.cells
        }
        writers = zip(WRITERS, (row.text(name).strip() for name in self._writers), strict=False)
        metadata |= {"names": names} | {key: writer for key, writer in writers if writer}
        inputs = inputs_of(row) if self._is_object(row, "inputs") else {}
        inputs |= zip(layout.inputs, map(row.text, columns["inputs"]), strict=True)
        id_, cluster = self._id(row), joined_name(row, columns["cluster"])
        others = self._other_columns(row) if layout.keeps_others else {}
        for texts in pairs:
            context = with_system(joined_text(row, columns["system"]), texts.context)
            part = "-".join(map(str, texts.places or ()))
            comparison = Comparison(
                id=id_ and (f"{id_}/{part}" if part else id_),
                context=context,
                answer_a=texts.answer_a,
                answer_b=texts.answer_b,
                gold=majority(votes),
                dataset="",
                rationale=joined_text(row, columns["rationale"]),
                metadata=dict(metadata),
                inputs={**texts.later_turns, **inputs},
                # The pairs of one row depend on each other, even with no context to show it.
                cluster=cluster or (f"r{content_id(row.cells)}" if part and not context else ""),
                votes=dict(sorted(votes.items())) if len(columns["label"]) > 1 else {},
            )
            places = zip(columns["answers"], texts.places or (), strict=False)
            cells = others | {f"{snake_name(name)}_place": place for name, place in places}
            cells |= {"places": part} if part else {}
            yield Pair(row.place, comparison, layout.first_is_chosen, cells, is_listed=bool(part))

    def _votes(self, row: Row) -> list[Choice | None]:
        if self._layout.first_is_chosen:
            return [Choice.A]
        if flags := self._columns["winner_columns"]:
            return [_flagged_winner(row, flags)]
        return [self._vote(row, column) for column in self._columns["label"]]

    def _vote(self, row: Row, column: str) -> Choice | None:
        label = plain_word(row.text(column))
        if label and label in FLAGS:
            ties = [name for name in row.cells if _TIE_COLUMN.search(name.lower())]
            if column in ties:
                raise row.error(f"{column} marks ties, and is no rater's vote. {_FLAGS_REMEDY}")
            # "The first did not win" is no win for the second where another column says tie.
            marks = (plain_word(str(row.cells[name])) for name in ties)
            if not FLAGS[label] and any(map(FLAGS.get, marks)):
                return Choice.TIE
        if label in self._words:
            return Choice(self._words[label])
        if not value_in(row, column):
            return None
        known = ", ".join(f"{word!r} means {ours}" for word, ours in self._words.items())
        raise row.error(
            f"unknown label {shortened(row.text(column))!r} in {column}.\nKnown: {known}.\n"
            "Correct it, or name it with --a-wins, --b-wins or --tie of `sample table`."
            + (f"\n{_FLAGS_REMEDY}" if label in FLAGS else "")
        )

    def _id(self, row: Row) -> str:
        """Empty if the id is to be made from the texts."""
        columns = self._columns["id"]
        if not {*self._columns["context"], *self._columns["answers"]}.isdisjoint(columns):
            return ""
        if empty := [column for column in columns if not row.text(column).strip()]:
            raise row.error(f"{empty[0]} is empty. Give each row an id.")
        return joined_name(row, columns)

    def _writer_columns(self, header: Collection[str]) -> list[str]:
        """The two that name the models behind the answers: model_1 for response_1, say."""
        sides = [snake_name(name).rpartition("_")[2] for name in self._columns["answers"]]
        sides = [side[-1] if side[-1:].isdigit() else side for side in sides]
        options = [[form.format(side) for side in sides] for form in _WRITER_COLUMNS]
        options += [] if self._layout.first_is_chosen else [list(WRITERS)]
        return first_columns(options, header)

    def _is_object(self, row: Row, column: str) -> bool:
        value = None if column in self._used else row.cells.get(column)
        return isinstance(value, dict) or (isinstance(value, str) and value.startswith("{"))

    def _other_columns(self, row: Row) -> dict[str, Any]:
        cells = other_cells(row.cells, {*self._used, "metadata", "inputs"})
        if self._is_object(row, "metadata"):
            inner = object_cell(row, "metadata", "{}")
            # Where the labels came from must not be lost on the way.
            origin = {key: inner[key] for key in ("synthetic", "labels") if key in inner}
            cells |= other_cells(inner, self._columns["drop"]) | origin
        for name in self._writers if self._layout.votes else ():
            cells.pop(name, None)  # Raters may have seen the answers in either order.
        for name in (*WRITERS, "dataset"):
            # Here these names would say something else than they did in the source.
            if name in cells and (value := cells.pop(name)) and name not in self._writers:
                cells[f"source_{name}"] = value
        return cells


def _flagged_winner(row: Row, columns: Sequence[str]) -> Choice | None:
    """`columns` mark a win for A, a win for B, and then any kinds of tie."""
    marked = [index for index, column in enumerate(columns) if flag(row, column)]
    if len(marked) > 1:
        raise row.error(f"of {', '.join(columns)}, only one may be 1.")
    if marked:
        return list(Choice)[min(marked[0], 2)]
    # With no column for ties, two zeros are the only way to write one.
    is_tie = len(columns) == 2 and all(value_in(row, column) for column in columns)
    return Choice.TIE if is_tie else None


def _benchmark(words: dict[str, str], **columns: str) -> DataSource:
    named = {job: names.split() for job, names in columns.items()}
    layout = TableLayout(named | {"system": [], "cluster": []}, words, keeps_others=False)
    return table_source(layout)


BENCHMARKS = {
    "llmbar": _benchmark(
        {"A": "1", "B": "2"}, context="input", answers="output_1 output_2", label="label"
    ),
    "judgebench": _benchmark(
        {"A": "A>B", "B": "B>A", "tie": "A=B"},
        context="question",
        answers="response_A response_B",
        label="label",
        id="pair_id",
        keep="source response_model",
    ),
    "pandalm": _benchmark(
        {"A": "1", "B": "2", "tie": "0"},
        context="instruction input",
        answers="response1 response2",
        label="annotator1 annotator2 annotator3",
        id="idx",
        keep="motivation_app cmp_key",
    ),
}
