"""Repeats of a request are separate draws. They replay in order, or by the caller's label."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

from judgetape.cassettes.file import Entry

current_label: ContextVar[str] = ContextVar("judgetape_draw", default="")


@contextmanager
def draw(label: str | int) -> Iterator[None]:
    """Label the calls of this thread or task, so that they keep their replies in any order.

    Labels nest. Outside a cassette this does nothing.
    """
    outer = current_label.get()
    token = current_label.set(f"{outer}/{label}" if outer else str(label))
    try:
        yield
    finally:
        current_label.reset(token)


def in_draw_order(entries: Iterable[Entry]) -> dict[int, Entry]:
    """One request's replies by draw.

    Where two processes made the same draw, the earlier reply keeps it and the other takes the
    first free one, so that every paid reply can be played.
    """
    distinct = {(entry.key.repeat, entry.time, entry.id): entry for entry in entries}
    draws: dict[int, Entry] = {}
    spares = [
        entry
        for (number, *_), entry in sorted(distinct.items())
        if draws.setdefault(number, entry) is not entry
    ]
    free = (number for number in count(1) if number not in draws)
    draws |= dict(zip(free, spares, strict=False))
    return dict(sorted(draws.items()))
