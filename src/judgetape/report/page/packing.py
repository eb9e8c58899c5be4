"""JSON lines, compressed for the browser's own `DecompressionStream("deflate-raw")`.

Each line is compressed by itself and ends on a whole byte. So its cost is known as soon as it is
written, and any choice of lines, in any order, can be joined into one stream.
"""

import zlib
from base64 import b64encode
from collections.abc import Iterable

import msgspec

_LEVEL = 3
"""Higher levels take twice the time for a tenth less."""
_LAST_BLOCK = b"\x03\x00"


def packed_line(value: object) -> bytes:
    packer = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS)
    return packer.compress(msgspec.json.encode(value) + b"\n") + packer.flush(zlib.Z_SYNC_FLUSH)


def pack_of(lines: Iterable[bytes]) -> str:
    """Packed lines as the text of one element."""
    return b64encode(b"".join([*lines, _LAST_BLOCK])).decode()


def script_json(text: str) -> str:
    """JSON that no text within it can close a script element with."""
    return msgspec.json.format(text, indent=-1).replace("<", "\\u003c")
