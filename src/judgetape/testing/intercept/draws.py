"""Labels, with which identical requests keep their replies in any order."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

current_label: ContextVar[str] = ContextVar("judgetape_draw", default="")


@contextmanager
def draw(label: str | int) -> Iterator[None]:
    """Within a `with` block, label the calls of this thread or task.

    Identical requests normally get their recorded replies in the order in which they start. With a
    label, each keeps its own reply in any order.

    `label` is any text or number that is the same in each run, such as a sample's index. One `draw`
    block may stand within another. Outside a cassette this does nothing.
    """
    outer = current_label.get()
    token = current_label.set(f"{outer}/{label}" if outer else str(label))
    try:
        yield
    finally:
        current_label.reset(token)
