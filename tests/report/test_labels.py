"""The quick ways of drawing put a label where matplotlib's own way does."""

import re
from io import BytesIO

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image, ImageOps

from judgetape.report.figures.labels import Label
from judgetape.report.figures.style import figure_bytes, png_from, styled


def figure_with(kind, side):
    with styled():
        figure = Figure((4, 1))
        figure.add_artist(kind(0.5, 0.3, "evidence-lock, pooled", ha=side, va="center", size=8.5))
    return figure


def ink(png):
    """Its edges, in pixels."""
    return ImageOps.invert(Image.open(BytesIO(png)).convert("L")).getbbox()


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_label_stands_where_a_text_would(side):
    label, text = figure_with(Label, side), figure_with(Text, side)
    expected = pytest.approx(ink(figure_bytes(text, "png")), abs=2)
    assert ink(figure_bytes(label, "png")) == expected
    assert ink(png_from(figure_bytes(label, "pdf"))) == expected
    ours, theirs = (
        list(map(float, re.search(rb"translate\((\S+) (\S+)\) scale", svg).groups()))
        for svg in (figure_bytes(label, "svg"), figure_bytes(text, "svg"))
    )
    assert ours == pytest.approx(theirs, abs=0.5)
