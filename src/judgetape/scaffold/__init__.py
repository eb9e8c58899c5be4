"""Ready-made studies, written into a folder without overwriting anything in it."""

import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from judgetape.data.reader import encoded_comparisons
from judgetape.data.synthetic import synthetic_comparisons
from judgetape.scaffold.origin import installed_origin
from judgetape.tabular.rows import save

PAPER_DATASETS = ("helpsteer3", "feedbackqa", "coval")
PAPER_SAMPLE = 500

_STARTER_SAMPLE = 60


def write_starter(folder: Path) -> Path:
    study = {"study.toml": _template("starter.toml")}
    return _write(folder, study | _synthetic("pairs", _STARTER_SAMPLE) | _guards(folder))


def write_replication(folder: Path) -> Path:
    studies = {
        "study.toml": _template("replication.toml"),
        "simulated.toml": _template("simulated.toml"),
    }
    return _write(folder, studies | _guards(folder))


def write_demo(folder: Path, size: int = PAPER_SAMPLE) -> Path:
    files = {"study.toml": _template("simulated.toml")}
    for dataset in PAPER_DATASETS:
        files |= _synthetic(dataset, size)
    return _write(folder, files)


def workflow_of(folder: Path) -> tuple[Path, str]:
    """The path and the text of a study's workflow. GitHub runs only those at a repository's top."""
    folder = folder.resolve()
    top = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), folder)
    within = folder.relative_to(top)
    path = top / ".github/workflows" / f"{'-'.join(['judgetape', *within.parts])}.yml"
    slots = {
        "@PYTHON@": "{}.{}".format(*sys.version_info),
        "@REQUIREMENT@": shlex.quote(installed_origin().requirement),
        '"@FOLDER@"': json.dumps(within.as_posix(), ensure_ascii=False),
        '"@WORKFLOW@"': json.dumps(path.relative_to(top).as_posix(), ensure_ascii=False),
        '"@NAME@"': json.dumps(path.stem, ensure_ascii=False),
    }
    text = _template("workflow.yml")
    for slot, value in slots.items():
        text = text.replace(slot, value)
    return path, text


def _template(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _guards(folder: Path) -> dict[str, str]:
    path, workflow = workflow_of(folder)
    return {"test_study.py": _template("test_study.py.txt"), str(path): workflow}


def _synthetic(dataset: str, size: int) -> dict[str, str]:
    name, comparisons = f"data/{dataset}.jsonl", synthetic_comparisons(size, dataset=dataset)
    return {name: encoded_comparisons(Path(name), comparisons).decode()}


def _write(folder: Path, files: Mapping[str, str]) -> Path:
    save({folder / name: text.encode() for name, text in files.items()}, "Name another folder.")
    return folder / "study.toml"
