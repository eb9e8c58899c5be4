"""The page that GitHub Actions shows for a step."""

from pathlib import Path

from judgetape.core.errors import InputError
from judgetape.core.text import printable, shortened

# GitHub drops a summary of over 1 MiB, and a character takes up to four bytes.
_MOST_CHARACTERS = 200_000


def append_summary(path: Path, title: str, text: str) -> None:
    # An indented block is never read as Markdown, whatever it holds.
    lines = shortened(printable(text), _MOST_CHARACTERS).split("\n")
    block = "\n".join(f"    {line}" for line in lines)
    try:
        with path.open("a", encoding="utf-8") as summary:
            summary.write(f"### {title}\n\n{block}\n\n")
    except OSError as error:
        raise InputError(
            f"GITHUB_STEP_SUMMARY: {path} cannot be written: {error.strerror}."
        ) from None
