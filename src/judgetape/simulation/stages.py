"""What one call perceives, writes and decides, for many calls at once.

This is the whole model. The call-by-call judge and the sweeps both run these functions, which know
what a stage sees and nothing of the protocol that it belongs to.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgetape.simulation.draws import Draws, Floats, key_of
from judgetape.simulation.parameters import Parameters
from judgetape.simulation.world import EQUAL_WEIGHT, SPREAD, UNIT, K, World, flattened, total

# Which of the shown answers something is about, as bits.
NEITHER, FIRST, SECOND, BOTH = range(4)
SIDES = {"first": FIRST, "second": SECOND}


class Record(NamedTuple):
    """One answer's values or, of both, first minus second. A weight of 0 is an omission."""

    subject: int
    weights: Floats
    values: Floats


class Sight(NamedTuple):
    """All that a call is given."""

    world: World | None
    """Reached only through the context or an answer."""
    has_context: bool
    is_preferred: Mapping[int, bool | NDArray[np.bool_]]
    """For each side that is shown, whether it is the answer that people preferred."""
    records: Sequence[Record]


class Decision(NamedTuple):
    verdicts: NDArray[np.int8]
    """1 for the first answer, -1 for the second, 0 for a tie."""
    terms: Floats
    """What each criterion added toward the first answer, in millionths."""
    scores: Floats
    """The whole lean toward the first answer, in millionths."""


def call_salt(
    judge: str, protocol: str, stage: str, preferred_leads: bool, repeat: int = 1, attempt: int = 1
) -> int:
    """The order enters as whether the preferred answer leads, so relabelling changes no draw."""
    return key_of(judge, protocol, stage, int(preferred_leads), repeat, attempt)


def covered(subjects: Iterable[int]) -> int:
    union = NEITHER
    for subject in subjects:
        union |= subject
    return union


def write(parameters: Parameters, sight: Sight, draws: Draws) -> Record | None:
    """The record that a stage passes on, or None if it has learnt nothing of either answer."""
    seen, records = _evidence(sight, draws, parameters, parameters.noise * parameters.structure)
    if seen is None or sight.world is None:
        if not records:
            return None
        # A record of records loses a second time.
        merged = _merged(records)
        weights = flattened(merged.weights, parameters.flattening)
        return _omitting(_compressed(merged, weights, parameters, draws), parameters, draws)
    weights = sight.world.flattened_weights(parameters.flattening)
    fresh = _compressed(seen, weights, parameters, draws)
    if covered(record.subject for record in records) != seen.subject:
        return _omitting(fresh, parameters, draws)
    draft = _merged(records)
    restored = (draft.weights == 0) & (draws.uniform("repair", K) < parameters.repair)
    return Record(
        draft.subject,
        draft.weights + fresh.weights * restored,
        draft.values + fresh.values * restored,
    )


def decide(
    parameters: Parameters, sight: Sight, draws: Draws, structured: bool, can_tie: bool = True
) -> Decision:
    noise = parameters.noise * (parameters.structure if structured else 1)
    terms, scores, trust = _weighed(parameters, sight, draws, noise)
    bias = parameters.position_bias + trust * parameters.reader_bias
    scores += (bias + structured * parameters.structured_bias) * UNIT**2
    if not can_tie:
        return Decision(np.int8(1) - (scores < 0).view(np.int8) * np.int8(2), terms, scores)
    band = parameters.tie_band * UNIT**2
    return Decision((scores > band).view(np.int8) - (scores < -band).view(np.int8), terms, scores)


def rate(parameters: Parameters, sight: Sight, draws: Draws, steps: int) -> NDArray[np.int64]:
    """Where a call that knows of one answer puts it, on a scale from 0 to `steps` - 1.

    A score is a record with one value in it, so it drifts and is rounded.
    """
    _, scores, trust = _weighed(parameters, sight, draws, parameters.noise)
    subject = covered((*sight.is_preferred, *(record.subject for record in sight.records)))
    level = scores.astype(np.float64) / (-(UNIT**2) if subject == SECOND else UNIT**2)
    level += draws.normal("drift")[0] * (parameters.drift * (1 - trust))
    if parameters.rounding * UNIT > 1:
        level = np.rint(level / parameters.rounding) * parameters.rounding
    # An S-curve from correctly rounded operations, so that every platform gets the same score.
    share = (1 + level / np.sqrt(level * level + 1)) / 2
    places: NDArray[np.int64] = np.minimum((share * steps).astype(np.int64), steps - 1)
    return places


def unweighted(record: Record) -> Record:
    """What a reader makes of a record that does not say how much each criterion matters."""
    return record._replace(weights=(record.weights > 0) * np.float32(EQUAL_WEIGHT))


def _weighed(
    parameters: Parameters, sight: Sight, draws: Draws, noise: float
) -> tuple[Floats, Floats, float]:
    """Each criterion's lean toward the first answer, their sum, and the records' share in it."""
    seen, records = _evidence(sight, draws, parameters, noise)
    trust = 1 if seen is None else parameters.anchoring if records else 0
    parts = [] if seen is None else [(_sign(seen) * (1 - trust), seen.weights * seen.values)]
    for share, record in zip(_shares(records), records, strict=True):
        weights = _as_read(record.weights, parameters, sight)
        parts.append((share * trust, weights * record.values))
    terms = _blend(parts) if parts else np.zeros((K, len(draws.keys)), np.float32)
    scores = total(terms)
    if trust and parameters.reader_noise:
        scores += draws.normal("reading")[0] * (trust * parameters.reader_noise * UNIT**2)
    return terms, scores, trust


def _evidence(
    sight: Sight, draws: Draws, parameters: Parameters, noise: float
) -> tuple[Record | None, Sequence[Record]]:
    """What the call perceives for itself, without loss, and what it reads."""
    if not sight.is_preferred or sight.world is None:
        return None, sight.records
    preferred, other = sight.world.lasting_view(parameters)
    perceived = {}
    for side, is_preferred in sight.is_preferred.items():
        values = draws.normal(f"noise {side}", K) * (noise * SPREAD)
        if isinstance(is_preferred, bool):
            values += preferred if is_preferred else other
        else:
            values += np.where(is_preferred, preferred, other)
        perceived[side] = np.rint(values, out=values)
    subject = covered(perceived)
    values = perceived[FIRST] - perceived[SECOND] if subject == BOTH else perceived[subject]
    if subject == BOTH and parameters.order_effect:
        values += sight.world.order_lean(parameters.order_effect)
    seen = Record(subject, sight.world.weights, values)
    if covered(record.subject for record in sight.records) & ~subject:
        # It sees one answer and only reads of the other, so its view is one more assessment.
        return None, [*sight.records, seen]
    return seen, sight.records


def _compressed(exact: Record, weights: Floats, parameters: Parameters, draws: Draws) -> Record:
    if exact.subject == BOTH:
        values = exact.values + parameters.framing * UNIT
    else:
        values = exact.values + draws.normal("drift") * (parameters.drift * UNIT)
    step = parameters.rounding * UNIT
    if step > 1:
        values /= step
        np.rint(values, out=values)
        values *= step
    return Record(exact.subject, weights, np.rint(values, out=values))


def _omitting(record: Record, parameters: Parameters, draws: Draws) -> Record:
    kept = (draws.uniform("omission", K) >= parameters.omission).astype(np.float32)
    kept *= record.weights > 0
    return Record(record.subject, record.weights * kept, record.values * kept)


def _as_read(weights: Floats, parameters: Parameters, sight: Sight) -> Floats:
    """The context tells a reader what matters, which undoes some of the flattening."""
    if not (sight.has_context and sight.world and parameters.context_gain):
        return weights
    left = parameters.flattening * (1 - parameters.context_gain)
    written = sight.world.flattened_weights(parameters.flattening)
    return np.rint(weights * (sight.world.flattened_weights(left) / written))


def _sign(record: Record) -> int:
    return -1 if record.subject == SECOND else 1


def _shares(records: Sequence[Record]) -> list[float]:
    """Each record of both answers counts once, and so do all lone assessments together."""
    subjects = [record.subject for record in records]
    of_both = subjects.count(BOTH)
    # Beside a comparison, the level of just one answer says nothing more of the gap.
    lone_ones_count = not of_both or (FIRST in subjects and SECOND in subjects)
    readings = of_both + lone_ones_count
    return [
        1 / readings
        if record.subject == BOTH
        else lone_ones_count * _sign(record) / readings / subjects.count(record.subject)
        for record in records
    ]


def _blend(parts: Sequence[tuple[float, Floats]]) -> Floats:
    (share, first), *others = parts
    result = first if share == 1 else first * share
    for share, other in others:
        result = result + other * share
    return result


def _merged(records: Sequence[Record]) -> Record:
    if len(records) == 1:
        return records[0]
    subject = covered(record.subject for record in records)
    shares = [-share if subject == SECOND else share for share in _shares(records)]
    values = _blend([(share, record.values) for share, record in zip(shares, records, strict=True)])
    return Record(
        subject, np.maximum.reduce([record.weights for record in records]), np.rint(values)
    )
