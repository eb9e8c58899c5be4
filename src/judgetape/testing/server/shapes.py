"""Which reply a request wants: a tool call, an object or text, and where the verdict goes."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from judgetape.core.errors import InputError
from judgetape.judges.wire.api import Json
from judgetape.testing.server.apis import ClientRequest
from judgetape.testing.server.recognise import Recognised
from judgetape.testing.server.schemas import plain_schema, schema_pasted, schema_shown
from judgetape.testing.server.slots import USUAL_WORDS, Path, SlotFinder, Values, leaves_of
from judgetape.testing.server.wording import Wording

DEFAULT_FORMAT = "{explanation} [[{verdict}]]"
DEFAULT_VERDICTS = USUAL_WORDS

_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_FORMAT_KINDS = ({"verdict"}, {"score"}, {"score_a", "score_b"})
_PLACEHOLDER = re.compile(r"\{(explanation|verdict|score|score_a|score_b)\}")


class Material(NamedTuple):
    """What a prompt gives the judge."""

    judge: str
    digest: bytes
    found: Recognised | None
    sources: dict[str, str]
    records: dict[str, str]

    @property
    def can_decide(self) -> bool:
        return bool(self.records) or "second" in self.sources


class Shape(NamedTuple):
    """The reply that a request wants."""

    schema: Json
    verdicts: Mapping[Path, Values] = {}
    scores: Mapping[Path, Sequence[object]] = {}
    tool: str | None = None
    text: str | None = None
    """For a reply that is no object: its text, with a placeholder for each property."""

    @property
    def decides(self) -> bool:
        return any(None not in path[:-1] for path in self.verdicts)

    def worded(self, reply: Json) -> str:
        if self.text is None:
            return msgspec.json.encode(reply).decode()
        return _PLACEHOLDER.sub(lambda name: str(reply[name[1]]), self.text)


class Shaper:
    """Holds the server's options for the forms that a request cannot state."""

    def __init__(
        self, verdict_format: str, verdicts: Sequence[str], score_range: tuple[float, float] | None
    ) -> None:
        self._placeholders = set(_PLACEHOLDER.findall(verdict_format))
        if self._placeholders - {"explanation"} not in _FORMAT_KINDS:
            raise InputError(
                "The verdict format needs {verdict} in it, as in [[{verdict}]], or {score_a} and "
                "{score_b}, or for a prompt with one answer {score}."
            )
        if len(verdicts) not in (2, 3) or verdicts[0] == verdicts[1]:
            raise InputError("Name the verdicts: the first answer, the second, and any tie.")
        if score_range and not score_range[0] < score_range[1]:
            raise InputError("Give the lowest score and then the highest, as in 1,10.")
        self._format, self._words, self._range = verdict_format, verdicts, score_range

    def shape(self, asked: ClientRequest, material: Material) -> Shape:
        wording = material.found.wording(asked.prompt) if material.found else Wording(asked.prompt)
        finder = SlotFinder(wording, self._words, self._range)
        # Only a schema can ask for criteria from the context alone.
        is_structured = asked.schema or asked.tools
        if not (
            material.records or "first" in material.sources or (material.sources and is_structured)
        ):
            raise _too_few_answers(material)
        tools = [
            _shaped(schema, material, finder)._replace(tool=name)
            for name, schema in asked.tools.items()
            if len(asked.tools) == 1 or _judges(schema, finder)
        ]
        if asked.must_call or (tools and (tools[0].decides or tools[0].scores)):
            if len(tools) != 1:
                raise InputError("Which tool takes the verdict is unclear. Name it in tool_choice.")
            if asked.logprobs is not None:
                raise InputError("A tool call has no logprobs. Leave out one or the other.")
            return tools[0]
        schema = asked.schema
        if schema is None and self._format == DEFAULT_FORMAT:
            schema = schema_pasted(wording.text)
            schema = schema or (schema_shown(wording.text) if asked.wants_json else None)
        if schema is not None:
            return _shaped(schema, material, finder)
        if asked.wants_json and not re.match(r'\s*\{\s*"', self._format):
            raise InputError(
                "The request wants JSON, but the prompt shows no flat example of it. Give the "
                """server one, as in --verdict-format '{"winner": "{verdict}"}'."""
            )
        if (
            asked.logprobs is not None
            and self._format == DEFAULT_FORMAT
            and "[[" not in wording.text
        ):
            raise InputError(
                "Which token's logprobs you read is unclear. Give the server the reply's form, "
                "as in --verdict-format '{verdict}'."
            )
        return self._in_text(material, finder)

    def _in_text(self, material: Material, finder: SlotFinder) -> Shape:
        names = self._placeholders - {"explanation"}
        schema = {"type": "object", "properties": {"explanation": _TEXT}}
        if material.can_decide and "verdict" in names:
            schema["properties"] = {"explanation": _TEXT, "verdict": _TEXT}
            return Shape(schema, {("verdict",): finder.words_for_text()}, text=self._format)
        if material.can_decide and "score" in names:
            raise InputError(
                "The prompt holds both answers, so {score} is unclear. Put {score_a} and "
                "{score_b} in --verdict-format."
            )
        text = self._format
        if not material.can_decide and "score" not in names:
            if not (finder.score_range and text == DEFAULT_FORMAT):
                return Shape(schema, text="{explanation}")
            names, text = {"score"}, text.replace("{verdict}", "{score}")
        schema["properties"] = {"explanation": _TEXT} | dict.fromkeys(sorted(names), _NUMBER)
        return _shaped(schema, material, finder)._replace(text=text)


def _shaped(schema: Json, material: Material, finder: SlotFinder) -> Shape:
    plain = plain_schema(schema)
    leaves = list(leaves_of(plain))
    verdicts = finder.verdicts(leaves, must_decide=material.can_decide)
    if material.can_decide:
        return Shape(plain, verdicts)
    if Shape(plain, verdicts).decides:
        raise _too_few_answers(material)
    return Shape(plain, scores=finder.scores(leaves) if "first" in material.sources else {})


def _judges(schema: Json, finder: SlotFinder) -> bool:
    """Whether one of several tools plainly takes a verdict."""
    try:
        plain = plain_schema(schema)
        return Shape(plain, finder.verdicts(list(leaves_of(plain)), must_decide=False)).decides
    except InputError:
        return False


def _too_few_answers(material: Material) -> InputError:
    return InputError(
        f"The prompt holds {'one' if 'first' in material.sources else 'neither'} of the answers of "
        "a comparison in the study. Paste answers whole and unchanged."
    )
