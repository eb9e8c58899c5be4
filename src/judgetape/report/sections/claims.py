"""The study's own questions, which lead its report."""

from collections import defaultdict
from collections.abc import Iterator

from judgetape.analysis.claim_sentences import by_headline, sentence
from judgetape.analysis.results import Results
from judgetape.report.blocks import Facts, Paragraph, Section


def claims_section(results: Results) -> Iterator[Section]:
    claims = []
    for headline, rows in by_headline(results.claim_rows):
        about = defaultdict(list)
        for row in rows:
            judge = f"{row.judge} (simulated)" if row.simulated else row.judge
            about[judge].append(Paragraph(sentence(row)))
        claims.append(Section(headline, [Facts(about)]))
    if claims:
        yield Section("Claims", claims, "claims", "Claims", reach="screen")
