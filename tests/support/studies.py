"""Small studies on disk, and ways to look into their cassettes."""

import json
import subprocess
import sys
from hashlib import sha256
from itertools import chain

SIMULATED = {"provider": "simulated", "preset": "paper-claude"}
MINE = """
[[stages]]
name = "notes"
sees = ["first", "second"]
prompt = "Compare {{ first }} with {{second}}."
schema = { type = "object", properties = { notes = { type = "string" } } }

[[stages]]
name = "decide"
sees = ["notes"]
prompt = "Decide from {{ notes }}"
schema.type = "object"
schema.properties.verdict = { type = "string", enum = ["A", "B", "tie"] }
"""


def pairs(count, **fields):
    return [
        {
            "id": f"q{number}",
            "context": f"CONTEXT-{number}-mark",
            "answer_a": f"ANSWER-{number}-x-mark",
            "answer_b": f"ANSWER-{number}-y-mark",
            "gold": "AB"[number % 2],
            "rationale": f"RATIONALE-{number}-mark",
            **fields,
        }
        for number in range(count)
    ]


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value)


def write_study(folder, judges, comparisons=2, name="study.toml", **settings):
    """`judges` is one judge's table, or several by name. `comparisons` is rows or their number."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = pairs(comparisons) if isinstance(comparisons, int) else comparisons
    (folder / "pairs.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    judges = {"judge": judges} if "provider" in judges else judges
    settings = {"data": ["pairs.jsonl"], **settings, "judges": judges}
    (folder / name).write_text("".join(f"{k} = {_toml(v)}\n" for k, v in settings.items()))
    return folder / name


def cassette_files(study):
    return sorted((study.parent / "cassette").glob("*.jsonl"))


def recorded(study):
    """Every whole line of the study's cassette, read without the product."""
    texts = (path.read_bytes() for path in cassette_files(study))
    return [json.loads(line) for text in texts for line in text.split(b"\n")[:-1]]


def identity(line):
    fields = ("judge", "protocol", "dataset", "comparison", "order", "repeat", "stage", "attempt")
    return tuple(line[field] for field in fields)


def edit_cassette(study, change, forge=True):
    """Pass each line's value to `change`, which alters it in place.

    With `forge`, the ids are made anew, so that the lines read as if they had been recorded so.
    """
    files = {
        path: [json.loads(line) for line in path.read_bytes().splitlines()]
        for path in cassette_files(study)
    }
    new_ids = {}
    for line in chain(*files.values()):
        change(line)
        hashed = [line[field] for field in ("digest", "attempt", "response", "provenance")]
        text = json.dumps(hashed, ensure_ascii=False, separators=(",", ":"))
        new_ids[line["id"]] = sha256(text.encode()).hexdigest()[:12]
    for line in chain(*files.values()) if forge else ():
        line["id"] = new_ids[line["id"]]
        line["fed"] = {stage: new_ids.get(old, old) for stage, old in line["fed"].items()}
    for path, lines in files.items():
        path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def start(*arguments, **options):
    """The command as a process of its own."""
    command = [sys.executable, "-m", "judgetape", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **(pipes | options))
