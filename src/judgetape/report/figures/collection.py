"""All of a report's figures."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape

from matplotlib.figure import Figure

from judgetape.report.blocks import Block, Flows, flattened
from judgetape.report.figures.charts import plot_of
from judgetape.report.figures.flow import flow_figure
from judgetape.report.figures.fonts import cover_scripts
from judgetape.report.figures.results import Colours, forest_figure, plot_figure
from judgetape.report.figures.style import figure_bytes
from judgetape.report.tables.table import Table


class Figures(dict[str, Figure]):
    """A dict of matplotlib figures by name, such as "contrasts". A notebook displays them all."""

    def _repr_html_(self) -> str:
        return "".join(
            f'<h4>{escape(name)}</h4><img alt="{escape(name)}" src="{_data_uri(figure)}">'
            for name, figure in self.items()
        )


def _data_uri(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(figure_bytes(figure, 'svg')).decode()}"


def figures_of(blocks: Iterable[Block], colours: Colours) -> Figures:
    drawn = Figures()
    for block in flattened(blocks):
        if isinstance(block, Flows):
            drawn["flow"] = flow_figure(block.protocols, colours)
        elif isinstance(block, Table) and (plot := plot_of(block)):
            drawn[block.name] = plot_figure(block, plot, colours)
        elif isinstance(block, Table) and block.is_chart:
            drawn[block.name] = forest_figure(block, colours)
    for figure in drawn.values():
        cover_scripts(figure)
    return drawn
