"""Ready-made studies, written into a folder without overwriting anything in it."""

import filecmp
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from judgetape.core.errors import InputError
from judgetape.core.files import replacing
from judgetape.data.reader import write_comparisons
from judgetape.data.synthetic import synthetic_comparisons
from judgetape.scaffold.origin import installed_origin

PAPER_DATASETS = ("helpsteer3", "feedbackqa", "coval")
PAPER_SAMPLE = 500
WORKFLOW = ".github/workflows/judgetape.yml"

_STARTER_SAMPLE = 60
_GUARDS = {"test_study.py": "test_study.py.txt", WORKFLOW: "workflow.yml"}


def write_starter(folder: Path) -> Path:
    return _write(folder, {"study.toml": "starter.toml", **_GUARDS}, {"pairs": _STARTER_SAMPLE})


def write_replication(folder: Path) -> Path:
    studies = {"study.toml": "replication.toml", "simulated.toml": "simulated.toml"}
    return _write(folder, studies | _GUARDS, {})


def write_demo(folder: Path, size: int = PAPER_SAMPLE) -> Path:
    return _write(folder, {"study.toml": "simulated.toml"}, dict.fromkeys(PAPER_DATASETS, size))


def _write(folder: Path, templates: Mapping[str, str], samples: Mapping[str, int]) -> Path:
    with TemporaryDirectory() as scratch:
        sources = {name: Path(__file__).with_name(source) for name, source in templates.items()}
        if WORKFLOW in sources:
            sources[WORKFLOW] = _pinned(sources[WORKFLOW], Path(scratch))
        for dataset, size in samples.items():
            path = sources[f"data/{dataset}.jsonl"] = Path(scratch, f"{dataset}.jsonl")
            write_comparisons(path, synthetic_comparisons(size, dataset=dataset))
        for name, source in sources.items():
            if (folder / name).exists() and not filecmp.cmp(source, folder / name, shallow=False):
                raise InputError(
                    f"{folder / name}: is already there, and would be lost. Name another folder."
                )
        for name, source in sources.items():
            with source.open("rb") as original, replacing(folder / name) as copy:
                shutil.copyfileobj(original, copy)
    return folder / "study.toml"


def _pinned(workflow: Path, scratch: Path) -> Path:
    text = workflow.read_text("utf-8").replace("@PYTHON@", "{}.{}".format(*sys.version_info))
    text = text.replace("@REQUIREMENT@", shlex.quote(installed_origin().requirement))
    (scratch / workflow.name).write_text(text, "utf-8", newline="\n")
    return scratch / workflow.name
