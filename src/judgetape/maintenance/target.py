"""The cassettes that a command was pointed at."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from judgetape.cassettes.file import SUFFIXES
from judgetape.cassettes.store import WRITING, cassette_paths
from judgetape.cassettes.tidy import is_finished
from judgetape.core.errors import InputError
from judgetape.core.files import reading

if TYPE_CHECKING:
    from judgetape.study.definition import StudyDefinition

_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")


def cassette_at(path: Path, must_exist: bool = True) -> tuple[Path, "StudyDefinition | None"]:
    """The cassette that `path` is, or that the study there names."""
    if path.suffix.lower() == ".toml" or (path / "study.toml").is_file():
        # Slow to import, and not needed for a cassette alone.
        from judgetape.study.definition import StudyDefinition

        study = StudyDefinition.load(path)
        return study.cassette, study
    if path.is_file():
        raise InputError(f"{path}: is no study file, and a cassette is a folder. Name one of them.")
    if must_exist and not path.exists():
        raise InputError(f"{path}: no such cassette or study. Check the path.")
    files_below = (file for suffix in SUFFIXES for file in path.rglob(f"*{suffix}"))
    if must_exist and not cassette_paths(path) and (below := next(files_below, None)):
        raise InputError(f"{path}: holds no calls itself. Name a cassette, such as {below.parent}.")
    return path, None


def cassettes_at(path: Path) -> dict[Path, "StudyDefinition | None"]:
    """Like `cassette_at`, but a folder stands for every cassette within it too."""
    below = [folder for folder, names in folders_under(path) if _holds_calls(folder, names)]
    found: dict[Path, StudyDefinition | None] = dict.fromkeys(below)
    if not below or (path / "study.toml").is_file():
        named, study = cassette_at(path)
        found = {named: study} | {
            other: None for other in below if other.resolve() != named.resolve()
        }
    return found


def folders_under(top: Path, depth: int | None = None) -> Iterator[tuple[Path, list[str]]]:
    """Each with the names of its files. Hidden folders and installed packages are left out."""
    for name, folders, files in os.walk(top):
        folder = Path(name)
        is_deepest = len(folder.parts) - len(top.parts) == depth
        folders[:] = sorted(
            child
            for child in folders
            if not (is_deepest or child[0] == "." or child in _NOT_SEARCHED)
        )
        yield folder, files


def _holds_calls(folder: Path, names: list[str]) -> bool:
    """Data files are JSON Lines too, so a file must have a cassette's name or its first field."""
    paths = [folder / name for name in names if name.endswith(SUFFIXES)]
    if any(is_finished(path) or path.name.startswith((WRITING, "calls.")) for path in paths):
        return True
    for path in filter(Path.is_file, paths):
        with reading(path), path.open("rb") as stream:
            if stream.read(20).replace(b" ", b"").startswith(b'{"format":1,"judge'):
                return True
    return False
