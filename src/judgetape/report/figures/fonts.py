"""The fonts of a figure's texts."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import get_data_path
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, findSystemFonts, fontManager, get_font
from matplotlib.ft2font import FaceFlags, FT2Font, StyleFlags
from matplotlib.text import Text

_USUAL = "DejaVu Sans"
_FILES = {"normal": "DejaVuSans.ttf", "bold": "DejaVuSans-Bold.ttf"}


def cover_scripts(figure: Figure) -> None:
    """Give each text the installed fonts that have whatever characters the usual font lacks."""
    for text in figure.findobj(Text):
        rare = sorted(letter for letter in set(text.get_text()) if not letter.isascii())
        if families := dict.fromkeys(filter(None, map(_family_with, rare))):
            text.set_fontfamily([_USUAL, *families])


def _usual_file(weight: str) -> Path:
    return Path(get_data_path(), "fonts", "ttf", _FILES[weight])


@cache
def _family_with(character: str) -> str | None:
    code = ord(character)
    if all(get_font(_usual_file(weight)).get_char_index(code) for weight in _FILES):
        return None
    return next((_family(path) for path, has in _installed() if has(code)), None)


@cache
def _installed() -> list[tuple[str, Callable[[int], bool]]]:
    """Each font's file and a test for its characters. Plain TrueType faces come first.

    The system is asked afresh, since matplotlib's own list misses fonts that came after it.
    """
    found = []
    for path in findSystemFonts():
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            if FaceFlags.SCALABLE in font.face_flags and FaceFlags.COLOR not in font.face_flags:
                is_styled = font.style_flags != StyleFlags.NORMAL
                rank = (is_styled, not font.get_sfnt_table("maxp"), "Serif" in font.family_name)
                found.append((rank, path))
    return [(path, _coverage(path)) for _, path in sorted(found)]


def _coverage(path: str) -> Callable[[int], bool]:
    # Read when first asked, and not held open: a system may have thousands of fonts.
    codes = cache(lambda: frozenset(FT2Font(path).get_charmap()))
    return lambda code: code in codes()


@cache
def _family(path: str) -> str:
    """A family of just this file. It stands for bold too, as many scripts come in one weight."""
    fontManager.ttflist += [
        FontEntry(fname=path, name=path, weight=weight, size="scalable") for weight in (400, 700)
    ]
    return path
