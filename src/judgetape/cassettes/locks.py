"""Locks between processes that share a cassette. The system drops them when a process dies."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from judgetape.cassettes.recording import digest_of
from judgetape.core.files import writing

if TYPE_CHECKING:
    from filelock import BaseFileLock

_LOCKS = ".locks"


def cassette_lock(folder: Path, name: str) -> "BaseFileLock":
    from filelock import FileLock

    locks = folder / _LOCKS
    locks.mkdir(parents=True, exist_ok=True)
    ignore_file = locks / ".gitignore"
    if not ignore_file.exists():
        ignore_file.write_text("*\n")
    return FileLock(locks / f"{name}.lock", thread_local=False)


def remove_locks(folder: Path) -> None:
    """For a cassette that is being deleted."""
    shutil.rmtree(folder / _LOCKS, ignore_errors=True)


def lock_names(folder: Path, prefix: str) -> list[str]:
    """Those that may be held now."""
    return sorted(path.stem for path in (folder / _LOCKS).glob(f"{prefix}*.lock"))


def acquired_at_once(lock: "BaseFileLock") -> bool:
    try:
        lock.acquire(timeout=0)
    except TimeoutError:
        return False
    return True


class CallLocks:
    """One recorder's claims on calls in flight, so that processes buy each call only once.

    A claim is a small file that names its owner's lock. So any number of them needs one open
    file, and they lapse when the owner dies. Not safe to share between threads.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = f"owner-{os.urandom(8).hex()}"
        self._held: set[Path] = set()
        self._alive = ExitStack()
        with writing(folder):
            self._turn = cassette_lock(folder, "claims")
            lock = cassette_lock(folder, self._name)
            self._alive.callback(Path(lock.lock_file).unlink, missing_ok=True)
            self._alive.enter_context(lock)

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
