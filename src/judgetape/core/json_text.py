"""The one form in which commands print JSON."""

import msgspec


def json_text(document: object) -> str:
    return msgspec.json.format(msgspec.json.encode(document), indent=2).decode()
