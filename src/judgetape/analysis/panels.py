"""Panels: judges that make no call, and whose verdict is their members' majority."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from judgetape.analysis.contrasts import line_ups
from judgetape.analysis.metrics import AMOUNTS
from judgetape.core.errors import InputError, choices
from judgetape.core.judgment import Judgment
from judgetape.core.verdict import Choice, to_shown

Panels = Mapping[str, Sequence[str]]


def check_panels(panels: Panels, judges: Collection[str]) -> None:
    """Refuse a panel that is not two or more of `judges`, under a name of its own."""
    for name, members in panels.items():
        if name.casefold() in map(str.casefold, judges):
            raise InputError(
                f"The panel {name!r} has a judge's name. Give it another or, if a table holds this "
                "panel's rows already, leave the panel out."
            )
        if isinstance(members, str) or len(set(members)) < max(len(members), 2):
            raise InputError(f"The panel {name!r} needs two or more judges, each named once.")
        for member in members:
            if member not in judges:
                raise InputError(
                    f"The panel {name!r} names {member!r}, which is no judge. "
                    f"{choices(member, judges)}"
                )


def panel_judgments(
    judgments: Sequence[Judgment], panels: Panels, needs_all: bool = False
) -> Iterator[Judgment]:
    """Each panel's, under each protocol that its members share.

    A member with only one protocol, such as a reward model, sits on the panel under all of them.
    If members stopped early, the panel `needs_all`: what the rest decide alone are the easy cases.
    """
    if not panels:
        return
    cells: dict[tuple[str, str], list[Judgment]] = defaultdict(list)
    for row in judgments:
        cells[row.judge, row.protocol].append(row)
    check_panels(panels, dict.fromkeys(judge for judge, _ in cells))
    for name, members in panels.items():
        seated = line_ups(cell for cell in cells if cell[0] in members)
        whole = {key: seats for key, seats in seated.items() if len(seats) == len(members)}
        if not whole:
            raise InputError(f"The judges of the panel {name!r} share no protocol. Name others.")
        for protocol, seats in whole.items():
            ballots = defaultdict(list)
            for row in (row for cell in seats.items() for row in cells[cell]):
                ballots[row.dataset, row.comparison_id, row.repeat, row.order].append(row)
            for votes in ballots.values():
                is_due = len(votes) == len(members) or not needs_all
                if is_due and (decided := _decided(votes, len(members))):
                    decided.judge, decided.protocol = name, protocol
                    yield decided


def _decided(votes: Sequence[Judgment], seats: int) -> Judgment | None:
    """Invalid if members without a verdict could have swayed it. None if those have no row."""
    verdicts = [row.canonical_verdict for row in votes]
    for_a, for_b = verdicts.count(Choice.A), verdicts.count(Choice.B)
    unknown, most = seats - len(verdicts) + verdicts.count(None), max(for_a, for_b)
    verdict: Choice | None = None
    if 2 * most > seats:
        verdict = Choice.A if for_a > for_b else Choice.B
    elif 2 * (most + unknown) <= seats:
        verdict = Choice.TIE
    elif None not in verdicts:
        return None
    spent = {name: [getattr(row, name) for row in votes] for name in AMOUNTS}
    return replace(
        votes[0],
        shown_verdict=verdict and to_shown(verdict, votes[0].order),
        canonical_verdict=verdict,
        outcome="ok" if verdict else votes[verdicts.index(None)].outcome,
        simulated=any(row.simulated for row in votes),
        labels=None,
        labels_simulated=False,
        audit=None,
        verdict_label="",
        changed=None,
        **{name: None if None in amounts else sum(amounts) for name, amounts in spent.items()},
    )
