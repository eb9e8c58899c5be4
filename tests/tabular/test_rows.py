import csv
import gzip
import io
import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.tabular.csv_rows import csv_text
from judgetape.tabular.rows import read_rows, table_rows

COLUMNS = ("id", "answer_a", "gold")
CELLS = [
    {"id": "007", "answer_a": "NA", "gold": "A"},
    {"id": "2", "answer_a": "é\nx", "gold": "B"},
]
TABLE = 'id,answer_a,gold\n007,NA,A\n2,"é\nx",B\n'
LINES = "".join(json.dumps(cells) + "\n" for cells in CELLS)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")

    def read(content, name="t.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_rows(folder / name, COLUMNS))

    return read


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("t.csv", TABLE, [2, 3]),
        ("t.jsonl", LINES, [1, 2]),
        ("t.json", json.dumps(CELLS, indent=1), [2, 7]),
        ("t.json", LINES, [1, 2]),
        ("t.txt", TABLE, [2, 3]),
        ("t", "\n" + json.dumps(CELLS), [2, 2]),
    ],
)
def test_every_format_gives_the_same_cells(read, name, text, lines, line_end, mark, packed):
    content = (mark + text.replace("\n", line_end)).encode()
    rows = read(gzip.compress(content), f"{name}.gz") if packed else read(content, name)
    assert [row.cells for row in rows] == CELLS
    assert [row.line for row in rows] == lines


@pytest.mark.parametrize(
    "text",
    [
        *(TABLE.replace(",", separator) for separator in ";\t|"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "sep=^\n" + TABLE.replace(",", "^"),
        TABLE.replace(",", ", "),
        TABLE.replace("id,answer_a,gold", " ID ,Answer A,GOLD"),
        TABLE.replace("answer_a", "answerA"),
        '[Draft] 5" disks; id, and so on\ngold,,\n\n' + TABLE,
        "\n,,\n" + TABLE.replace("A\n", "A\n\n , ,\n") + ",,\n\n",
        'id,answer_a,gold,,\n007,NA,A,,\n2,"é\nx",B\n',
        ',id,answer_a,gold\n0,007,NA,A\n1,2,"é\nx",B\n',
        TABLE.replace("A\n2", "A\n\ufeffid,answer_a,gold\n2"),
        TABLE.rstrip(),
    ],
)
def test_an_ordinary_table_reads_as_a_clean_one(read, text):
    assert [row.cells for row in read(text)] == CELLS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", TABLE + "3,x\n", "line 5: the row has 2 cells"),
        ("t.csv", TABLE + "3,x,y,A\n", "line 5: the row has 4 cells"),
        ("t.csv", "id,answer_a,gold,\n3,x,y,A\n", "line 2: the row has 4 cells"),
        ("t.csv", TABLE + '3,"x,A\n4,y,B\n', "line 5: a quote .* never closed"),
        ("t.csv", TABLE + '3,"x" y,A\n', "line 5: a quote .* closes before"),
        ("t.csv", "Title\nid,gold,Gold\n", "line 2: the column 'Gold' appears twice"),
        ("t.csv", "1,x,A\n", "no header with columns such as id, answer_a, gold"),
        ("t.csv", TABLE.encode("cp1252"), "not UTF-8"),
        ("t.xlsx", b"PK", "cannot be read as a spreadsheet"),
        ("t.parquet", b"PAR1", "cannot be read as Parquet"),
        ("t.csv.gz", gzip.compress(TABLE.encode(), mtime=0)[:-9], "damaged or cut short"),
        ("t.jsonl", LINES + '{"id": ', "line 3: is not valid JSON"),
        ("t.jsonl", '{"é": NaN}', "line 1: is not valid JSON: expected value at line 1 column 8"),
        ("t.jsonl", LINES + "7", "line 3: a row must be a JSON object"),
        ("t.jsonl", '{"gold": "A", "Gold": "B"}', "line 1: the column 'Gold' appears twice"),
        ("t.jsonl", '{"gold": "A", "gold": "B"}', "line 1: .* duplicate key .gold"),
        ("t.json", '[{"id": 1},\n{"id": 2}', "line 2: .* truncated"),
        ("t.json", '[{"id": 1}\n{"id": 2}]', "line 2: .* expected ',' or ']'"),
        ("t.json", '[{"id": 1,\n\n"gold" 2}]', "line 3: is not valid JSON"),
        ("t.json", '[{"id": 1}]\n[{"id": 2}]', "line 2: .* trailing characters"),
    ],
)
def test_a_broken_file_is_refused_with_the_place(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_json_values_are_text_as_typed(read):
    [row] = read('{"ID": 3.10, "a": true, "b": 12, "c": null, "d": "\\": ", "e": []}', "t.jsonl")
    assert [row.text(name) for name in ("id", *"abcd")] == ["3.10", "true", "12", "", '": ']
    with pytest.raises(InputError, match="line 1: e holds a list"):
        row.text("e")


def test_each_item_of_an_array_knows_its_line(read):
    items = [{"id": "é😀" * (n % 40), "gold": [True, None, -1.5e-7] * (n % 3)} for n in range(900)]
    rows = read("[" + ",   \r\n   \r\n".join(map(json.dumps, items)) + "]", "t.json")
    assert [row.cells for row in rows] == items
    assert [row.line for row in rows] == list(range(1, 1800, 2))


def test_a_cell_may_be_longer_than_the_csv_modules_default(read):
    assert read(f"id,gold\n{'x' * 200_000},A\n")[0].cells["id"] == "x" * 200_000


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.jsonl", '{}\n{"id": "' + "x" * 9000 + '"}'),
        ("t.jsonl", '{}\n{"id": "' + "é" * 3000 + '"}'),
        ("t.json", '[{},\n{"id": "' + "x" * 9000 + '"}]'),
        ("t.csv", 'id,answer_a,gold\n1,"' + "x\n" * 9000),
    ],
    ids=range(4),
)
def test_a_row_past_the_limit_is_refused(read, monkeypatch, name, text):
    monkeypatch.setattr(limits, "LINE_BYTES", 5000)
    with pytest.raises(InputError, match="line 2: the row is over the limit"):
        read(text, name)


@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_nesting_is_limited(read, form):
    def nested(levels):
        return form.format('{"id":' + "[" * (levels - 1) + "]" * (levels - 1) + "}")

    assert len(read(nested(limits.NESTING), "t.json")) == 1
    for levels in (limits.NESTING + 1, 100_000):
        with pytest.raises(InputError, match=r"t.json.* nested (past the limit of 64|too deeply)"):
            read(nested(levels), "t.json")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_past_the_limit_is_refused_before_its_first_row(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 50_000)
    (tmp_path / "t").write_bytes(pack(LINES.encode() * 1000))
    with pytest.raises(InputError, match="holds more than the limit"):
        next(read_rows(tmp_path / "t", COLUMNS))


def test_formulas_are_neutralised_and_numbers_are_not():
    values = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", -0.5, "-1e-05", "'tis", None]
    text = csv_text(["id", "=x"], enumerate(values))
    assert [row[1] for row in csv.reader(io.StringIO(text))] == [
        *("'=x", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "' =1", "'\tx"),
        *("-0.5", "-1e-05", "'tis", ""),
    ]
    assert csv_text(["id"], [["a;=1"]]) == 'id\n"a;=1"\n'


awkward = st.text("'=+-@1.e \t\r\n\",;|x\0\ufeff\u2028", max_size=6) | st.text(max_size=6)


@given(st.lists(st.tuples(awkward, awkward), max_size=8), st.sampled_from(",\t"))
@example([("'=1", "''-1"), ("a\r\nb", "\r")], ",")
def test_what_is_written_reads_back_the_same(read, pairs, separator):
    rows = [[first, "x", last] for first, last in pairs]
    assert [list(row.cells.values()) for row in read(csv_text(COLUMNS, rows, separator))] == rows


pieces = st.sampled_from([*'[]{}",;:\\\n\r\t 1\0', "id", '"id"', "gold", "sep=", '{"id":1}', "NaN"])


@given(st.lists(pieces).map("".join) | st.binary(), st.sampled_from(["t", "t.csv", "t.json"]))
def test_any_input_gives_rows_or_our_own_error(read, content, name):
    with suppress(InputError):
        assert all(row.line >= 1 and isinstance(row.cells, dict) for row in read(content, name))


@pytest.mark.parametrize("text", ["Well done \ud83c", "\udf89 🎉\ud83c🎉", "\\ud83c", "\\\ud83c"])
def test_half_an_emoji_is_a_replacement_character(read, text):
    expected = "".join("\ufffd" if "\ud800" <= char <= "\udfff" else char for char in text)
    cells = {"id": 3.5, "gold": text}
    tables = [read(json.dumps(cells), "t.jsonl"), read(json.dumps([cells]), "t.json")]
    for [row] in (*tables, table_rows([cells], COLUMNS)):
        assert (row.text("id"), row.text("gold")) == ("3.5", expected)


@pytest.mark.parametrize("last", ["Total,,3", ",Grand total:,", 'TOTAL (2),"1,200.5",'])
def test_a_row_of_totals_is_skipped(read, last):
    assert [row.cells for row in read(TABLE + last)] == CELLS
    assert len(read(TABLE + "total,,A\nTotal,3,4")) == 4


REPEATED = ["x" * 99] * 2000


@pytest.mark.parametrize(
    "texts", [REPEATED, pd.Categorical(REPEATED), list(map("{:99}".format, range(2000)))]
)
def test_parquet_past_the_limit_is_refused_before_its_first_row(tmp_path, monkeypatch, texts):
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 150_000)
    pd.DataFrame({"id": texts}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="holds more than the limit"):
        next(read_rows(tmp_path / "t.parquet", COLUMNS))
