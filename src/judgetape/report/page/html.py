"""The report as one HTML file, which asks nothing of a network."""

from base64 import b64encode
from collections import Counter
from hashlib import sha256
from importlib.resources import files
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from judgetape.analysis.intervals import FEWEST_COMPARISONS, RESAMPLES
from judgetape.analysis.results import POOLED, SIMULATED_WARNING
from judgetape.core.text import counted, one_line
from judgetape.report.content import Content
from judgetape.report.figures.collection import colours_of, data_uri
from judgetape.report.figures.flow import flow_figure
from judgetape.report.figures.results import ticks_of, tokens_figure
from judgetape.report.figures.style import PALETTE
from judgetape.report.findings import findings_of, unworded
from judgetape.report.page.cases import explorer_data, script_json
from judgetape.report.tables.numbers import amount
from judgetape.report.tables.validity import by_reason

GENERATOR = '<meta name="generator" content="judgetape">'

_PIXELS_AN_INCH = 108


def page_html(report: Content) -> str:
    results, study = report.results, report.study
    colours = colours_of(report)
    swatches = "".join(f".c{index}{{--c:{colour}}}" for index, colour in enumerate(PALETTE))
    style, script = _asset("page.css") + swatches, _asset("explorer.js")
    explorer = explorer_data(results, study, list(colours))
    tokens = tokens_figure(results, colours, marked=False)
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=amount,
        counted=counted,
        line=one_line,
    )
    environment.globals.update(
        swatch={name: f"c{PALETTE.index(colour)}" for name, colour in colours.items()},
        ticks_of=ticks_of,
    )
    return environment.get_template("page.html").render(
        generator=Markup(GENERATOR),
        policy=(
            f"default-src 'none'; img-src data:; style-src {_hash(style)}; "
            f"script-src {_hash(script)}; base-uri 'none'; form-action 'none'"
        ),
        style=Markup(style),
        script=Markup(script),
        report=report,
        warning=SIMULATED_WARNING if results.simulated else "",
        basis=_basis(report),
        findings=findings_of(results),
        unworded=unworded(results),
        flows=[
            (protocol, _picture(flow_figure([protocol], colours, titled=False)))
            for protocol in (study.protocols if study else ())
        ],
        tokens=tokens and _picture(tokens),
        explorer=explorer,
        explorer_json=Markup(script_json(explorer)),
        results_json=Markup(
            script_json(msgspec.Raw(msgspec.json.format(report.json(), indent=-1)))
        ),
        resamples=RESAMPLES,
        fewest=FEWEST_COMPARISONS,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _picture(figure: Figure) -> dict[str, Any]:
    width, height = (round(_PIXELS_AN_INCH * side) for side in figure.get_size_inches())
    return {"src": data_uri(figure), "width": width, "height": height}


def _basis(report: Content) -> dict[str, Any]:
    """What the findings rest on. It names no folder or address, as the page is sent to others."""
    results, study = report.results, report.study
    pooled = [row for row in results.validity_rows if row.dataset == POOLED]
    judges = {row.judge: "" for row in pooled}
    labeller = {}
    if study:
        judges |= {name: study.roster[name].model for name in study.judges}
        if study.labeller:
            is_simulated = any(row.labels_simulated for row in results.rows)
            model = study.roster[study.labeller].model
            labeller[study.labeller] = "simulated" if is_simulated else model
    judges |= {row.judge: "simulated" for row in pooled if row.simulated}
    comparisons = {(row.dataset, row.comparison_id) for row in results.rows}
    outcomes = sum((Counter(row.outcomes) for row in pooled), Counter[str]())
    table = report.table.name if report.table else ""
    return {
        "source": study.path.name + study.selection if study else table,
        "judges": judges,
        "labeller": labeller,
        "comparisons": len(comparisons),
        "datasets": sorted(Counter(dataset for dataset, _ in comparisons).items()),
        "invalid": outcomes.total(),
        "outcomes": by_reason(outcomes),
    }
