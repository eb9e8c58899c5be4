"""What differs between a request and a recorded one, in a few lines."""

import json
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

from judgetape.core.text import one_line, shortened

_MOST_DIFFERENCES = 4
_ABSENT = object()


def differences(recorded: Any, now: Any, place: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each place at which two JSON values differ, with the value on each side."""
    if isinstance(recorded, dict) and isinstance(now, dict):
        if recorded.keys() == now.keys() and list(recorded) != list(now):
            yield f"{place} (order of keys)", list(recorded), list(now)
        for key in {**recorded, **now}:
            inner = f"{place}.{key}" if place else key
            yield from differences(recorded.get(key, _ABSENT), now.get(key, _ABSENT), inner)
    elif isinstance(recorded, list) and isinstance(now, list) and len(recorded) == len(now):
        for index, pair in enumerate(zip(recorded, now, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif recorded != now or type(recorded) is not type(now):
        yield place, recorded, now


def describe_difference(recorded: Any, now: Any) -> str:
    found = list(differences(recorded, now))
    lines = []
    for place, old, new in found[:_MOST_DIFFERENCES]:
        old_text, new_text = _as_text(old), _as_text(new)
        start = max(0, len(commonprefix([old_text, new_text])) - 24)  # noqa: RUF071
        lines.append(f"  {one_line(place.removeprefix('body.'))}")
        for side, text in (("recorded:", old_text), ("now:     ", new_text)):
            lines.append(f"    {side} {'…' if start else ''}{shortened(text[start:], 64)}")
    if len(found) > _MOST_DIFFERENCES:
        lines.append(f"  and {len(found) - _MOST_DIFFERENCES} more")
    return "\n".join(lines)


def _as_text(value: Any) -> str:
    return "(absent)" if value is _ABSENT else json.dumps(value, ensure_ascii=False)
