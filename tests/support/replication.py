"""The paper's whole study, by its commands, against the mock server.

At full size: python -m tests.support.replication
"""

import json
import tempfile
from pathlib import Path

from click.testing import CliRunner

from judgetape.cli.main import main
from tests.support import native_sources
from tests.support.studies import start


def _run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def replicate(folder, size):
    study = folder / "study.toml"
    _run("init", "--paper", folder)
    for name in ("helpsteer3", "feedbackqa", "coval"):
        source = folder / f"{name}-source.json{'' if name == 'feedbackqa' else 'l'}"
        getattr(native_sources, f"write_{name}")(source, size + 3, ties=2)
        _run("sample", name, "--from", source, "-n", size, "-o", folder / f"data/{name}.jsonl")
    with start("serve", folder / "simulated.toml", "--port", 0) as server:
        try:
            url = next(line for line in server.stdout if "Anthropic" in line).split()[-1]
            text = study.read_text()
            text = text.replace('"claude-sonnet-4-6"', f'"sim-claude"\nbase_url = "{url}"')
            text = text.replace('"gpt-5.5-2026-04-23"', f'"sim-gpt"\nbase_url = "{url}/v1"')
            study.write_text(text)
            calls = json.loads(_run("plan", study, "--json"))["calls"]
            assert calls == 3 * size * 2 * (14 + 8)
            recorded = _run("record", study, "--yes", "--json", "--concurrency", 16)
        finally:
            server.kill()
    _run("check", study, "--update")
    _run("check", study)
    assert _run("replay", study, "--json") == recorded
    return json.loads(recorded)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        replicate(Path(scratch), size=500)
        print(_run("replay", Path(scratch, "study.toml"), "--paper"))
