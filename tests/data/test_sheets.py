from hypothesis import given
from hypothesis import strategies as st

from judgetape.core.comparison import Comparison
from judgetape.core.verdict import Choice
from judgetape.data.sheets import COLUMNS, sheet_rows, with_labels
from judgetape.tabular.csv_rows import csv_text

TEXTS = st.text("'=+-@1.e/ \t\r\n\",;|xé", max_size=5)
ANSWERS = st.lists(TEXTS, min_size=2, max_size=2, unique=True)


@given(st.lists(st.tuples(TEXTS, ANSWERS), min_size=1, max_size=6), st.integers(0, 99))
def test_the_answer_that_a_rater_picks_wins_whatever_its_text(tmp_path_factory, texts, seed):
    comparisons = [
        Comparison(f"-{number // 2}", context, *answers, None, f"set {number % 2}")
        for number, (context, answers) in enumerate(texts)
    ]
    filled = [
        [*row.cells[:4], "left" if row.cells[2] == row.comparison.answer_b else "right"]
        for row in sheet_rows(comparisons, seed)
    ]
    path = tmp_path_factory.getbasetemp() / "sheet.csv"
    path.write_bytes(csv_text(COLUMNS, filled).encode())
    labelled, notes = with_labels(comparisons, [path], seed)
    assert ({(pair.label, pair.random_label) for pair in labelled}, notes) == (
        {(Choice.B, True)},
        [],
    )
