"""Keeping the subprocesses of a block offline. No cassette answers their calls.

A subprocess is told to use a proxy on this machine, which refuses every call and fails the block.
Python's clients are often told to ignore proxies, so a Python subprocess also puts up the guard of
offline.py as it starts, and reports to the same port.
"""

import json
import os
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import wraps
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from judgetape.core.errors import CassetteMiss
from judgetape.testing.intercept.block import Block
from judgetape.testing.intercept.rules import Rules

_HANDED_ON = "JUDGETAPE_BLOCK"
_STARTUP = str(Path(__file__).with_name("startup"))
_REFUSAL = b"HTTP/1.1 403 Stopped by judgetape\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_SECONDS = 10


class Subprocesses:
    """`offline_block` gives the block that keeps subprocesses offline now, if any does."""

    def __init__(self, offline_block: Callable[[], Block | None]) -> None:
        self._offline_block = offline_block
        self._ports: dict[int, int] = {}
        """By process id, since a forked process lacks the thread that listens."""

    def kept_offline(self) -> ExitStack:
        real_start, real_system = subprocess.Popen.__init__, os.system

        @wraps(real_start)
        def start(*arguments: Any, **options: Any) -> None:
            given = options.get("env")
            environment = {**(os.environ if given is None else given)}
            options["env"] = environment | self._settings(environment)
            real_start(*arguments, **options)

        def system(command: Any) -> int:
            with mock.patch.dict(os.environ, self._settings(os.environ)):
                return real_system(command)

        patches = ExitStack()
        patches.enter_context(mock.patch.object(subprocess.Popen, "__init__", start))
        patches.enter_context(mock.patch.object(os, "system", system))
        return patches

    def _settings(self, environment: Mapping[str, str]) -> dict[str, str]:
        if (block := self._offline_block()) is None:
            return {}
        port = self._port()
        names = ("http_proxy", "https_proxy", "all_proxy")
        settings = dict.fromkeys(names, f"http://127.0.0.1:{port}")
        settings["no_proxy"] = ",".join(block.rules.passing_hosts())
        settings |= {name.upper(): value for name, value in settings.items()}
        paths = filter(None, [_STARTUP, environment.get("PYTHONPATH")])
        settings |= {"NODE_USE_ENV_PROXY": "1", "PYTHONPATH": os.pathsep.join(paths)}
        before = {name: environment.get(name) for name in settings}
        return settings | {_HANDED_ON: json.dumps([port, block.rules.passthrough, before])}

    def _port(self) -> int:
        if os.getpid() not in self._ports:
            server = socket.create_server(("127.0.0.1", 0))
            threading.Thread(target=self._refuse_calls, args=[server], daemon=True).start()
            self._ports[os.getpid()] = server.getsockname()[1]
        return self._ports[os.getpid()]

    def _refuse_calls(self, server: socket.socket) -> None:
        while True:
            with suppress(OSError, ValueError, IndexError), server.accept()[0] as connection:
                connection.settimeout(_SECONDS)
                target = connection.recv(65_536).split()[1].decode("latin-1")
                host = urlsplit(target if "://" in target else f"//{target}").hostname
                block = self._offline_block()
                if block and block.stops(str(host)):
                    block.note(stopped_in_subprocess(block, str(host)))
                    connection.sendall(_REFUSAL)


class ParentsBlock(Block):
    """In a Python subprocess: the block that started it, or any that is open there later."""

    def __init__(self) -> None:
        self._port, passthrough, before = json.loads(os.environ.pop(_HANDED_ON))
        super().__init__(None, False, Rules(passthrough=tuple(passthrough)))
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})

    def stops(self, place: str) -> bool:
        address = ("127.0.0.1", self._port)
        with suppress(OSError), socket.create_connection(address, _SECONDS) as connection:
            connection.sendall(f"MAY-I-CALL {place.replace(' ', '-')}\n".encode())
            return bool(connection.recv(len(_REFUSAL)))
        return False


def stopped_in_subprocess(block: Block, host: str) -> CassetteMiss:
    return CassetteMiss(
        f"{block.folder or 'judgetape'}: a subprocess made a call to {host}, which "
        "was stopped unsent. A cassette does not reach into a subprocess.\n"
        "Open use_cassette within the subprocess, or start it with multiprocessing.\n"
        "If the call is meant to be live, name its host in passthrough."
    )
