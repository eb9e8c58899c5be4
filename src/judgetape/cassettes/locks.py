"""Locks between processes that share a cassette. The system drops them when a process dies."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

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
