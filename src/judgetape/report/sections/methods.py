"""The methods, written from the cassette, for a paper. They name no folder or address."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from judgetape.analysis.contrasts import in_order
from judgetape.analysis.result_rows import POOLED
from judgetape.core.text import counted, listed
from judgetape.report.blocks import Block, Paragraph, Section, Verbatim
from judgetape.report.content import CallSummary, Content
from judgetape.report.sections.basis import invalid_count
from judgetape.report.tables.marks import method_note
from judgetape.study.advice import python_call

_MOST_NAMED = 20
_LABEL_OPTIONS = {"A": "a-wins", "B": "b-wins", "none": "no-verdict"}
_PYTHON_ONLY = {"contrasts", "bases", "pilot"}


def methods_section(content: Content) -> Section:
    results = content.results
    rule = (
        "A judgment with no usable verdict is invalid, and "
        + ("counts as wrong" if results.invalid == "wrong" else "leaves its comparison out")
        + f". {invalid_count(results)}."
    )
    paragraphs = [_data(content), _design(content), *_judges(content), rule, method_note(results)]
    blocks: list[Block] = [*map(Paragraph, filter(None, paragraphs))]
    made = f"The results were computed by judgetape {version('judgetape')}."
    if command := _command(content):
        source = "the recorded calls, with no key" if content.study else "the verdicts"
        blocks += Paragraph(f"{made} This computes them again from {source}:"), Verbatim(command)
    else:
        blocks.append(Paragraph(made))
    return Section("Methods", blocks, "methods", "Methods", reach="page")


def _data(content: Content) -> str:
    comparisons = content.results.verdicts.comparisons
    sizes = Counter(dataset for dataset, _ in comparisons.names)
    origins: dict[str, set[str]] = defaultdict(set)
    for comparison in content.study.comparisons if content.study else ():
        if isinstance(provenance := comparison.metadata.get("provenance"), dict):
            origins[comparison.dataset].add(_origin(provenance, content.is_public))
    datasets = [
        f"{dataset} ({'; '.join([f'{size:,}', *sorted(origins[dataset] - {''})])})"
        for dataset, size in sizes.items()
    ]
    said = f"The data are {counted(len(comparisons), 'comparison')}"
    if list(sizes) != [POOLED]:
        said += f", from {listed(datasets, _MOST_NAMED)}"
    sentences = [f"{said}."]
    if (clusters := len(set(comparisons.cluster.tolist()))) < len(comparisons):
        sentences.append(f"They fall into {counted(clusters, 'independent cluster')}.")
    studied = content.study.comparisons if content.study else ()
    if sheeted := sum(bool(pair.sheet_label) for pair in studied):
        sentences.append(f"Label sheets give the gold label of {sheeted:,}.")
    files = content.study.data if content.study else content.read_from
    if files and not content.is_public:
        sentences.append(f"They were read from {listed([path.name for path in files])}.")
    return " ".join([*sentences, *content.results.origin_notes])


def _origin(provenance: Mapping[str, Any], is_public: bool) -> str:
    """Where a data set came from, by what `judgetape sample` notes in each comparison."""
    files = provenance.get("files")
    names = [
        f"{file.get('name')} with SHA-256 {str(file.get('sha256'))[:12]}"
        for file in (files if isinstance(files, list) and not is_public else ())
        if isinstance(file, dict)
    ]
    source = provenance.get("repository") or listed(names)
    revision, seed = provenance.get("revision"), provenance.get("seed")
    clauses = [
        f"from {source}" if source else "",
        f"at revision {revision}" if source and revision else "",
        f"drawn with seed {seed}" if isinstance(seed, int) else "",
    ]
    return ", ".join(filter(None, clauses))


def _design(content: Content) -> str:
    results, study = content.results, content.study
    cells = results.verdicts.cells
    if not cells:
        return ""
    lone = [cell.one_order for cell in cells.values()]
    orders = "one order" if all(lone) else "one order or both" if any(lone) else "both orders"
    repeats = max(cell.verdicts.shape[1] for cell in cells.values())
    protocols = in_order(protocol for _, protocol in cells)
    sentences = [
        f"Comparisons were judged in {orders} of the answers"
        + f", {'' if study else 'up to '}{repeats} times over" * (repeats > 1)
        + f", under the protocol{'s' * (len(protocols) > 1)} {listed(protocols, _MOST_NAMED)}.",
        f"That makes {counted(len(results.rows), 'judgment')}.",
    ]
    if study and study.attempts > 1:
        sentences.append(f"A call with an unusable reply had up to {study.attempts} attempts.")
    if results.options.looks:
        sentences.append("Recording stopped once the study's claims were settled.")
    return " ".join(sentences)


def _judges(content: Content) -> Iterator[str]:
    results, study = content.results, content.study
    for name, calls in content.calls.items():
        is_labeller = study and name == study.labeller and name not in study.judges
        role = "rationale labeller" if is_labeller else "judge"
        yield f"The {role} {name} {_calls(calls, content.is_public)}"
    for name, jury in results.options.panels.items():
        yield f"The panel {name} is the majority of {listed(jury, _MOST_NAMED)}."
    if not study:
        judges = dict.fromkeys(row.judge for row in results.validity_rows)
        names = [name for name in judges if name not in results.options.panels]
        yield (
            f"The verdicts are those of {listed(names, _MOST_NAMED)}. They came without their "
            "calls, so the models' versions, their settings and the dates are not known here."
        )


def _calls(calls: CallSummary, is_public: bool) -> str:
    said = f"{'is simulated, and ' * calls.is_simulated}answered {counted(calls.total, 'call')}"
    if days := sorted(calls.days - {""}):
        said += f" on {days[0]}" if len(days) == 1 else f" from {days[0]} to {days[-1]}"
        said += " (UTC)"
    sentences = [f"{said}."]
    if not calls.is_simulated:
        if models := _tallied(calls.models, calls.total):
            sentences.append(f"It was served as {models}.")
        if hosts := _tallied(calls.hosts, calls.total):
            sentences.append(f"The replies came from {hosts}.")
    settings = [
        f"{name} = {' or '.join(map(str, values))}"
        for name, values in calls.settings.items()
        # A setting that is text may be the user's own, and only these are known not to be.
        if not is_public
        or name.rpartition(".")[2] in ("model", "api", "effort", "reasoning_effort", "type")
        or not any(isinstance(value, str) for value in values)
    ]
    if settings:
        sentences.append(f"The requests set {listed(settings, _MOST_NAMED)}.")
    return " ".join(sentences)


def _tallied(served: Counter[str], total: int) -> str:
    return listed(
        [
            name if count == total else f"{name} ({counted(count, 'call')})"
            for name, count in served.most_common()
            if name
        ]
    )


def _command(content: Content) -> str:
    """The command that gives these results again. Empty if nothing says where they came from."""
    study, options = content.study, content.results.options
    given = {name: value for name, value in content.given.items() if value is not False}
    # The results have these under the names that a public report gives to judges.
    given |= {
        name: getattr(options, name) for name in ("panels", "reference_judge") if name in given
    }
    if content.is_public:
        given = {name: value for name, value in given.items() if name not in ("columns", "labels")}
    if study and (study.in_code or given.keys() & {*_PYTHON_ONLY, "seed"}):
        call = python_call("replay", [study.selection.strip()] * bool(study.selection))
        keywords = ", ".join(f"{name}={value!r}" for name, value in given.items())
        return f"{call.removesuffix('()')}({keywords})"
    if study:
        words = ["replay", *_names([study.path], "STUDY", content), *study.selection.split()]
    elif content.read_from:
        words = ["analyze", *_names(content.read_from, "TABLE", content)]
    else:
        return ""
    if content.margin is not None:
        given |= {"paper": True, "margin": f"{100 * content.margin:g}"}
    return shlex.join(["judgetape", *words, "--all", *_flags(given)])


def _names(paths: Iterable[Path], stand_in: str, content: Content) -> list[str]:
    return [stand_in if content.is_public else path.name for path in paths]


def _flags(given: Mapping[str, Any]) -> Iterator[str]:
    """The options of the command that stand for these keywords of Python."""
    for name, value in given.items():
        flag = f"--{name.replace('_', '-')}"
        pairs: list[tuple[str, object]]
        if name == "panels":
            pairs = [("--panel", f"{panel}={','.join(jury)}") for panel, jury in value.items()]
        elif name == "columns":
            pairs = [("--column", f"{ours}={one}") for ours in value for one in value[ours]]
        elif name == "labels":
            flags = {kind: f"--{_LABEL_OPTIONS.get(kind, kind.lower())}" for kind in value}
            pairs = [(flags[kind], word) for kind in value for word in value[kind]]
        else:
            pairs = [(flag, one) for one in (value if isinstance(value, list | tuple) else [value])]
        for flag, word in pairs:
            yield from [flag] if word is True else [flag, str(word)]
