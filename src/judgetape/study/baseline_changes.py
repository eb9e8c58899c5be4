"""What has moved between two baselines, in few lines."""

from collections.abc import Collection, Iterator, Sequence

from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.result_rows import POOLED
from judgetape.core.text import counted, listed, one_line
from judgetape.study.baseline import DECIMALS, Baseline, StoredNumber

_MOST_LISTED = 8
_LEGEND = "a letter for each of the orders AB and BA: A, B, = tie, ? invalid"


def changes_between(old: Baseline, new: Baseline, variants: Collection[str] = ()) -> list[str]:
    """What was added or removed, then the first numbers and verdicts that changed."""
    lines = []
    if old.simulated != new.simulated:
        lines.append(f"The results are {'now' if new.simulated else 'no longer'} simulated.")
    if moved := _moved_numbers(old, new, variants):
        lines += [f"{counted(len(moved), 'number')} moved (old -> new, as fractions):"]
        lines += _first(moved)
    if changed := list(_changed_verdicts(old, new)):
        lines += [f"{counted(len(changed), 'comparison')} changed\n({_LEGEND}):", *_first(changed)]
    if events := [*_absent(old, new, "added"), *_absent(new, old, "removed")]:
        lines.insert(0, "; ".join(events) + ("." if lines else "; nothing else moved."))
    return lines


def _first(entries: Sequence[str]) -> list[str]:
    more = len(entries) - _MOST_LISTED
    rest = [f"  and {more:,} more, which a diff of the updated baseline shows"]
    return [*entries[:_MOST_LISTED], *(rest if more > 0 else ())]


def _names(baseline: Baseline) -> dict[str, set[str]]:
    return {
        "judge": {judge for judge, _ in baseline.cells},
        "protocol": {protocol for _, protocol in baseline.cells},
        "comparison": {"/".join(row[:2]) for row in baseline.verdicts},
    }


def _absent(lacking: Baseline, holding: Baseline, event: str) -> Iterator[str]:
    lacked = _names(lacking)
    for kind, held in _names(holding).items():
        names = [f"`{one_line(name)}`" for name in sorted(held - lacked[kind])]
        if len(names) == 1:
            yield f"{kind} {names[0]} was {event}"
        elif names:
            yield f"{counted(len(names), kind)} were {event}: {listed(names)}"


def _moved_numbers(old: Baseline, new: Baseline, variants: Collection[str]) -> list[str]:
    before, after = ({row[:5]: row for row in side.numbers} for side in (old, new))
    was, now = _names(old), _names(new)
    judges, protocols = was["judge"] & now["judge"], was["protocol"] & now["protocol"] | {""}
    # A later release may measure more, and that alone must fail no check.
    held = {_kind(row[:5], old) for row in old.numbers}
    names = [
        name
        for name in before.keys() | after.keys()
        if name[0] in judges and protocols.issuperset(name[1:3])
        # Up to 0.2.0, a variant was also contrasted with the reference of every other protocol.
        if name in after or not (name[2] and name[1] in variants)
        if _kind(name, old) in held and not _is_same(before.get(name), after.get(name))
    ]
    names.sort(key=lambda name: (name[4] not in HEADLINE, name[3] != POOLED, name))
    lines = []
    for name in names:
        judge, protocol, reference, dataset, metric = name
        pooled = (judge, protocol, reference, POOLED, metric)
        # With one data set, its numbers are the pooled ones, which are listed already.
        if name != pooled and all(_is_same(it.get(name), it.get(pooled)) for it in (before, after)):
            continue
        subject = f"{protocol} - {reference}" if reference else protocol
        sides = [_number_text(side.get(name), 4) for side in (before, after)]
        if sides[0] == sides[1]:
            sides = [_number_text(side.get(name), DECIMALS) for side in (before, after)]
        number = one_line(f"{judge}, {subject}, {dataset}, {metric}")
        lines.append(f"  {number}\n    {' -> '.join(sides)}")
    return lines


def _kind(name: tuple[str, ...], old: Baseline) -> tuple[object, str]:
    """All win rates are one kind. Formats 1 and 2 lack the contrasts with a first protocol."""
    _, protocol, reference, _, metric = name
    contrast = (protocol, reference) if reference and old.format < 3 else bool(reference)
    return contrast, metric.partition(" ")[0]


def _is_same(one: StoredNumber | None, other: StoredNumber | None) -> bool:
    """The last stored digit may round either way, with the order in which a sum was taken."""
    if one is None or other is None or one.n != other.n:
        return False
    return all(
        a == b or (a is not None and b is not None and abs(a - b) < 1.5 * 10**-DECIMALS)
        for a, b in zip(one[6:], other[6:], strict=True)
    )


def _number_text(number: StoredNumber | None, decimals: int) -> str:
    if number is None:
        return "absent"
    value, low, high = ("null" if end is None else f"{end:.{decimals}f}" for end in number[6:])
    return f"{value}{'' if number.low is None else f' [{low}, {high}]'} n={number.n}"


def _changed_verdicts(old: Baseline, new: Baseline) -> Iterator[str]:
    before = {row[:2]: row for row in old.verdicts}
    for other in new.verdicts:
        one = before.get(other[:2])
        if one and (one != other or old.cells != new.cells):
            was = dict(zip(old.cells, one.by_cell.split(), strict=True))
            changes = [f"gold: {one.gold} -> {other.gold}"] if one.gold != other.gold else []
            changes += [
                f"{', '.join(cell)}: {was[cell]} -> {word}"
                for cell, word in zip(new.cells, other.by_cell.split(), strict=True)
                if was.get(cell, word) != word
            ]
            if len(changes) > 3:
                changes[2:] = [f"and {len(changes) - 2:,} more"]
            if changes:
                yield "\n    ".join([f"  {one_line('/'.join(other[:2]))}", *changes])
