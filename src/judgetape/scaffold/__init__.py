"""Ready-made studies, written into a folder without overwriting anything in it."""

import filecmp
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from judgetape.core.errors import InputError
from judgetape.core.files import replacing
from judgetape.data.reader import write_comparisons
from judgetape.data.synthetic import synthetic_comparisons

PAPER_DATASETS = ("helpsteer3", "feedbackqa", "coval")
PAPER_SAMPLE = 500

_STARTER_SAMPLE = 60
_GUARDS = {"test_study.py": "test_study.py.txt", ".github/workflows/judgetape.yml": "workflow.yml"}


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
