import openpyxl
import pytest

from judgetape.core.errors import InputError
from judgetape.tabular.rows import read_rows

HEADER = ["ID", "Question", "Gold"]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["How to fill in the gold column"])
    sheet = book.create_sheet("Votes")
    for row in (["Spring ratings"], [], HEADER, [7, "Why?", "A"], [], ["007", 1.5, True]):
        sheet.append(row)
    return book


def read(book, folder):
    book.save(folder / "t.xlsx")
    rows = read_rows(folder / "t.xlsx", ("id", "question", "gold"))
    return [(row.line, *map(row.text, row.cells)) for row in rows]


def test_the_sheet_with_the_columns_is_read_as_it_looks(book, tmp_path):
    assert read(book, tmp_path) == [(4, "7", "Why?", "A"), (6, "007", "1.5", "true")]


def test_a_merged_cell_counts_for_each_of_its_rows(book, tmp_path):
    book["Votes"]["A5"] = 8
    book["Votes"].merge_cells("B4:B5")
    assert read(book, tmp_path)[1] == (5, "8", "Why?", "")


def test_a_second_sheet_of_rows_is_not_left_out_unseen(book, tmp_path):
    book.create_sheet("Autumn").append(HEADER)
    with pytest.raises(InputError, match="'Votes' and 'Autumn' both"):
        read(book, tmp_path)
    book["Autumn"].sheet_state = "hidden"
    assert len(read(book, tmp_path)) == 2


def test_a_header_with_other_names_is_quoted(tmp_path):
    book = openpyxl.Workbook()
    for row in ([], ["Ticket", "Bot reply"], [1, "Hello"]):
        book.active.append(row)
    with pytest.raises(InputError, match="starts with 'Ticket, Bot reply'"):
        read(book, tmp_path)


def test_an_error_is_no_empty_text(book, tmp_path):
    book["Votes"]["B4"] = "#NAME?"
    with pytest.raises(InputError, match=r"row 4: question holds the error #NAME\?"):
        read(book, tmp_path)


def test_a_stray_cell_is_named_before_it_fills_memory(book, tmp_path):
    book["Votes"]["Z1048576"].number_format = "0.0"
    assert len(read(book, tmp_path)) == 2
    book["Votes"]["Z1048576"] = "x"
    with pytest.raises(InputError, match="as far as Z1048576,"):
        read(book, tmp_path)


def test_text_that_a_program_wrote_as_a_formula_is_no_empty_text(book, tmp_path):
    book["Votes"]["B4"] = "=7*8 is the way"
    with pytest.raises(InputError, match="B4 is a formula with no saved value"):
        read(book, tmp_path)
