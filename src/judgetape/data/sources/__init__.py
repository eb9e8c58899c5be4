"""Other people's formats. Each source turns its rows into comparisons, or says why it cannot."""

from judgetape.data.sources import coval, feedbackqa, helpsteer3, table
from judgetape.data.sources.source import Source

PUBLISHED: dict[str, Source] = {
    "helpsteer3": helpsteer3.SOURCE,
    "feedbackqa": feedbackqa.SOURCE,
    "coval": coval.SOURCE,
    "llmbar": table.table_source(table.LLMBAR),
    "judgebench": table.table_source(table.JUDGEBENCH),
    "pandalm": table.table_source(table.PANDALM),
}
