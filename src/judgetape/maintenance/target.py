"""The cassette that a command was pointed at."""

from pathlib import Path

from judgetape.cassettes.file import SUFFIXES
from judgetape.cassettes.store import cassette_paths
from judgetape.core.errors import InputError
from judgetape.study.definition import StudyDefinition


def cassette_at(path: Path, must_exist: bool = True) -> tuple[Path, StudyDefinition | None]:
    """The cassette that `path` is, or that the study there names."""
    if path.suffix.lower() == ".toml" or (path / "study.toml").is_file():
        study = StudyDefinition.load(path)
        return study.cassette, study
    if path.is_file():
        raise InputError(f"{path}: is no study file, and a cassette is a folder. Name one of them.")
    if must_exist and not path.exists():
        raise InputError(f"{path}: no such cassette or study. Check the path.")
    files_below = (file for suffix in SUFFIXES for file in path.rglob(f"*{suffix}"))
    if must_exist and not cassette_paths(path) and (below := next(files_below, None)):
        # Otherwise `verify cassettes/` would pass without reading a line.
        raise InputError(f"{path}: holds no calls itself. Name a cassette, such as {below.parent}.")
    return path, None
