"""Other people's formats. Each source turns its rows into comparisons, or says why it cannot."""

from judgetape.data.sources import coval, feedbackqa, helpsteer3
from judgetape.data.sources.source import DataSource
from judgetape.data.sources.table import TableLayout, table_source


def _benchmark(words: dict[str, str], **columns: str) -> DataSource:
    named = {job: names.split() for job, names in columns.items()}
    layout = TableLayout(named | {"system": [], "cluster": []}, words, keeps_others=False)
    return table_source(layout)


PUBLISHED: dict[str, DataSource] = {
    "helpsteer3": helpsteer3.SOURCE,
    "feedbackqa": feedbackqa.SOURCE,
    "coval": coval.SOURCE,
    "llmbar": _benchmark(
        {"A": "1", "B": "2"}, context="input", answers="output_1 output_2", label="label"
    ),
    "judgebench": _benchmark(
        {"A": "A>B", "B": "B>A", "tie": "A=B"},
        context="question",
        answers="response_A response_B",
        label="label",
        id="pair_id",
        keep="source response_model",
    ),
    "pandalm": _benchmark(
        {"A": "1", "B": "2", "tie": "0"},
        context="instruction input",
        answers="response1 response2",
        label="annotator1 annotator2 annotator3",
        id="idx",
        keep="motivation_app cmp_key",
    ),
}
