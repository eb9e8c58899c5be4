"""One look for every figure, and files that are the same, byte for byte, each time.

Build a figure within `with styled():`, and write it with `figure_bytes` or `save_figure`.
Nothing here touches pyplot, so a notebook's or an application's own plots are left alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import catch_warnings, filterwarnings

from judgetape.core.errors import InputError
from judgetape.core.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
CLEAREST = ("#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
# With more colours than those, a plot also numbers its points.
PALETTE = (*CLEAREST, "#332288", "#882255", "#999933", "#8C510A", "#B23AEE", "#7FD13B", "#FF4F9A")
MARKERS = "osD^vPX*"
SEQUENTIAL = "cividis"
DIVERGING = "RdBu"
MUTED = "#666666"

_DPI = 160

# Without dates and version numbers.
_METADATA: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "png": {"Software": None},
}
_STYLE: dict[str, Any] = {
    # A name such as "$5 model" is text, not a formula.
    "text.parse_math": False,
    "svg.hashsalt": "judgetape",
    "pdf.fonttype": 42,
    "font.size": 9.5,
    "savefig.dpi": _DPI,
    "figure.constrained_layout.use": True,
    "figure.titlesize": 11,
    "axes.titlesize": 10,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
}
NO_LAYOUT = {"figure.constrained_layout.use": False}
"""For a figure that is laid out by hand. Without it, even saving one adds a layout engine."""


@contextmanager
def styled(**changes: Any) -> Iterator[None]:
    """Our style over matplotlib's defaults, whatever the user's matplotlibrc says."""
    import matplotlib.style

    with matplotlib.style.context(["default", _STYLE, changes]):
        yield


def figure_format(path: Path) -> str:
    """Call this before long work, so that a wrong suffix costs nothing."""
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in _METADATA:
        raise InputError(f"{path}: a plot's name must end in .svg, .pdf or .png.")
    return suffix


def figure_bytes(figure: "Figure", file_format: str) -> bytes:
    from judgetape.report.figures.fonts import cover_scripts

    cover_scripts(figure)
    stream = BytesIO()
    with styled(**NO_LAYOUT), catch_warnings():
        # A name in a script that every font lacks is drawn as boxes, which needs no warning too.
        filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(stream, format=file_format, metadata=_METADATA[file_format])
    return stream.getvalue()


def save_figure(figure: "Figure", path: Path) -> None:
    content = figure_bytes(figure, figure_format(path))
    with replacing(path) as stream:
        stream.write(content)
