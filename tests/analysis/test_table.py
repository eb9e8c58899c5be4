import json
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.table.files import analyze, write_judgments
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.judgment import LockAudit
from tests.support.judgments import judged

HEADER = "comparison_id,judge,protocol,gold,order,"
RICH = [
    *judged("AA/AB tB/rA ?c/BB", judge="=1+1", dataset="007", calls=2, output_tokens=1234),
    *judged(
        "AB BB",
        'a "lock", 锁',
        judge="=1+1",
        dataset="NA",
        gold="B",
        simulated=True,
        labels=(True, False, True, False, False, True),
        labels_simulated=True,
        audit=LockAudit(True, 1 / 3, 1e-7),
        cluster="007",
        length_a=0,
        length_b=12,
        verdict_label="A>>B",
        cost=1.5e-5,
        changed=False,
        preference=0.25,
        votes={"A": 1, "B": 2},
        random_label=True,
        metadata={"topic": "law", "order": "late", "user": "staff", "model_a": "=m"},
    ),
]


@pytest.fixture
def saved(tmp_path):
    def save(columns, *rows):
        path = tmp_path / "table.csv"
        path.write_text("\n".join([HEADER + columns, *(f"q,j,p,A,{row}" for row in rows)]))
        return path

    return save


def headline(results):
    return [results.estimate("j", "p", metric).value for metric in ("agreement", "inconsistency")]


def test_a_shown_verdict_is_mapped_back(saved):
    assert headline(analyze(saved("shown_verdict", "AB,B", "BA,A"))) == [0, 0]
    assert headline(analyze(saved("shown_verdict", "AB,A", "BA,A"))) == [0.5, 1]
    assert headline(analyze(saved("canonical_verdict", "AB,A", "BA,A"))) == [1, 0]
    assert headline(analyze(saved("shown_verdict", "ab, Tie ", "ba,second"))) == [0.5, 1]


def test_a_bare_verdict_needs_to_be_explained(saved, cli):
    path = saved("verdict", "AB,A", "BA,A")
    assert "--verdicts shown" in cli("analyze", path, exit_code=2).stderr
    for kind, agreement in (("shown", 0.5), ("canonical", 1)):
        printed = cli("analyze", path, "--verdicts", kind, "--json").stdout
        assert json.loads(printed)["estimates"][0]["value"] == agreement


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json", ".CSV.gz"])
def test_what_we_write_reads_back(tmp_path, suffix):
    write_judgments(tmp_path / f"t{suffix}", RICH)
    assert analyze(tmp_path / f"t{suffix}").rows == RICH


def test_a_data_frame_reads_back(tmp_path):
    frame = analyze_judgments(RICH).judgments
    assert analyze(frame).rows == RICH
    assert analyze(frame.set_index(["judge", "order"]).convert_dtypes()).rows == RICH
    frame.to_csv(tmp_path / "t.csv")
    assert analyze(tmp_path / "t.csv").rows == RICH
    with pytest.raises(InputError, match="DataFrame: rows 0 and 16 are both"):
        analyze(pd.concat([frame, frame[:1]]))
    with pytest.raises(InputError, match="row 0: a row must be a dict"):
        analyze(RICH)


def test_our_csv_is_safe_in_a_spreadsheet_and_no_other_format_is_faked(tmp_path):
    write_judgments(tmp_path / "t.csv", RICH)
    assert ",=1+1" not in (tmp_path / "t.csv").read_text(encoding="utf-8")
    with pytest.raises(InputError, match=r"\.csv"):
        write_judgments(tmp_path / "t.xlsx", RICH)


@pytest.mark.parametrize("typed", ["1234", "1234.0", '"1,234"', "1 234", '"1,234.00"', "1.234E+03"])
def test_counts_as_spreadsheets_save_them(saved, typed):
    assert analyze(saved("shown_verdict,calls", f"AB,A,{typed}")).rows[0].calls == 1234


@pytest.mark.parametrize(
    ("columns", "rows", "message"),
    [
        ("shown_verdict", [], "holds no judgments"),
        ("winner", ["AB,A"], "line 2: found no shown_verdict or canonical_verdict"),
        ("shown_verdict", ["AB,A", "BA,both"], "line 3: shown_verdict is 'both'"),
        ("shown_verdict", ["1,A"], "order is '1'"),
        ("shown_verdict", ["AB,A", "BA,A", "AB,B"], "lines 2 and 4 are both for"),
        ("shown_verdict,canonical_verdict", ["BA,A,A"], "disagree in order BA"),
        ("shown_verdict,canonical_verdict", ["AB,,A"], "disagree"),
        ("shown_verdict,outcome", ["AB,A,refused"], "but there is a verdict"),
        ("shown_verdict,dataset", ["AB,A,"], "dataset is empty"),
        ("shown_verdict,calls", ["AB,A,1.234"], "calls is '1.234'"),
        ("shown_verdict,calls", ["AB,A,1.25e+01"], "calls is"),
        ("shown_verdict,dataset", ["AB,A,qa", "BA,A,qa", "AB,A,QA", "BA,A,QA"], "line 4.*line 2"),
        ("shown_verdict,repeat", ["AB,A,-1"], "repeat is '-1'"),
        ("shown_verdict,simulated", ["AB,A,maybe"], "true or false"),
        ("shown_verdict,shortcut", ["AB,A,true"], "Give all of"),
    ],
)
def test_bad_tables(saved, columns, rows, message):
    with pytest.raises(InputError, match=message):
        analyze(saved(columns, *rows))


def test_a_table_as_r_writes_it(saved):
    ab, ba = analyze(saved("shown_verdict,calls,shortcut", 'AB,"A",1e+05,NA', "BA,NA,NA,NA")).rows
    assert (ab.calls, ba.calls, ba.shown_verdict, ba.outcome) == (100_000, None, None, "unreadable")


@pytest.mark.parametrize(
    ("other", "message"),
    [({"judge": "J"}, "judge is 'J'"), ({"protocol": "P"}, "was 'p'"), ({"dataset": "d"}, "some")],
)
def test_a_cell_is_not_split_in_two_unseen(tmp_path, other, message):
    row = {"comparison_id": "q", "judge": "j", "protocol": "p", "gold": "A", "shown_verdict": "A"}
    rows = [row | change | {"order": order} for change in ({}, other) for order in ("AB", "BA")]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        analyze(tmp_path / "t.jsonl")


def test_gold_is_the_same_in_both_orders(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(HEADER + "shown_verdict\nq,j,p,A,AB,A\n\nq,j,p,B,BA,B")
    with pytest.raises(InputError, match=r"lines 2 and 4 .* different gold"):
        analyze(path)


@pytest.mark.parametrize("typed", ["Q 1", "q\xa01", "q 1.", "ｑ 1"])
def test_an_id_typed_in_two_ways_does_not_cost_its_comparison(tmp_path, typed):
    path = tmp_path / "t.csv"
    rows = ["q 1,j,p,A,AB,A", f"{typed},j,p,A,BA,B", "q 1,j,p,A,BA,", f"{typed},j,p,A,AB,A"]
    path.write_text("\n".join([HEADER + "shown_verdict", *rows[:2]]), encoding="utf-8")
    with pytest.raises(InputError, match=r"lines 2 and 3 .* comparison_id is 'q 1'"):
        analyze(path)
    # With both orders of each, they are two comparisons.
    path.write_text("\n".join([HEADER + "shown_verdict", *rows]), encoding="utf-8")
    assert analyze(path).validity_rows[0].comparisons == 2


def test_padding_and_the_encoding_of_an_accent_are_no_part_of_a_name(tmp_path):
    rows = "shown_verdict\n\xe9,j,p,A,AB,A\ne\u0301 ,j, p,A,BA,B"
    (tmp_path / "t.csv").write_text(HEADER + rows, encoding="utf-8")
    assert headline(analyze(tmp_path / "t.csv")) == [1, 0]


def test_the_limit_on_comparisons(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "COMPARISONS", 2)
    write_judgments(tmp_path / "t.csv", judged("AA AA AA"))
    with pytest.raises(InputError, match="line 6: is past the limit"):
        analyze(tmp_path / "t.csv")


FRAME = analyze_judgments(RICH).judgments


@given(
    st.sampled_from(list(FRAME.columns)),
    st.sampled_from([0, len(RICH) - 1]),
    st.none() | st.text(max_size=4) | st.integers() | st.floats(),
)
def test_any_cell_gives_results_or_our_error(column, row, value):
    frame = FRAME.astype(object)
    frame.loc[row, column] = value
    try:
        results = analyze(frame)
    except InputError as error:
        assert "DataFrame" in str(error)
    else:
        assert len(results.rows) == len(RICH)


def test_the_command_imports_neither_pandas_nor_scipy(saved):
    command = ["-X", "importtime", "-m", "judgetape", "analyze", saved("shown_verdict", "AB,A")]
    run = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"pandas", "scipy", "matplotlib"}
