"""All of a report's figures."""

from base64 import b64encode
from html import escape

from matplotlib.figure import Figure

from judgetape.report.content import Content
from judgetape.report.figures.charts import colours_of, plot_of
from judgetape.report.figures.flow import flow_figure
from judgetape.report.figures.fonts import cover_scripts
from judgetape.report.figures.results import forest_figure, plot_figure
from judgetape.report.figures.style import figure_bytes


class Figures(dict[str, Figure]):
    """A dict of matplotlib figures by name, such as "contrasts". A notebook displays them all."""

    def _repr_html_(self) -> str:
        return "".join(
            f'<h4>{escape(name)}</h4><img alt="{escape(name)}" src="{_data_uri(figure)}">'
            for name, figure in self.items()
        )


def _data_uri(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(figure_bytes(figure, 'svg')).decode()}"


def figures_of(content: Content) -> Figures:
    drawn, colours = Figures(), colours_of(content)
    if content.study:
        drawn["flow"] = flow_figure(content.study.protocols, colours)
    for name, table in content.tables.items():
        if plot := plot_of(table):
            drawn[name] = plot_figure(table, plot, colours)
        elif table.is_chart:
            drawn[name] = forest_figure(table, colours)
    for figure in drawn.values():
        cover_scripts(figure)
    return drawn
