"""What a report says, and in which order.

To add a section, add a line to `outline`. The terminal, the page, the notebook's display and the
exports then all have it.
"""

from collections.abc import Iterator

from judgetape.report.blocks import Block, Flows, Paragraph, Section
from judgetape.report.content import Content
from judgetape.report.sections.basis import basis_section
from judgetape.report.sections.claims import claims_section
from judgetape.report.sections.findings import findings_section
from judgetape.report.sections.win_rates import has_two_models, win_rate_blocks
from judgetape.report.tables.paper import paper_tables
from judgetape.report.tables.rates import rate_tables
from judgetape.report.tables.validity import validity_tables


def outline(content: Content) -> list[Block]:
    """Each part gives nothing if the results have nothing for it."""
    results = content.results
    # Between two models, the win rate is the question. Among many, it is one result of several.
    win_rates, is_the_question = list(win_rate_blocks(results)), has_two_models(results)
    return [
        *claims_section(results),
        *(win_rates if is_the_question else ()),
        findings_section(results),
        basis_section(content),
        *_flows(content),
        *rate_tables(results),
        *(() if is_the_question else win_rates),
        *validity_tables(results),
        *(paper_tables(results, content.paper) if content.paper else ()),
        *_diagnosis(content),
        *_methods(content),
    ]


def _flows(content: Content) -> Iterator[Section]:
    # A protocol in Python has no fixed stages to draw.
    studied = content.study.protocols if content.study else ()
    if protocols := [protocol for protocol in studied if protocol.stages]:
        key = (
            "Grey boxes are the sources, and each outlined box is one call. A call sees only what "
            "points to it. The shaded call decides."
        )
        if content.results.options.bases:
            key += " A grey box under an evidence record is a variant's change to it."
        blocks = Paragraph(key, "muted"), Flows(protocols, not content.is_public)
        yield Section("What each call sees", blocks, "protocols", "Protocols", reach="page")


def _methods(content: Content) -> Iterator[Section]:
    """Results alone do not say how they came about."""
    if content.study or content.read_from:
        from judgetape.report.sections.methods import methods_section

        yield methods_section(content)


def _diagnosis(content: Content) -> Iterator[Section]:
    if content.diagnosis:
        from judgetape.report.sections.diagnosis import diagnosis_section

        yield diagnosis_section(content.diagnosis, content.results)
