"""The report as one HTML file, which asks nothing of a network."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files
from math import inf
from typing import TYPE_CHECKING, Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.core.json_text import json_text
from judgetape.core.text import counted, one_line
from judgetape.report.blocks import Block, Section
from judgetape.report.content import Content
from judgetape.report.figures.charts import Axis, colours_of, plot_of, span_of, ticks_of
from judgetape.report.figures.flow_layout import BOX_HEIGHT, diagram_of
from judgetape.report.page.cases import index_of
from judgetape.report.page.packing import pack_of, packed_line, script_json
from judgetape.report.sections.basis import introduction
from judgetape.report.tables.numbers import amount
from judgetape.report.tables.table import Table

if TYPE_CHECKING:
    from judgetape.report.page.texts import Texts

GENERATOR = '<meta name="generator" content="judgetape">'

TextRule = Literal["fit", "all", "none"]
"""Which texts a page holds: as many as fit within MOST_BYTES, all, or none of the users'."""

MOST_BYTES = 25_000_000

_SCRIPTS = ("text", "store", "search", "navigation", "case", "list")
_STYLES = ("page", "explorer", "print")


class WrittenPage(NamedTuple):
    html: str
    left_out: int
    """The comparisons whose texts did not fit."""


def page_of(
    report: Content, blocks: Sequence[Block], source: str, texts: "Texts | None", rule: TextRule
) -> WrittenPage:
    """`source` names the files that the report was made from."""
    colours = colours_of(report)
    index = index_of(report, list(colours))
    swatches = "".join(
        f".c{place}{{--c:{colour}}}" for place, colour in enumerate(colours.values())
    )
    sheets = [*_STYLES, *["simulated"] * report.results.simulated]
    style = swatches + "".join(asset(f"{name}.css") for name in sheets)
    script = '"use strict";' + "".join(asset(f"{name}.js") for name in _SCRIPTS)
    template = _environment(colours).get_template("page.html")
    results = report.results
    fixed = {
        "generator": Markup(GENERATOR),
        "policy": policy_for(style, script),
        "style": Markup(style),
        "script": Markup(script),
        "title": f"{counted(len(index.judges), 'judge')} under {counted(len(colours), 'protocol')}",
        "source": source,
        "introduction": " ".join([introduction(results), *results.origin_notes]),
        "warning": SIMULATED_WARNING if results.simulated else "",
        "contents": _contents(blocks),
        "blocks": blocks,
        "is_public": report.is_public,
        "comparisons": len(index.comparisons()),
        "cases": len(index.cases),
        "has_texts": texts is not None,
        "results_json": Markup(script_json(report.json())),
        "diagnosis_json": report.diagnosis and Markup(script_json(json_text(report.diagnosis))),
    }
    names = index.comparisons() if texts else []

    def with_texts(room: float) -> WrittenPage:
        packs = texts.packs(names, room) if texts else []
        held = [comparisons for comparisons, _ in packs]
        data = Markup(pack_of([packed_line(index), packed_line(held)]))
        left_out = len(names) - sum(map(len, held))
        packed = [Markup(pack) for _, pack in packs]
        html = template.render(fixed, index=data, packs=packed, left_out=left_out)
        return WrittenPage(html, left_out)

    page = with_texts(inf if rule == "all" else MOST_BYTES)
    if rule == "fit" and texts and len(page.html.encode()) > MOST_BYTES:
        # The margin is for each pack's element, and for its list of comparisons.
        page = with_texts(0.99 * MOST_BYTES - len(with_texts(0).html.encode()))
    return page


def _environment(colours: dict[str, str]) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(amount=amount, counted=counted, line=one_line)
    environment.globals.update(
        swatch={name: f"c{place}" for place, name in enumerate(colours)},
        ticks_of=ticks_of,
        span_of=span_of,
        written=Axis.written,
        plot_of=plot_of,
        diagram_of=diagram_of,
        BOX_HEIGHT=BOX_HEIGHT,
        unnested=_unnested,
        MOST_BYTES=MOST_BYTES,
    )
    return environment


def asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text("utf-8")


def policy_for(style: str, script: str) -> str:
    """A content security policy that allows this style and this script, and nothing else."""
    return (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; "
        f"script-src {_hash(script)}; base-uri 'none'; form-action 'none'"
    )


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _unnested(blocks: Sequence[Block]) -> list[Block]:
    """Without the tables that are folded under another."""
    names = {block.name for block in blocks if isinstance(block, Table)}
    return [block for block in blocks if not (isinstance(block, Table) and block.under in names)]


def _contents(blocks: Sequence[Block]) -> dict[str, str]:
    """The words of each link at the top of the page, by the address that it leads to."""
    links = {}
    for block in _unnested(blocks):
        if isinstance(block, Table) or (isinstance(block, Section) and block.short):
            links[block.name] = block.short or block.title
    return links
