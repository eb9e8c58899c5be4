"""What holds in the whole process during replay: no request leaves it, and no key is needed.

vcrpy knows a fixed list of HTTP libraries. This guard lies below them all, for a client that
uses another.
"""

import os
import re
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from judgetape.cassettes.recording import is_loopback
from judgetape.core.errors import CassetteMiss
from judgetape.judges.providers import PROVIDERS
from judgetape.testing.intercept.raising import Block, raised_past_retries

_STAND_IN_KEY = "judgetape-replay-needs-no-key"
_HTTP_REQUEST = re.compile(rb"(GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|CONNECT) \S+ HTTP/|PRI \* ")


class _Guard:
    """Blocks can nest and overlap. The guard is up while each thread's innermost one replays."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: list[tuple[threading.Thread, Block]] = []
        self._patches: ExitStack | None = None

    @contextmanager
    def over(self, block: Block) -> Iterator[None]:
        opened = (threading.current_thread(), block)
        with self._lock:
            self._open.append(opened)
            self._update()
        try:
            yield
        finally:
            with self._lock:
                self._open.remove(opened)
                self._update()

    def _update(self) -> None:
        innermost = dict(self._open).values()
        if innermost and not any(block.record for block in innermost):
            self._patches = self._patches or self._put_up()
        elif self._patches:
            self._patches.close()
            self._patches = None

    def _put_up(self) -> ExitStack:
        patches = ExitStack()
        for name in (provider.key_variable for provider in PROVIDERS.values()):
            if not os.environ.get(name):
                patches.callback(_take_key_out, name, os.environ.get(name))
                os.environ[name] = _STAND_IN_KEY
        for owner, name, is_live in _WAYS_OUT:
            guarded = self._guarded(getattr(owner, name), is_live)
            patches.enter_context(mock.patch.object(owner, name, guarded))
        if real := getattr(socket.socket, "sendmsg", None):
            send = self._guarded(real, lambda own, parts, *_: parts and _sends_http(own, parts[0]))

            def sendmsg(own: object, parts: Any, *rest: Any) -> Any:
                # asyncio passes an iterator, which a look would use up.
                return send(own, list(parts), *rest)

            patches.enter_context(mock.patch.object(socket.socket, "sendmsg", sendmsg))
        return patches

    def _guarded(self, real: Callable[..., Any], is_live: Callable[..., object]) -> Any:
        def guarded(*arguments: Any, **options: Any) -> Any:
            if is_live(*arguments, **options):
                for _, block in self._open[-1:]:
                    raise raised_past_retries(block, _slipped_past(block))
            return real(*arguments, **options)

        return guarded


def _take_key_out(name: str, before: str | None) -> None:
    if os.environ.get(name) == _STAND_IN_KEY:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before


def _is_remote(host: str | bytes | None, *_: object, **__: object) -> bool:
    name = host.decode() if isinstance(host, bytes) else host
    return bool(name) and not is_loopback(f"//[{name}]" if ":" in str(name) else f"//{name}")


def _connects_away(_: object, address: object) -> bool:
    return isinstance(address, tuple) and isinstance(address[0], str) and _is_remote(address[0])


def _sends_http(_: object, data: Any, *__: object, **___: object) -> object:
    """Local databases and event loops use sockets too, and a connection may be open already."""
    return _HTTP_REQUEST.match(data)


_WAYS_OUT: tuple[tuple[object, str, Callable[..., object]], ...] = (
    (socket, "getaddrinfo", _is_remote),
    (socket.socket, "connect", _connects_away),
    (socket.socket, "connect_ex", _connects_away),
    (socket.socket, "send", _sends_http),
    (socket.socket, "sendall", _sends_http),
    (ssl.SSLSocket, "send", _sends_http),
    (ssl.SSLObject, "write", _sends_http),
)


def _slipped_past(block: Block) -> CassetteMiss:
    return CassetteMiss(
        f"{block.folder}: a call went round the cassette, and was stopped unsent.\n"
        "Replay reaches no other machine, and sends no HTTP.\n"
        "If a fixture of wider scope made the call, give it a use_cassette block.\n"
        "Otherwise vcrpy does not know this HTTP library: upgrade it, or use another."
    )


offline_unless_recording = _Guard().over
