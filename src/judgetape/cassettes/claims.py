"""Claims on calls in flight, so that processes which share a cassette buy each call once."""

import os
from contextlib import ExitStack
from pathlib import Path

from judgetape.cassettes.locks import acquired_at_once, cassette_lock
from judgetape.cassettes.recording import digest_of
from judgetape.core.files import writing


class Claims:
    """One recorder's. Not safe to share between threads.

    A claim is a small file that names its owner's lock. So any number of them needs one open
    file, and they lapse when the owner dies.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = f"owner-{os.urandom(8).hex()}"
        self._held: set[Path] = set()
        self._alive = ExitStack()
        with writing(folder):
            self._turn = cassette_lock(folder, "claims")
            own = cassette_lock(folder, self._name)
            self._alive.callback(Path(own.lock_file).unlink, missing_ok=True)
            self._alive.enter_context(own)

    def take(self, call: object) -> bool:
        """False while another recorder is making `call`."""
        path = self._path(call)
        with writing(self._folder), self._turn:
            if path not in self._held and self._is_held_by_another(path):
                return False
            path.write_text(self._name)
        self._held.add(path)
        return True

    def give_up(self, call: object) -> None:
        if (path := self._path(call)) in self._held:
            self._held.remove(path)
            with self._turn:
                path.unlink(missing_ok=True)

    def close(self) -> None:
        while self._held:
            with self._turn:
                self._held.pop().unlink(missing_ok=True)
        self._alive.close()

    def _path(self, call: object) -> Path:
        return Path(self._turn.lock_file).with_name(f"{digest_of(ascii(call).encode())[:32]}.claim")

    def _is_held_by_another(self, path: Path) -> bool:
        name = path.read_text() if path.exists() else ""
        if not name.removeprefix("owner-").isalnum():
            return False
        owner = cassette_lock(self._folder, name)
        if not acquired_at_once(owner):
            return True
        owner.release()
        return False
