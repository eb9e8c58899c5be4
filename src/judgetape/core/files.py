"""Opening and saving files, with errors that name the file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from judgetape.core.errors import InputError

PathLike = str | os.PathLike[str]

_DEVICE_FOLDERS = (Path("/dev"), Path("/dev/fd"))
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def is_lfs_pointer(path: Path) -> bool:
    """Whether `path` is the stand-in that a clone without Git LFS has in place of a file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(len(_LFS_POINTER)) == _LFS_POINTER
    return False


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which reading `path` can fail into our own error."""
    if is_lfs_pointer(path):
        raise InputError(
            f"{path}: is only a Git LFS pointer. To fetch the file itself, run `git lfs install` "
            "and `git lfs pull`. In GitHub Actions, give actions/checkout `lfs: true`."
        )
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        in_excel = ", which Excel calls CSV UTF-8" * (path.suffix.lower() == ".csv")
        raise InputError(f"{path}: is not UTF-8 text. Save it again as UTF-8{in_excel}.") from None
    except RecursionError:
        raise InputError(f"{path}: lists or objects are nested too deeply. Flatten them.") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write to `path` into our own error."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all, so that a crash keeps the old one."""
    target = path.resolve()
    draft = target.parent / f".{os.urandom(6).hex()}.tmp"
    with writing(path):
        if path.parent in _DEVICE_FOLDERS or path.is_fifo():
            # Standard output may lead to a file that holds other output, so it is only added to.
            with path.open("ab") as stream:
                yield stream
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())
