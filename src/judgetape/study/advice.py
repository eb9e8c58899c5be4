"""How a message tells its reader to run something: as a command, or as Python."""

import shlex
from collections.abc import Sequence
from pathlib import Path

_PARTS = {"--limit": "pilot", "--shard": "shard"}


def shell_command(name: str, file: Path, options: Sequence[str]) -> str:
    return " ".join(["judgetape", name, shlex.quote(str(file)), *options])


def python_call(name: str, options: Sequence[str]) -> str:
    """`record` with `--limit 5` and `--max-cost 2` is `study.pilot(5).record(max_cost=2)`."""
    study, arguments = "study", []
    for option in f" {' '.join(options)}".split(" --")[1:]:
        key, _, value = option.partition(" ")
        if part := _PARTS.get(f"--{key}"):
            study += f".{part}({value.replace('/', ', ')})"
        elif key == "fresh":
            arguments.append("reuse=False")
        else:
            arguments.append(f"{key.replace('-', '_')}={_literal(value)}")
    return f"{study}.{name}({', '.join(arguments)})"


def _literal(value: str) -> str:
    try:
        float(value)
    except ValueError:
        return repr(shlex.split(value)[0]) if value else "True"
    return value
