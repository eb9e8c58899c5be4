import matplotlib
import pytest
from matplotlib.figure import Figure

from judgetape.report.figures.style import figure_bytes, styled


def drawn(file_format):
    with styled():
        figure = Figure((2, 1))
        # As a formula, this would not parse.
        figure.suptitle(r"$\frac$ 模型")
    return figure_bytes(figure, file_format)


@pytest.mark.parametrize("file_format", ["svg", "pdf", "png"])
def test_files_are_the_same_at_any_time_and_under_any_settings(file_format, monkeypatch):
    first = drawn(file_format)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1000")
    with matplotlib.rc_context({"font.size": 30, "savefig.facecolor": "red"}):
        assert drawn(file_format) == first
