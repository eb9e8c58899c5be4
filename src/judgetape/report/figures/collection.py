"""All of a report's figures, and the colour that each protocol has in them."""

from base64 import b64encode
from itertools import cycle

from matplotlib.figure import Figure

from judgetape.analysis.contrasts import in_order
from judgetape.report.content import Content
from judgetape.report.figures.flow import flow_figure
from judgetape.report.figures.results import forest_figure, tokens_figure
from judgetape.report.figures.style import PALETTE, figure_bytes


class Figures(dict[str, Figure]):
    """Figures by name. A notebook displays them all."""

    def _repr_html_(self) -> str:
        return "".join(
            f'<h4>{name}</h4><img alt="{name}" src="{data_uri(figure)}">'
            for name, figure in self.items()
        )


def data_uri(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(figure_bytes(figure, 'svg')).decode()}"


def colours_of(content: Content) -> dict[str, str]:
    """By protocol, in the order in which the results list them."""
    names = [row.protocol for row in content.results.validity_rows]
    names += [protocol.name for protocol in content.study.protocols] if content.study else []
    return dict(zip(in_order(names), cycle(PALETTE)))


def figures_of(content: Content) -> Figures:
    drawn, colours = Figures(), colours_of(content)
    if content.study:
        drawn["flow"] = flow_figure(content.study.protocols, colours)
    for name, table in content.tables.items():
        if table.is_chart:
            drawn[name] = forest_figure(table, colours)
    if tokens := tokens_figure(content.results, colours):
        drawn["tokens"] = tokens
    return drawn
