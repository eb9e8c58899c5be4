"""Release 0.2.0 recorded tool-calls/ without the tool calls that its contexts hold."""

import shutil
from pathlib import Path

from judgetape import Study
from tests.support.studies import recorded


def test_paid_judgments_stay_and_new_ones_see_the_calls(cli, tmp_path):
    shutil.copytree(Path(__file__).with_name("tool-calls"), tmp_path, dirs_exist_ok=True)
    path = tmp_path / "study.toml"
    cli("check", path)
    assert Study.load(path).plan().calls == 0
    path.write_text(path.read_text().replace('"standard"', '"standard", "structured"'))
    cli("record", path)
    new = [line for line in recorded(path) if "forecast" in str(line["request"])]
    assert [line["protocol"] for line in new] == ["structured"] * 6
