"""Ready-made studies, written into a folder without overwriting anything in it."""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from judgetape.core.comparison import WRITERS, Comparison
from judgetape.data.reader import encoded_comparisons, read_comparisons
from judgetape.data.synthetic import synthetic_comparisons
from judgetape.scaffold.origin import installed_origin
from judgetape.tabular.column_names import advising
from judgetape.tabular.rows import save

PAPER_DATASETS = ("helpsteer3", "feedbackqa", "coval")
PAPER_SAMPLE = 500

_STARTER_SAMPLE = 60


def write_starter(folder: Path) -> Path:
    study = {"study.toml": _template("starter.toml")}
    return _write(folder, study | _synthetic("pairs", _STARTER_SAMPLE) | _guards(folder))


def write_own_study(folder: Path, data: Path) -> Path:
    """A study of the comparisons in `data`, which is copied unless it is within `folder`."""
    with advising("`judgetape sample` makes comparisons of a table, or of two files of outputs."):
        comparisons = read_comparisons(data)
    files: dict[str, str | bytes] = {}
    if data.resolve().is_relative_to(folder.resolve()):
        name = data.resolve().relative_to(folder.resolve()).as_posix()
    else:
        files[name := f"data/{data.name}"] = data.read_bytes()
    starter = _template("starter.toml")
    judges = starter[starter.index("# A simulated judge") :]
    study = _template("own-data.toml").replace("@DATA@", _quoted(name)) + judges
    return _write(folder, {"study.toml": study + _claim(comparisons), **files, **_guards(folder)})


def _claim(comparisons: Sequence[Comparison]) -> str:
    """The question for which such comparisons are usually judged, if they show it."""
    matches = {tuple(map(comparison.groups.get, WRITERS)) for comparison in comparisons}
    old, new = matches.pop()
    if not matches and old and new and old != new:
        return (
            "\n# `judgetape check` fails unless this model's whole interval is above 45%.\n"
            f"[claims.{_quoted(f'{new}-is-no-worse')}]\n"
            f'metric = "win_rate"\nmodel = {_quoted(new)}\nabove = 0.45\n'
        )
    if any(comparison.gold for comparison in comparisons):
        return (
            "\n# `judgetape check` fails unless the whole interval is above 50%.\n"
            '[claims.the-judge-beats-chance]\nmetric = "agreement"\nabove = 0.5\n'
        )
    return ""


def _quoted(text: str) -> str:
    """As a string of TOML or YAML."""
    return json.dumps(text, ensure_ascii=False)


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
        '"@FOLDER@"': _quoted(within.as_posix()),
        '"@WORKFLOW@"': _quoted(path.relative_to(top).as_posix()),
        '"@NAME@"': _quoted(path.stem),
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


def _write(folder: Path, files: Mapping[str, str | bytes]) -> Path:
    contents = (text.encode() if isinstance(text, str) else text for text in files.values())
    save(dict(zip(map(folder.joinpath, files), contents, strict=True)), "Name another folder.")
    return folder / "study.toml"
