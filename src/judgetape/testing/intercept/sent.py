"""A user's own HTTP request as plain values, whichever library sent it."""

import asyncio
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from io import IOBase
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from judgetape.cassettes.credentials import is_secret_header
from judgetape.cassettes.recording import digest_of
from judgetape.core.errors import InputError

_KEY_STARTS = ("Bearer ", "Basic ", "sk-")
_label: ContextVar[str] = ContextVar("judgetape_draw", default="")


@contextmanager
def draw(label: str | int) -> Iterator[None]:
    """Within a `with` block, label the calls of this thread or task.

    Identical requests normally get their recorded replies in the order in which they start. With a
    label, each keeps its own reply in any order.

    `label` is any text or number that is the same in each run, such as a sample's index. One `draw`
    block may stand within another. Outside a cassette this does nothing.
    """
    outer = _label.get()
    token = _label.set(f"{outer}/{label}" if outer else str(label))
    try:
        yield
    finally:
        _label.reset(token)


class Sent(NamedTuple):
    """A request as plain values, which a worker process can hand on."""

    method: str
    url: str
    headers: dict[str, str]
    """By their names in lower case."""
    content: bytes
    label: str = ""
    """What `draw` has labelled it."""
    caller: object = None
    """Tells apart the threads and tasks that have calls in flight."""

    @property
    def retries(self) -> str | None:
        """How often the SDK has tried this call already. None if the sender does not say."""
        return self.headers.get("x-stainless-retry-count")

    @property
    def keys(self) -> list[str]:
        """The secrets in its headers, and the password in its address."""
        keys = [
            value.rpartition(" ")[2]
            for name, value in self.headers.items()
            if is_secret_header(name) or value.startswith(_KEY_STARTS)
        ]
        password = urlsplit(self.url).password if "@" in self.url else None
        return [key for key in (*keys, password) if key]

    @property
    def is_a_form(self) -> bool:
        """urllib calls every body a form, JSON too."""
        kind = self.headers.get("content-type", "")
        is_named_so = kind.startswith("application/x-www-form-urlencoded")
        return is_named_so and not self.content.lstrip().startswith((b"{", b"[", b"<"))


def sent_of(request: Any) -> Sent:
    """Read one of vcrpy's requests, in the thread or task that is sending it."""
    headers = {
        name: value if type(value) is str else _text_of(value)
        for name, value in request.headers.lower_items()
    }
    content = _bytes_of(request.body)
    return Sent(request.method.upper(), request.uri, headers, content, _label.get(), _caller())


def _caller() -> object:
    try:
        return os.getpid(), id(asyncio.current_task())
    except RuntimeError:
        return os.getpid(), threading.get_ident()


def _text_of(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _bytes_of(body: Any) -> bytes:
    if body is None or isinstance(body, bytes | bytearray):
        return bytes(body or b"")
    if isinstance(body, str):
        return body.encode(errors="surrogatepass")
    if isinstance(body, IOBase):
        return _bytes_of(body.read())
    if isinstance(body, Iterator):
        parts = list(body)
        # vcrpy makes a list of whatever can be iterated, a memoryview and a form's pairs too.
        if all(isinstance(part, bytes | bytearray | str) for part in parts):
            return b"".join(map(_bytes_of, parts))
        body = parts
    # aiohttp's `json=` and `data=` arrive as the caller gave them.
    return json.dumps(body, default=_plain).encode()


def _plain(value: Any) -> Any:
    """What stands for a part of a body that is no JSON: a file, a form or a date."""
    if isinstance(value, bytes | bytearray):
        return digest_of(bytes(value))
    if isinstance(value, IOBase) and value.seekable():
        start, content = value.tell(), _bytes_of(value.read())
        value.seek(start)
        return content
    if hasattr(value, "items"):
        return list(value.items())
    for name in ("_fields", "_parts", "_value"):
        # aiohttp's FormData, MultipartWriter and Payload.
        if type(value).__module__.startswith("aiohttp") and hasattr(value, name):
            return getattr(value, name)
    if " at 0x" in (text := str(value)):
        raise InputError(
            f"A request body with a {type(value).__name__} cannot be matched. "
            "Send bytes in its place, or name the address in passthrough."
        )
    return text
