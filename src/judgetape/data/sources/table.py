"""Files with one pair on each row: users' own, and the benchmarks that are laid out so."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from judgetape.core.comparison import Turn
from judgetape.core.errors import InputError
from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.cells import Context, required_text, text_or_turns
from judgetape.data.sources.source import TIE, Dropped, NamedText, Pair, Source, pair_id
from judgetape.tabular.column_names import bare_name
from judgetape.tabular.rows import Row

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]+)[.,]0*")
_SPEAKER = re.compile(r"\n\n(Human|Assistant): ?")
_ROLES = {"Human": "user", "Assistant": "assistant"}


def _plain_label(label: str) -> str:
    """A data frame with one gap in a column of labels saves 1 as 1.0."""
    label = label.strip().casefold()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(label)) else label


def _transcript(text: str) -> Context:
    """The turns of a "Human: … Assistant: …" transcript, as Anthropic's HH-RLHF has them."""
    before, *parts = _SPEAKER.split("\n\n" + text.lstrip())
    if before or not parts:
        return text
    return tuple(Turn(_ROLES[who], said) for who, said in zip(parts[::2], parts[1::2], strict=True))


def _joined(prompt: Context, shared: tuple[Turn, ...]) -> Context:
    """The prompt, then the turns that both answers start with. Those often repeat the prompt."""
    if not shared:
        return prompt
    turns = (Turn("user", prompt),) if isinstance(prompt, str) else prompt
    said = {"", *(turn.content.strip() for turn in shared)}
    return (*(turn for turn in turns if turn.content.strip() not in said), *shared)


@dataclass(frozen=True)
class TableLayout:
    """Which column holds what. Columns that are not named here are never kept."""

    context: tuple[str, ...] = ("context",)
    answer_a: str = "answer_a"
    answer_b: str = "answer_b"
    label: tuple[str, ...] = ("gold",)
    """One column for each vote. With none, `answer_a` is the chosen answer."""
    a_wins: tuple[str, ...] = ("A",)
    b_wins: tuple[str, ...] = ("B",)
    tie: tuple[str, ...] = ("tie",)
    id: str | None = None
    """By default the column "id", if there is one. Empty for ids made from the texts."""
    rationale: str | None = None
    """By default the column "rationale", if there is one."""
    keep: tuple[str, ...] = ()

    def source(self) -> Source:
        named = [*self._required, *self.context]
        if doubled := [name for name, n in Counter(map(bare_name, named)).items() if n > 1]:
            raise InputError(f"The column {doubled[0]!r} is named for two jobs. Check the options.")
        return Source(("id", "rationale", *self.keep, *named), self._pairs)

    @cached_property
    def _required(self) -> list[str]:
        optional = filter(None, (self.id, self.rationale))
        return [self.answer_a, self.answer_b, *self.label, *optional]

    @cached_property
    def _meanings(self) -> dict[str, Choice]:
        meanings: dict[str, Choice] = {}
        for choice, labels in zip(Choice, (self.a_wins, self.b_wins, self.tie), strict=True):
            for label in labels:
                if meanings.setdefault(_plain_label(label), choice) is not choice:
                    raise InputError(
                        f"The label {label!r} has two meanings. "
                        "Give --a-wins, --b-wins and --tie different values."
                    )
        return meanings

    def _vote(self, row: Row, column: str) -> Choice:
        label = row.text(column)
        if choice := self._meanings.get(_plain_label(label)):
            return choice
        raise row.error(
            f"unknown label {shortened(label)!r} in {column}.\n"
            f"Known: {'/'.join(self.a_wins)} (A wins), {'/'.join(self.b_wins)} (B wins), "
            f"{'/'.join(self.tie)} (tie).\n"
            "Correct it, or name it with --a-wins, --b-wins or --tie of `sample table`."
        )

    def _texts(self, row: Row) -> tuple[Context, str, str] | None:
        """The context and the answers, unless the answers end two different conversations."""
        columns = self.answer_a, self.answer_b
        a, b = (text_or_turns(row, column) for column in columns)
        has_context = any(column in row.cells for column in self.context)
        if not has_context:
            a, b = (_transcript(each) if isinstance(each, str) else each for each in (a, b))
        if isinstance(a, str) or isinstance(b, str):
            return (
                self._context(row),
                required_text(row, columns[0]),
                required_text(row, columns[1]),
            )
        if not (a and b and a[-1].role.lower() == b[-1].role.lower() == "assistant"):
            raise row.error(f"{' and '.join(columns)} must each end with an assistant message.")
        if a[:-1] != b[:-1]:
            return None
        shared = a[:-1]
        context = _joined(self._context(row), shared) if has_context or not shared else shared
        return context, a[-1].content, b[-1].content

    def _context(self, row: Row) -> Context:
        row.require(*self.context)
        if len(self.context) == 1:
            return text_or_turns(row, self.context[0])
        return "\n\n".join(filter(str.strip, map(row.text, self.context)))

    def _pair(self, row: Row) -> Pair | Dropped:
        row.require(*self._required)
        texts = self._texts(row)
        gold = Choice.A
        if self.label:
            [(gold, count)] = Counter(self._vote(row, name) for name in self.label).most_common(1)
            if count * 2 <= len(self.label):
                return Dropped("no strict majority")
        id_column = "id" if self.id is None and "id" in row.cells else self.id
        if gold is Choice.TIE:
            return Dropped(TIE, pair_id(*texts) if texts and not id_column else None)
        if texts is None:
            return Dropped("conversations differ before the last reply")
        id_ = row.text(id_column).strip() if id_column else None
        if id_ == "":
            raise row.error(f"{id_column} is empty. Give each row an id of its own.")
        a, b = NamedText(texts[1], self.answer_a), NamedText(texts[2], self.answer_b)
        return Pair(
            place=row.place,
            id=id_,
            context=texts[0],
            winner=a if gold is Choice.A else b,
            loser=b if gold is Choice.A else a,
            winner_first=gold is Choice.A if self.label else None,
            rationale=row.text("rationale" if self.rationale is None else self.rationale),
            metadata={name: row.text(name) for name in self.keep if name in row.cells},
        )

    def _pairs(self, rows: Iterable[Row], seed: int) -> Iterator[Pair | Dropped]:
        return map(self._pair, rows)


CHOSEN_REJECTED = TableLayout(("prompt",), "chosen", "rejected", label=(), id="")
LLMBAR = TableLayout(("input",), "output_1", "output_2", ("label",), ("1",), ("2",))
JUDGEBENCH = TableLayout(
    *(("question",), "response_A", "response_B", ("label",), ("A>B",), ("B>A",), ("A=B",)),
    id="pair_id",
    keep=("source", "response_model"),
)
PANDALM = TableLayout(
    *(("instruction", "input"), "response1", "response2"),
    *(("annotator1", "annotator2", "annotator3"), ("1",), ("2",), ("0",)),
    id="idx",
    keep=("motivation_app", "cmp_key"),
)
