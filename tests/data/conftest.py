import pytest

from judgetape.data.reader import read_comparisons
from tests.support.native_sources import write_json_lines


@pytest.fixture
def sample(cli, tmp_path):
    """Run `sample` on a file or on rows. Gives the comparisons, if any, and what was said."""

    def run(source, rows, *options, exit_code=0):
        path = write_json_lines(tmp_path / "rows.jsonl", rows) if isinstance(rows, list) else rows
        output = tmp_path / "out.jsonl"
        result = cli(
            "sample", source, "--from", path, "-o", output, "--force", *options, exit_code=exit_code
        )
        return None if exit_code else read_comparisons(output), result.stderr

    return run
