"""Two files with one model's outputs each, joined into comparisons."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from judgetape.core.comparison import WRITERS, Comparison, context_cluster, group_name
from judgetape.core.errors import InputError
from judgetape.data.pool import DataSource, Dropped, Pair, digest
from judgetape.data.table_source import TableLayout
from judgetape.data.texts import Context, context_in, text_or_turns
from judgetape.tabular.column_names import MissingColumns
from judgetape.tabular.rows import Row
from judgetape.tabular.table_map import TableMap, joined_name, other_cells

_USUAL = {
    "id": ("id", "question_id", "prompt_id", "example_id", "sample_id", "task_id", "custom_id"),
    "context": (
        *("context question", "context query", "context prompt", "instruction input"),
        *("prompt", "question", "instruction", "input", "query", "messages", "context"),
    ),
    # Beside any of the others, a column called answer is the reference answer.
    "answer": (
        *("output", "response", "completion", "generation", "prediction", "reply"),
        *("model_output", "model_response", "model_answer", "actual_output", "generated_text"),
        *("answer", "text"),
    ),
    "cluster": ("cluster",),
}


class _Output(NamedTuple):
    row: Row
    id: str
    context: Context | None
    """None if the file has no prompts."""
    prompt: str
    """A hash of the context, however it is spaced, and whatever its system prompt."""
    answer: str | None
    columns: Mapping[str, list[str]]


def outputs_source(layout: TableLayout, models: Mapping[Path, str], notes: list[str]) -> DataSource:
    """`models` names the model of each of the two files. `notes` is told how they were read."""
    named = {"keep": (), "drop": (), **layout.columns, "inputs": list(layout.inputs.values())}
    table = TableMap(named, {}, _USUAL)

    def pairs(rows: Iterable[Row], seed: int) -> Iterator[Pair | Dropped]:
        files: dict[Path, list[_Output]] = {path: [] for path in models}
        for row in rows:
            files[row.path].append(_output(row, table.columns_among(row.cells)))
        first, second = files.values()
        is_by_id = _is_by_id(first, second, is_asked_for="id" in table.named)
        matched: dict[str, tuple[list[_Output], ...]] = defaultdict(lambda: ([], []))
        for side, (path, outputs) in enumerate(files.items()):
            if not outputs:
                raise InputError(f"{path}: has no rows. Check the path.")
            read = (f"{job} from {' and '.join(names)}" for job, names in _jobs(outputs[0]))
            notes.append(f"{models[path]}: {', '.join(read)}.")
            for output in outputs:
                if not (is_by_id or output.prompt):
                    raise output.row.error(
                        "has no prompt, and not every row has an id, so it cannot be matched. "
                        "Name the column with --context or --id."
                    )
                matched[output.id if is_by_id else output.prompt][side].append(output)
        notes.append(f"Matched the rows by {'id' if is_by_id else 'prompt'}.")
        joined = [
            pair
            for key, sides in matched.items()
            for pair in _joined(key, sides, list(models.values()), layout, is_by_id)
        ]
        return _without_models_own_columns(joined)

    return DataSource(tuple(table.header), pairs, unit="prompt", keeps_identical=True)


def _is_by_id(first: Sequence[_Output], second: Sequence[_Output], *, is_asked_for: bool) -> bool:
    """Ids may be row numbers, or new in each run. Then the prompts match more rows."""
    if not all(output.id for output in (*first, *second)):
        return False
    if is_asked_for or not all(output.prompt for output in (*first, *second)):
        return True
    one, other = ({(output.id, output.prompt) for output in side} for side in (first, second))
    prompts = {prompt for _, prompt in one} & {prompt for _, prompt in other}
    return len(one & other) >= len(prompts)


def _jobs(output: _Output) -> list[tuple[str, list[str]]]:
    titles = {"id": "ids", "context": "prompts", "answer": "answers"}
    return [(title, output.columns[job]) for job, title in titles.items() if output.columns[job]]


def _output(row: Row, columns: Mapping[str, list[str]]) -> _Output:
    context = context_in(row, columns["context"]) if row.cells.keys() & columns["context"] else None
    answer: Context | None
    if columns["answer"]:
        row.require(column := columns["answer"][-1])
        answer = None if row.cells[column] is None else text_or_turns(row, column)
    elif isinstance(context, tuple) and context and context[-1].role == "assistant":
        context, answer = context[:-1], context[-1:]
    else:
        raise MissingColumns(
            f"{row.place}: found no column of answers, such as output or response. "
            f"The row has: {', '.join(row.cells)}."
        )
    if isinstance(answer, tuple):
        answer = answer[-1].content if answer else None
    id_ = joined_name(row, [name for name in columns["id"] if name in row.cells])
    # A data frame with one gap in its ids saves 7 as 7.0.
    id_ = id_.removesuffix(".0") if id_.removesuffix(".0").isdecimal() else id_
    prompt = context_cluster(_without_system(context or ""))
    return _Output(row, id_, context, prompt, answer, columns)


def _without_system(context: Context) -> Context:
    if isinstance(context, str):
        return context
    return tuple(turn for turn in context if turn.role not in ("system", "developer"))


def _joined(
    key: str,
    sides: Sequence[list[_Output]],
    models: Sequence[str],
    layout: TableLayout,
    is_by_id: bool,
) -> Iterator[Pair | Dropped]:
    """The pairs of one id or prompt."""
    outputs = [*sides[0], *sides[1]]
    asked = outputs[0].context or ""
    name = key if is_by_id else asked if isinstance(asked, str) else asked[-1].content
    answers = [
        {given.answer: given for given in side if given.answer is not None} for side in sides
    ]
    if not all(answers):
        yield Dropped(f"no answer from {models[bool(answers[0])]}", name)
    elif len({output.prompt for output in outputs if output.prompt}) > 1:
        yield Dropped("one id with different prompts (--id '' matches by prompt)", name)
    elif len(answers[0]) != len(answers[1]):
        yield Dropped("repeated, with more different answers in one file", name)
    else:
        # Several samples of each model are paired off, in an order that says nothing of them.
        ordered = (
            sorted(side.values(), key=lambda output: digest(side is answers[0], output.answer))
            for side in answers
        )
        for number, (first, second) in enumerate(zip(*ordered, strict=True), 1):
            id_ = key if len(answers[0]) == 1 else f"{key}/{number}"
            yield _pair(id_, first, second, models, layout)


def _pair(
    id_: str, first: _Output, second: _Output, models: Sequence[str], layout: TableLayout
) -> Pair:
    contexts = [output.context for output in (first, second) if output.context is not None]
    if not contexts:
        raise MissingColumns(f"{first.row.place}: found no prompt, and the other file has none.")
    contexts = list(filter(None, contexts)) or contexts
    # Where each version has a system prompt of its own, the judge is shown neither.
    is_shared = context_cluster(contexts[0]) == context_cluster(contexts[-1])
    columns = first.columns
    row = first.row.with_cells(second.row.cells | first.row.cells)
    row.require(*columns["inputs"])
    used = {
        name for output in (first, second) for names in output.columns.values() for name in names
    }
    one, other = (other_cells(output.row.cells, used) for output in (first, second))
    comparison = Comparison(
        id=id_,
        context=contexts[0] if is_shared else _without_system(contexts[0]),
        answer_a=first.answer or "",
        answer_b=second.answer or "",
        gold=None,
        dataset="",
        metadata={name: row.text(name) for name in columns["keep"] if name in row.cells}
        | dict(zip(WRITERS, models, strict=True)),
        inputs=dict(zip(layout.inputs, map(row.text, columns["inputs"]), strict=True)),
        cluster=joined_name(row, columns["cluster"]),
    )
    shared: dict[str, Any] = {
        name: value if group_name(value) == group_name(other[name]) else None
        for name, value in one.items()
        if name in other and name != "dataset"
    }
    return Pair(first.row.place, comparison, columns=shared)


def _without_models_own_columns(pairs: Sequence[Pair | Dropped]) -> Iterator[Pair | Dropped]:
    """A column on which the files ever differ, such as a latency, says nothing of the prompt."""
    columns = (pair.columns for pair in pairs if isinstance(pair, Pair))
    differing = {name for cells in columns for name, value in cells.items() if value is None}
    for pair in pairs:
        if isinstance(pair, Pair):
            kept = {name: cell for name, cell in pair.columns.items() if name not in differing}
            pair = pair._replace(columns=kept)
        yield pair
