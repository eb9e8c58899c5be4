"""The sheets on which people label comparisons: drawing one, and reading filled ones back.

The seed puts a study's comparisons in one random order, and every sheet is a stretch of it. So
the labels are a random sample if they cover the start of that order with no gap, and a sheet needs
no record of how it was drawn.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from judgetape.core.comparison import Comparison, Turn, majority
from judgetape.core.errors import InputError
from judgetape.core.text import counted, shortened
from judgetape.core.verdict import Choice, Order, Position, to_canonical
from judgetape.data.pool import digest
from judgetape.data.texts import Context, as_text
from judgetape.tabular.cells import folded
from judgetape.tabular.rows import Row, encoded_rows, read_rows

COLUMNS = ("id", "context", "left", "right", "winner")

_WINNERS = {"left": Position.FIRST, "right": Position.SECOND, "tie": Position.TIE}
_NO_LETTER = re.compile(r"[\W_]+")
# Excel takes such a text for a date, a time or a number, and saves it in a form of its own.
_LIKE_A_VALUE = re.compile(
    r"(?i)(?=.*\d)(?:[\d\W]|[et]|[ap]m|(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*+)+"
)
_EXCEL_CELL = 32_000


class SheetRow(NamedTuple):
    id: str
    comparison: Comparison
    order: Order
    """AB if answer A is on the left."""

    @property
    def texts(self) -> tuple[Context, Context, Context]:
        """The context, the answer on the left and the one on the right."""
        a, b = (_with_later_turns(self.comparison, side) for side in "ab")
        return self.comparison.context, *((a, b) if self.order == "AB" else (b, a))

    @property
    def cells(self) -> list[str]:
        return [self.id, *map(as_text, self.texts), ""]


def _with_later_turns(comparison: Comparison, side: str) -> Context:
    """An answer with the turns that `sample --later-turns` kept, since people judge them too.

    Other inputs stay hidden: they may be a cue that names the model.
    """
    inputs, answer = comparison.inputs, getattr(comparison, f"answer_{side}")
    turns, number = [Turn("assistant", answer)], 2
    while (reply := inputs.get(f"answer_{number}_{side}")) is not None:
        prompt = inputs.get(f"prompt_{number}_{side}", inputs.get(f"prompt_{number}", ""))
        turns += Turn("user", prompt), Turn("assistant", reply)
        number += 1
    return tuple(turns) if len(turns) > 1 else answer


def sheet_rows(comparisons: Sequence[Comparison], seed: int) -> list[SheetRow]:
    """Every comparison, in the order in which they are labelled."""
    uses = Counter(comparison.id for comparison in comparisons)
    draws = []
    for comparison in comparisons:
        id_ = comparison.id if uses[comparison.id] == 1 else f"{comparison.dataset}/{comparison.id}"
        draw = digest(seed, "label", id_)
        draws.append((draw, SheetRow(id_, comparison, "AB" if draw[-1] % 2 else "BA")))
    return [row for _, row in sorted(draws, key=lambda drawn: drawn[0])]


def encoded_sheet(path: Path, rows: Iterable[SheetRow]) -> bytes:
    content = encoded_rows(path, COLUMNS, (row.cells for row in rows), ".csv")
    # Without a byte-order mark, Excel garbles all but ASCII.
    needs_mark = path.suffix.lower() in (".csv", ".tsv") and not content.isascii()
    return b"\xef\xbb\xbf" * needs_mark + content


def is_blank_sheet(path: Path) -> bool:
    with suppress(InputError):
        rows = read_rows(path, COLUMNS)
        return all(tuple(row.cells) == COLUMNS and not row.text("winner") for row in rows)
    return False


def with_labels(
    comparisons: Sequence[Comparison], sheets: Sequence[Path], seed: int
) -> tuple[list[Comparison], list[str]]:
    """The comparisons with the sheets' votes, and a note if those are no random sample."""
    if not sheets:
        return list(comparisons), []
    if len({path.resolve() for path in sheets}) < len(sheets):
        raise InputError("labels: a sheet is listed twice, and would count as two raters.")
    drawn = sheet_rows(comparisons, seed)
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for path in sheets:
        for place, choice in _votes_on(path, drawn):
            votes[place][choice.value] += 1
    skipped = [drawn[place].id for place in range(max(votes, default=0)) if place not in votes]
    labelled = {
        id(drawn[place].comparison): replace(
            drawn[place].comparison,
            votes=dict(sorted(counts.items())),
            sheet_label=majority(counts) or Choice.TIE,
            random_label=not skipped,
        )
        for place, counts in votes.items()
    }
    note = (
        f"The sheets skip {counted(len(skipped), 'row')} of the sample that `judgetape label` "
        "draws, so their labels are not known to be random. Label each row up to the last one "
        f"that is filled in, which is row {max(votes, default=0) + 1:,} of that sample."
    )
    return [labelled.get(id(pair), pair) for pair in comparisons], [note] * bool(skipped)


def _votes_on(path: Path, drawn: Sequence[SheetRow]) -> Iterator[tuple[int, Choice]]:
    """For each filled row, its place among the `drawn` and the answer that won."""
    by_id = {row.id: place for place, row in enumerate(drawn)}
    lines: dict[int, int] = {}
    if not (rows := list(read_rows(path, COLUMNS))):
        raise InputError(f"{path}: has no rows. Save the filled sheet again.")
    for row in rows:
        row.require("id", "winner")
        if not (winner := folded(row.text("winner"))):
            continue
        if winner not in _WINNERS:
            raise row.error(
                f"winner is {shortened(row.text('winner'))!r}. Use left, right or tie, or leave "
                "it empty."
            )
        place, order = _match(row, drawn, by_id.get(row.text("id").strip()))
        if lines.setdefault(place, row.line) != row.line:
            raise row.error(
                f"labels the same comparison as {row.unit} {lines[place]}. Give each rater a "
                "sheet of their own."
            )
        yield place, to_canonical(_WINNERS[winner], order)


def _match(row: Row, drawn: Sequence[SheetRow], named: int | None) -> tuple[int, Order]:
    """The place and the sides of a row's comparison. Its texts settle both, if it still has them.

    They also show whether an answer has changed since it was labelled.
    """
    id_ = row.text("id").strip()
    has_texts = "left" in row.cells and "right" in row.cells
    if named is not None:
        places = [named]
    else:
        # Excel saves the id 007 as 7, and 1-2 as a date.
        places = [
            place
            for place, candidate in enumerate(drawn if has_texts else ())
            if _is_saved_as(candidate.id, id_)
            and _is_saved_as(as_text(candidate.comparison.context), row.text("context"))
        ]
    found: list[tuple[int, Order]] = []
    for place in places:
        _, left, right = map(as_text, drawn[place].texts)
        order, cells = drawn[place].order, (row.text("left"), row.text("right"))
        if left != right and cells == (right, left):  # The study had another seed.
            found.append((place, "BA" if order == "AB" else "AB"))
        elif not has_texts or all(map(_is_saved_as, (left, right), cells)):
            found.append((place, order))
    if len(found) == 1:
        return found[0]
    cause = "has other answers in the study" if named is not None else "is not in the study"
    raise row.error(
        f"the comparison {shortened(id_)!r} {cause}. If the data has changed, take the sheet out "
        "of `labels`, and draw a new one with `judgetape label`."
    )


def _is_saved_as(text: str, cell: str) -> bool:
    """Whether `cell` can be what a spreadsheet has made of `text`."""
    if text == cell:
        return True
    if len(text) < 40 and _LIKE_A_VALUE.fullmatch(text.strip()):
        with suppress(ValueError):
            return f"{float(text):.2e}" == f"{float(cell):.2e}"
        return any(map(str.isdigit, cell)) and len(cell) < 40
    whole, saved = (_NO_LETTER.sub("", folded(side)) for side in (text, cell))
    return whole == saved or (len(cell) > _EXCEL_CELL and whole.startswith(saved))
