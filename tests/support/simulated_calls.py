"""Drive the real protocol step with the call-by-call simulated judge."""

from judgetape.core.comparison import Comparison
from judgetape.core.judgment import JudgmentKey
from judgetape.core.verdict import ORDERS, Choice, to_canonical
from judgetape.protocols.call import read_reply
from judgetape.protocols.inputs import sources_shown
from judgetape.simulation.judge import CallIdentity, Question, answer, check_protocol
from tests.support.asking import step


def numbered(count, dataset="mine"):
    return [
        Comparison(str(n), f"ask {n}", f"x{n}", f"y{n}", Choice.A if n % 3 else Choice.B, dataset)
        for n in range(count)
    ]


def judged(model, protocol, comparisons, seed=1, judge="sim"):
    """Each stage's readings, by (comparison, order)."""
    roles = check_protocol(protocol)
    readings = {(each, order): {} for each in range(len(comparisons)) for order in ORDERS}
    while True:
        wave, questions = [], []
        for (index, order), so_far in readings.items():
            comparison = comparisons[index]
            calls = step(protocol, sources_shown(comparison, order), so_far)
            key = JudgmentKey(judge, protocol.name, comparison.dataset, comparison.id, order, 1)
            for call in calls if isinstance(calls, list) else []:
                stage = call.stage
                inputs, role = call.inputs, roles[stage.name]
                identity = CallIdentity(key, stage.name, call.attempt)
                wave.append((so_far, call))
                questions.append(
                    Question(comparison, identity, stage.schema, stage.decides, inputs, role)
                )
        if not wave:
            return readings
        for (so_far, call), reply in zip(wave, answer(model, seed, questions), strict=True):
            so_far[call.stage.name] = read_reply(call, "ok", reply.text, chances=reply.logprobs)


def scores(model, protocol, comparisons, **options):
    """1, 0 or -1 for the preferred answer, a tie or the other, by whether the preferred led."""
    by_lead = {True: [], False: []}
    for (index, order), readings in judged(model, protocol, comparisons, **options).items():
        gold = comparisons[index].gold
        choice = to_canonical(
            step(protocol, sources_shown(comparisons[index], order), readings).verdict, order
        )
        score = 0 if choice is Choice.TIE else 1 if choice is gold else -1
        by_lead[(order == "AB") == (gold is Choice.A)].append(score)
    return by_lead
