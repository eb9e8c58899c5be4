"""What holds in the whole process during replay: no request leaves it, and no key is needed.

vcrpy knows a fixed list of HTTP libraries. This guard lies below them all, for a client that
uses another.
"""

import os
import re
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock
from urllib.parse import urlsplit
from urllib.request import getproxies

from judgetape.cassettes.recording import is_loopback
from judgetape.core.errors import CassetteMiss
from judgetape.testing.intercept.block import (
    Answerer,
    Block,
    letting_tests_expect_errors,
    raised_past_retries,
)
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.subprocesses import (
    ParentsBlock,
    Subprocesses,
    stopped_in_subprocess,
)

_STAND_IN_KEY = "judgetape-replay-needs-no-key"
_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
"""No more than these, since code may choose its provider by the keys that are set."""
_HTTP_REQUEST = re.compile(
    rb"(GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|CONNECT|PRI) (\S+) HTTP/"
    rb"(?:(?:[^\n]*\n){1,100}?(?i:host): *(\S+))?"
)
_ADDRESSES_THAT_PASS: set[str] = set()
"""Those that the hosts of `passthrough` were found at."""


class _Guard:
    """Blocks can nest and overlap. The guard is up while each thread's innermost one replays."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: list[tuple[threading.Thread, Block]] = []
        self._patches: dict[str, ExitStack] = {}
        self._subprocesses = Subprocesses(self._block_of_subprocesses)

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

    def skip_sdk_waits(self) -> None:
        """An SDK that is played an error tries again, and gets the same. It need not wait."""
        with self._lock:
            for sdk in ("openai", "anthropic", "groq", "cerebras.cloud.sdk"):
                clients = sys.modules.get(f"{sdk}._base_client")
                for name, skip in (("SyncAPIClient", _no_wait), ("AsyncAPIClient", _no_await)):
                    kind = getattr(clients, name, None)
                    if "sockets" in self._patches and getattr(kind, _WAIT, skip) is not skip:
                        self._patches["sockets"].enter_context(mock.patch.object(kind, _WAIT, skip))

    def _update(self) -> None:
        is_offline = self._offline_block() is not None
        replays = is_offline and any(block.folder for block in dict(self._open).values())
        self._set("raises", bool(self._open), lambda: letting_tests_expect_errors(self._blocks))
        self._set("sockets", is_offline, self._guard_sockets)
        stops_subprocesses = self._block_of_subprocesses() is not None
        self._set("subprocesses", stops_subprocesses, self._subprocesses.kept_offline)
        self._set("keys", replays, _stand_in_keys)

    def _set(self, name: str, is_wanted: bool, put_up: Callable[[], ExitStack]) -> None:
        if is_wanted and name not in self._patches:
            self._patches[name] = put_up()
        elif not is_wanted and name in self._patches:
            self._patches.pop(name).close()

    def _blocks(self) -> list[Block]:
        return [block for _, block in self._open]

    def _offline_block(self) -> Block | None:
        """The block that a stray call is held against. None unless the guard is to be up."""
        blocks = dict(self._open)
        if not blocks or any(block.record for block in blocks.values()):
            return None
        return blocks.get(threading.current_thread(), [*blocks.values()][-1])

    def _block_of_subprocesses(self) -> Block | None:
        """A recording stops their calls too, since it would pay for them and store nothing."""
        innermost = [*dict(self._open).values()]
        has_cassettes = innermost and all(isinstance(block, Answerer) for block in innermost)
        return self._offline_block() or (innermost[-1] if has_cassettes else None)

    def _guard_sockets(self) -> ExitStack:
        patches = ExitStack()
        patches.callback(_ADDRESSES_THAT_PASS.clear)
        for owner, name, place_of in _WAYS_OUT:
            guarded = self._guarded(getattr(owner, name), place_of)
            patches.enter_context(mock.patch.object(owner, name, guarded))
        look_up = self._guarded(socket.getaddrinfo, _host_away)

        def getaddrinfo(host: Any, *rest: Any, **options: Any) -> Any:
            found = look_up(host, *rest, **options)
            _ADDRESSES_THAT_PASS.update(address[4][0] for address in found or ())
            return found

        patches.enter_context(mock.patch.object(socket, "getaddrinfo", getaddrinfo))
        if real := getattr(socket.socket, "sendmsg", None):
            send = self._guarded(
                real, lambda rules, plug, parts, *_: _url_sent(rules, plug, *parts)
            )

            def sendmsg(plug: object, parts: Any, *rest: Any) -> Any:
                # asyncio passes an iterator, which a look would use up.
                return send(plug, list(parts), *rest)

            patches.enter_context(mock.patch.object(socket.socket, "sendmsg", sendmsg))
        return patches

    def _guarded(self, real: Callable[..., Any], place_of: Callable[..., str | None]) -> Any:
        """`place_of` gives the place that a call would reach, unless it may."""

        def guarded(*arguments: Any, **options: Any) -> Any:
            block, blocks = self._offline_block(), dict(self._open).values()
            if block and all(place_of(other.rules, *arguments, **options) for other in blocks):
                place = str(place_of(block.rules, *arguments, **options))
                if block.stops(place):
                    self.skip_sdk_waits()
                    raise raised_past_retries(block, _stopped(block, place))
            return real(*arguments, **options)

        return guarded


_WAIT = "_sleep_for_retry"


def _no_wait(*_: object, **__: object) -> None:
    pass


async def _no_await(*_: object, **__: object) -> None:
    pass


def _stand_in_keys() -> ExitStack:
    keys = ExitStack()
    for name in _KEY_VARIABLES:
        if not os.environ.get(name):
            keys.callback(_take_key_out, name, os.environ.get(name))
            os.environ[name] = _STAND_IN_KEY
    return keys


def _take_key_out(name: str, before: str | None) -> None:
    if os.environ.get(name) == _STAND_IN_KEY:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before


def _host_away(rules: Rules, host: str | bytes | None, *_: object, **__: object) -> str | None:
    name = host.decode() if isinstance(host, bytes) else host
    if not name or is_loopback(f"//[{name}]" if ":" in name else f"//{name}"):
        return None
    if rules.passthrough:
        proxies = {urlsplit(url).hostname for url in getproxies().values()}
        if name in _ADDRESSES_THAT_PASS or name in proxies or rules.may_pass_to(name):
            return None
    return name


def _address_away(rules: Rules, _: object, address: object) -> str | None:
    is_a_host = isinstance(address, tuple) and isinstance(address[0], str)
    return _host_away(rules, address[0]) if is_a_host else None  # type: ignore[index]


def _url_sent(rules: Rules, _: object, data: Any = b"", *__: object, **___: object) -> str | None:
    """Local databases and event loops use sockets too, and a connection may be open already."""
    request = _HTTP_REQUEST.match(data)
    if not request:
        return None
    method, target, host = (bytes(part or b"").decode("latin-1") for part in request.groups())
    if method == "PRI":
        # HTTP/2 hides its addresses, so the check of the host has to do.
        return None if rules.passthrough else "a server, by HTTP/2"
    if method == "CONNECT":
        return _host_away(rules, target.rpartition(":")[0])
    urls = [target] if "://" in target else [f"{s}://{host}{target}" for s in ("http", "https")]
    return None if any(map(rules.lets_pass, urls)) else host or "a server"


_WAYS_OUT: tuple[tuple[object, str, Callable[..., str | None]], ...] = (
    (socket.socket, "connect", _address_away),
    (socket.socket, "connect_ex", _address_away),
    (socket.socket, "send", _url_sent),
    (socket.socket, "sendall", _url_sent),
    (ssl.SSLSocket, "send", _url_sent),
    (ssl.SSLObject, "write", _url_sent),
)


def _stopped(block: Block, place: str) -> CassetteMiss:
    if isinstance(block, ParentsBlock):
        return stopped_in_subprocess(block, place)
    if block.folder is None:
        return CassetteMiss(
            f"A test without a cassette made a call to {place}, which was stopped unsent, as "
            "judgetape_block_network is set.\n"
            "Mark the test with @pytest.mark.judgetape, or name the host in judgetape_passthrough."
        )
    return CassetteMiss(
        f"{block.folder}: a call to {place} went round the cassette, and was stopped unsent.\n"
        "Replay reaches no other machine, and sends no HTTP.\n"
        "If a fixture of wider scope made the call, give it a use_cassette block.\n"
        "If the call is meant to be live, name its host in passthrough.\n"
        "Otherwise vcrpy does not know this HTTP library: upgrade it, or use another."
    )


_GUARD = _Guard()
offline_unless_recording = _GUARD.over
skip_sdk_waits = _GUARD.skip_sdk_waits
FOR_LIFE = ExitStack()
"""What a worker or a subprocess keeps up until it ends."""


def stay_offline_with_parent() -> None:
    FOR_LIFE.enter_context(offline_unless_recording(ParentsBlock()))
