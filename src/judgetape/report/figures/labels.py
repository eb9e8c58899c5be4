"""The labels of a chart's lines, of which a large study has thousands."""

from functools import lru_cache
from typing import cast

from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

_MIDDLE_EMS = 0.26
"""How far the middle of a line of the usual font lies above its baseline."""


class Label(Text):
    """One level line of text, with its middle at the given height.

    matplotlib measures each text each time that it draws it, which costs a third of the time.
    This one is measured only if it is placed by its right end, and then once for all figures.
    """

    def draw(self, renderer: RendererBase) -> None:
        text, font = self.get_text(), self.get_fontproperties()
        side = self.get_horizontalalignment()
        if self.get_rotation() or side == "center" or "\n" in text or not self.get_visible():
            super().draw(renderer)
            return
        point = cast(float, renderer.points_to_pixels(1))
        x, y = self.get_transform().transform(self.get_position())
        x -= _width(text, font.copy()) * point if side == "right" else 0
        y -= _MIDDLE_EMS * font.get_size_in_points() * point
        if renderer.flipy():
            y = renderer.get_canvas_width_height()[1] - y
        pen = renderer.new_gc()
        pen.set_foreground(self.get_color())
        renderer.draw_text(pen, x, y, text, font, 0, mtext=self)
        pen.restore()


@lru_cache(1024)
def _width(text: str, font: FontProperties) -> float:
    """In points."""
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
