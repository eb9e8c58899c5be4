"""Other tools' verdict files, and anyone's own table, as rows of a judgment table."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

from judgetape.analysis.metrics import COSTS
from judgetape.analysis.table.columns import KNOWN_COLUMNS
from judgetape.analysis.table.rows import VERDICT_COLUMNS
from judgetape.core.comparison import WRITERS, context_cluster, mirrored_votes
from judgetape.core.errors import InputError, spelled
from judgetape.core.judgment import Judgment
from judgetape.core.verdict import ORDERS
from judgetape.tabular.cells import list_or_value, meaning_of, number, plain_word, votes_in
from judgetape.tabular.rows import Row
from judgetape.tabular.table_map import Names, TableMap, first_columns, joined_name, other_cells

FormatName = Literal["judgebench", "fastchat", "alpaca-eval"]

_DECISIONS = {"a>b": "A", "a>>b": "A", "b>a": "B", "b>>a": "B", "a=b": "tie", "": ""}
_JUDGEBENCH = (
    *("pair_id", "judgments", "judge_name", "label", "question", "response_A", "response_B"),
    "original_id",
)
_FASTCHAT = ("question_id", "model_1", "model_2", "g1_winner", "g2_winner")


def _lengths(row: Row, *answers: str) -> dict[str, int]:
    texts = zip(("length_a", "length_b"), map(row.cells.get, answers), strict=True)
    return {name: len(text) for name, text in texts if isinstance(text, str)}


def _judgebench_rows(row: Row) -> Iterator[Row]:
    row.require("pair_id", "judgments")
    judgments = list_or_value(row, "judgments")
    if not (isinstance(judgments, list) and 1 <= len(judgments) <= 2):
        raise row.error("judgments must list the order AB and then, if it was run, the order BA.")
    writer = row.text("response_model")
    shared = other_cells(row.cells, _JUDGEBENCH) | _lengths(row, "response_A", "response_B")
    shared |= {
        "comparison_id": row.text("pair_id"),
        "protocol": row.text("judge_name") or "judgebench",
        "gold": meaning_of(row, "label", _DECISIONS, "Use A>B, B>A or A=B."),
        "cluster": context_cluster(row.text("question")),
        "model_a": writer,
        "model_b": writer,
    }
    for order, judgment in zip(ORDERS, judgments, strict=False):
        if not (judgment is None or (isinstance(judgment, dict) and "decision" in judgment)):
            raise row.error("each of the judgments must be null, or an object with a decision.")
        inner = row.with_cells(judgment or {})
        about = inner.cells.get("judgment")
        decision = {
            "judge": about.get("judge_model") if isinstance(about, dict) else None,
            "order": order,
            "shown_verdict": meaning_of(
                inner, "decision", _DECISIONS, "Use A>B, B>A, A=B or null."
            ),
        }
        yield row.with_cells(shared | decision)


def _judgebench(rows: Iterable[Row]) -> Iterator[Row]:
    # A call that failed names no model. Its judge is its pair's other call's, or the file's.
    pairs = [list(_judgebench_rows(row)) for row in rows]
    named = [next(filter(None, (row.cells["judge"] for row in pair)), None) for pair in pairs]
    judge = next(filter(None, named), None)
    for pair, model in zip(pairs, named, strict=True):
        judge = model or judge
        for row in pair:
            row.cells["judge"] = row.cells["judge"] or judge or row.cells["protocol"]
            yield row


def _fastchat_judge(row: Row) -> tuple[str, str]:
    match list_or_value(row, "judge"):
        case [str(model), str(prompt)]:
            return model, prompt
        case None if "judge_model" in row.cells:
            return row.text("judge_model"), row.text("judge_prompt") or "fastchat"
    raise row.error('found no judge_model, nor a judge such as ["gpt-4", "pair-v2"].')


def _fastchat(rows: Iterable[Row]) -> Iterator[Row]:
    runs: dict[tuple[str, ...], dict[str, int]] = {}
    for row in rows:
        row.require(*_FASTCHAT)
        judge, prompt = _fastchat_judge(row)
        question, turn = (plain_word(row.text(name)) for name in ("question_id", "turn"))
        models = row.text("model_1").strip(), row.text("model_2").strip()
        if not (question and all(models)):
            raise row.error("question_id, model_1 and model_2 must each be filled in.")
        # Two files may list one pair in either order, so answer A is the first model's by name.
        step = 1 if models[0] <= models[1] else -1
        model_a, model_b = models[::step]
        name = "/".join(filter(None, (question, model_a, model_b, turn)))
        # FastChat adds to its file when it is run again.
        times = runs.setdefault((judge, prompt, name), {})
        shared = _lengths(row, *("answer_1", "answer_2")[::step]) | {
            "comparison_id": name,
            "judge": judge,
            "protocol": prompt,
            "gold": "",
            "repeat": times.setdefault(row.text("tstamp"), len(times) + 1),
            "cluster": question,
            "model_a": model_a,
            "model_b": model_b,
            "turn": turn,
            "judge_prompt": prompt,
            "category": row.text("category"),
        }
        winners = dict(zip(("model_1", "model_2"), "AB"[::step], strict=True))
        winners |= {"tie": "tie", "error": "", "": ""}
        for column, order in zip(("g1_winner", "g2_winner"), ORDERS[::step], strict=True):
            verdict = meaning_of(row, column, winners, "Use model_1, model_2, tie or error.")
            yield row.with_cells(shared | {"order": order, "canonical_verdict": verdict})


def _join_prompts(judgments: Sequence[Judgment]) -> None:
    """FastChat picks a prompt by the kind of question. Together, those are one protocol.

    It takes the commonest one's name. Prompts that were tried on the same comparison stay apart.
    """
    asked = {(row.judge, row.protocol, row.comparison_id) for row in judgments}
    times = Counter((judge, comparison) for judge, _, comparison in asked)
    rivals = {judge for (judge, _), count in times.items() if count > 1}
    prompts = Counter(sorted((judge, prompt) for judge, prompt, _ in asked if judge not in rivals))
    commonest = dict(key for key, _ in reversed(prompts.most_common()))
    for row in judgments:
        row.protocol = commonest.get(row.judge, row.protocol)


def _alpaca_eval(rows: Iterable[Row]) -> Iterator[Row]:
    runs: Counter[tuple[str, str]] = Counter()
    for row in rows:
        row.require("instruction", "preference")
        # From 1, for the first output, to 2, for the second. Older files write a tie as 0.
        score = number(row, "preference", most=2)
        if score and score < 1:
            raise row.error(f"preference is {score}. Use a number from 1 to 2, or 0 for a tie.")
        models = row.text("generator_1").strip(), row.text("generator_2").strip()
        question = context_cluster(row.text("instruction"))
        name = "/".join(filter(None, (question, *models)))
        judge = row.text("annotator") or "annotator"
        runs[judge, name] += 1
        yield row.with_cells(
            _lengths(row, "output_1", "output_2")
            | dict(zip(WRITERS, models, strict=True))
            | {
                "comparison_id": name,
                "judge": judge,
                "protocol": "alpaca-eval",
                "repeat": runs[judge, name],
                "preference": None if score is None else 2 - (score or 1.5),
                "cluster": question,
                "subset": row.text("dataset"),
            }
        )


class Format(NamedTuple):
    title: str
    columns: tuple[str, ...]
    marks: frozenset[str]
    """The columns that give a file of this format away."""
    rows: Callable[[Iterable[Row]], Iterator[Row]]
    finish: Callable[[Sequence[Judgment]], None] | None = None
    """Whatever can be settled only once every file is read."""


FORMATS: Mapping[str, Format] = {
    "judgebench": Format("JudgeBench", _JUDGEBENCH, frozenset(_JUDGEBENCH[:2]), _judgebench),
    "fastchat": Format(
        "FastChat",
        (*_FASTCHAT, "judge", "judge_model", "judge_prompt", "answer_1", "answer_2", "tstamp"),
        frozenset(_FASTCHAT[3:]),
        _fastchat,
        _join_prompts,
    ),
    "alpaca-eval": Format(
        "AlpacaEval",
        ("instruction", "preference", "generator_1", "generator_2", "output_1", "output_2"),
        frozenset(("instruction", "preference", "output_1", "output_2")),
        _alpaca_eval,
    ),
}


_DECIDING = (*VERDICT_COLUMNS, "preference")
_EITHER_ORDER = [f"{name}_{order.lower()}" for name in _DECIDING for order in ORDERS]
_JOBS = (*KNOWN_COLUMNS, *_EITHER_ORDER, *WRITERS)
_MODEL_COLUMNS = (
    *(WRITERS, ("model_1", "model_2"), ("first_model", "second_model")),
    *(("model_first", "model_second"), ("left_model", "right_model")),
)
_FirstSeen = dict[object, tuple[str, str]]
"""For each comparison, the id and the first model of its first row."""
_MAY_BE_NONE = {"gold": "", "order": "AB"}
_JOINED = ("comparison_id", "cluster", "judge", "protocol", "dataset")


def mapped_format(columns: Mapping[str, Names], labels: Mapping[str, Names]) -> Format:
    """The format of a table whose columns and labels the user names, where they are not ours."""
    named = {spelled(job, _JOBS, "column"): names for job, names in columns.items()}
    table = TableMap(named, labels, {job: [job] for job in _JOBS})
    for job, names in table.named.items():
        if len(names) > 1 and job not in _JOINED:
            raise InputError(f"{job} takes one column, and not {', '.join(names)}.")
    return Format("", tuple(table.header), frozenset(), partial(_translated, table, {}))


def _translated(table: TableMap, first_seen: _FirstSeen, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows in our columns and words, with one judgment in each."""
    words = dict.fromkeys(("gold", *VERDICT_COLUMNS), table.verdicts) | {"order": table.orders}
    words = {column: meanings for column, meanings in words.items() if meanings}
    for typed in rows:
        whole = _renamed(table, typed) if table.named else typed
        is_long = whole.cells.keys().isdisjoint(_EITHER_ORDER)
        for row in (whole,) if is_long else _row_for_each_order(whole):
            for column in words.keys() & row.cells.keys():
                row.cells[column] = words[column].get(plain_word(text := row.text(column)), text)
            yield row if "order" in row.cells else _ordered_by_models(table, first_seen, typed, row)


def _ordered_by_models(table: TableMap, first_seen: _FirstSeen, typed: Row, row: Row) -> Row:
    """In a table with no order, a row that has an earlier row's models the other way round is BA.

    Its A is the earlier row's B, in its label as in its verdict. `typed` is the row untranslated.
    """
    named = [name for job in WRITERS for name in table.named.get(job, ())]
    if not (columns := named if len(named) == 2 else _model_columns(tuple(typed.cells))):
        return row
    models = [typed.text(column).strip() for column in columns]
    cells = _cells(row) | dict(zip(WRITERS, models, strict=True))
    parts = [
        name for name in table.named.get("comparison_id", ["comparison_id"]) if name not in columns
    ]
    key = joined_name(typed, parts), row.text("dataset"), frozenset(models)
    id_, leading = first_seen.setdefault(key, (row.text("comparison_id"), models[0]))
    if leading == models[0]:
        return row.with_cells(cells)
    given = dict(cells)
    for one, other in (WRITERS, columns, ("length_a", "length_b")):
        if one in given and other in given:
            cells[one], cells[other] = given[other], given[one]
    for column in given.keys() & {"gold", "canonical_verdict"}:
        cells[column] = {"a": "B", "b": "A"}.get(plain_word(row.text(column)), given[column])
    if "verdict" in cells:
        cells["shown_verdict"] = cells.pop("verdict")
    if (preference := number(row, "preference", most=1)) is not None:
        cells["preference"] = 1 - preference
    if votes := votes_in(row):
        cells["votes"] = mirrored_votes(votes)
    return row.with_cells(cells | {"comparison_id": id_, "order": "BA"})


@lru_cache(maxsize=64)
def _model_columns(header: tuple[str, ...]) -> list[str]:
    return first_columns(_MODEL_COLUMNS, header)


def _cells(row: Row) -> dict[str, Any]:
    """A number's own digits are found in the row's JSON, which a changed row cannot use."""
    return {
        name: row.text(name) if type(cell) is float else cell for name, cell in row.cells.items()
    }


def _renamed(table: TableMap, row: Row) -> Row:
    cells = _cells(row)
    for job, columns in table.named.items():
        row.require(*columns)
        cells.pop(job, None)
        # A cluster's column, and the parts of a joined name, such as two models, stay metadata.
        if len(columns) == 1 and job != "cluster":
            cells.pop(columns[0], None)
    for job, columns in table.named.items():
        if columns or job in _MAY_BE_NONE:
            cells[job] = joined_name(row, columns) if columns else _MAY_BE_NONE[job]
    return row.with_cells(cells)


def _row_for_each_order(row: Row) -> Iterator[Row]:
    """A row with a verdict for each order, as two. Any other column may come in twos as well."""
    cells = _cells(row)
    # A cost or a verdict for the whole row belongs to neither order.
    shared = {
        name: value
        for name, value in cells.items()
        if name not in (*COSTS, "cost", *_DECIDING) and not name.endswith(("_ab", "_ba"))
    }
    for order in ORDERS:
        suffix = f"_{order.lower()}"
        of_order = {name[:-3]: value for name, value in cells.items() if name.endswith(suffix)}
        if not of_order.keys().isdisjoint(_DECIDING):
            yield row.with_cells(shared | of_order | {"order": order})
