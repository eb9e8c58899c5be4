"""Running a protocol on readings that a test gives, with no cassette."""

from types import SimpleNamespace

from judgetape.protocols.asking import Showing
from judgetape.protocols.call import render_call


def showing(stage, answer=""):
    """A call of `stage` whose first answer is `answer`, and whose other inputs are empty."""
    return render_call(stage, dict.fromkeys(stage.slots, "") | {"first": answer})


class GivenReadings:
    def __init__(self, readings):
        self.readings, self.calls = readings, []

    def ask(self, stage, known):
        return SimpleNamespace(
            call=render_call(stage, known), reading=self.readings.get(stage.name)
        )

    def play(self, asks):
        self.calls = [ask.call for ask in asks]
        return False


def step(protocol, sources, readings=None):
    """The calls that come next after `readings`, which are by stage, or else the ending."""
    tape = GivenReadings(readings or {})
    return protocol.decide(Showing(None, sources, tape)) or tape.calls
