"""JSON values: the one form in which commands print them, and the texts that they hold."""

from collections.abc import Iterator

import msgspec


def json_text(document: object) -> str:
    return msgspec.json.format(msgspec.json.encode(document), indent=2).decode()


def texts_in(value: object) -> Iterator[str]:
    """Every text among the values, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)
