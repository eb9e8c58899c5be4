"""One stage of a protocol, and the checks of its table in a protocol file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field

from judgetape.core.errors import choices
from judgetape.core.settings import Settings
from judgetape.core.verdict import Position
from judgetape.protocols.json_objects import Pick, label_text
from judgetape.protocols.patterns import compiled, may_capture
from judgetape.protocols.probabilities import check_labels
from judgetape.protocols.rules import PLAIN_LABELS, ScoreRule, VerdictRule, record_parser
from judgetape.protocols.schema import completed
from judgetape.protocols.template import Template

NAME = r"^\w[\w.-]{0,63}$"

_EXPLANATIONS = ("explanation", "reasoning", "reason", "rationale", "justification", "feedback")
_POSITIONS = {"a": Position.FIRST, "b": Position.SECOND, "tie": Position.TIE}


@dataclass(frozen=True, eq=False)
class Stage:
    """One stage of a protocol. `name` and `max_tokens` are as its protocol file gives them."""

    name: str
    sees: tuple[str, ...]
    """The names of what it is shown: sources, a comparison's inputs, and earlier stages."""
    template: Template
    schema: dict[str, Any] | None
    """The JSON schema of its reply. It is None where the reply is free text."""
    parse_record: Callable[[str, str], str | None]
    """From a reply's answer, and the inputs that it may quote, to what later stages are shown."""
    judge: str | None = None
    """Who answers it, by name. None is the judge whose judgment it is."""
    names_judge: bool = False
    """Whether a function's request holds that name, as released deciders' and labellers' do."""
    system: Template | None = None
    strip: bool = False
    """Whether each message loses the white space at its two ends."""
    max_tokens: int | None = None
    keep_truncated: bool = False
    verdict: VerdictRule | None = None
    score: ScoreRule | None = None

    @property
    def decides(self) -> bool:
        return self.verdict is not None

    @property
    def alternatives(self) -> int:
        """How many log-probabilities it asks for at each token, or 0. Recordings depend on it."""
        rule = self.verdict or self.score
        return 0 if not (rule and rule.probabilities) else 10 if self.verdict else 20

    @cached_property
    def needs(self) -> frozenset[str]:
        return frozenset(self.sees)

    @cached_property
    def slots(self) -> tuple[str, ...]:
        """What it sees, in the order in which its messages first show each."""
        in_system = self.system.slots if self.system else ()
        return tuple(dict.fromkeys((*in_system, *self.template.slots)))


class _RuleTable(Settings):
    pattern: str | None = None
    field: str | None = None
    pick: Pick = "only"
    probabilities: bool = False


class _VerdictRuleTable(_RuleTable):
    labels: dict[str, str] | None = None


class _ScoreRuleTable(_RuleTable):
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None


class StageTable(Settings):
    name: str = Field(pattern=NAME)
    sees: list[str] = Field(min_length=1)
    judge: str | None = None
    system: str = ""
    prompt: str = Field(min_length=1)
    quote: bool = True
    strip: bool = False
    max_tokens: int | None = Field(None, ge=1)
    keep_truncated: bool = False
    reply_schema: dict[str, Any] | None = Field(None, alias="schema")
    verdict: _VerdictRuleTable | None = None
    score: _ScoreRuleTable | None = None


def stage_of(table: StageTable, decides: bool) -> Stage:
    """A ValueError's message names the key at fault, and the remedy."""
    prompt = _template(table, "prompt", table.prompt)
    system = _template(table, "system", table.system) if table.system else None
    schema = None if table.reply_schema is None else completed(table.reply_schema)
    if schema and schema["type"] != "object":
        raise ValueError('its schema must have type = "object".')
    if table.verdict and not decides:
        raise ValueError(
            "verdict: only the last stage decides, and none does in a protocol with [compare]. "
            "Take `verdict` out."
        )
    if table.score and decides:
        raise ValueError(
            "score: a score alone decides nothing. Score each answer in a stage of its own, and "
            'add [compare] with first = "STAGE" and second = "STAGE".'
        )
    if table.keep_truncated and (decides or table.score or schema):
        raise ValueError(
            "keep_truncated: a verdict, a score or an object that was cut off cannot be trusted. "
            "Take it out: it is for a free-text stage whose text is passed on."
        )
    stage = Stage(
        table.name,
        tuple(dict.fromkeys(table.sees)),
        prompt,
        schema,
        record_parser(schema) if schema else _free_text,
        judge=table.judge,
        system=system,
        strip=table.strip,
        max_tokens=table.max_tokens,
        keep_truncated=table.keep_truncated,
        verdict=_verdict_rule(table.verdict or _VerdictRuleTable(), schema) if decides else None,
        score=_score_rule(table.score, schema) if table.score else None,
    )
    for name in stage.sees:
        if name not in stage.slots:
            raise ValueError(f"it sees {name!r}, but its prompt has no {{{{ {name} }}}}. Add one.")
    return stage


def asked_stage(keys: dict[str, Any]) -> Stage:
    """A stage of a protocol in Python. It sees what its slots name, and decides if it can."""
    if "sees" in keys:
        raise ValueError("it has the key `sees`. Take that out: a stage sees what its slots name.")
    table = StageTable.checked(keys | {"sees": ["context"]}, keys.get("name", "it"))
    slots = [
        name for text in (table.system, table.prompt) for name in Template(text, table.quote).slots
    ]
    has_verdict = "verdict" in (table.reply_schema or {}).get("properties", ()) and not table.score
    return stage_of(table.model_copy(update={"sees": slots}), bool(table.verdict or has_verdict))


def _free_text(text: str, sources: str) -> str | None:
    return text.strip() or None


def _template(table: StageTable, key: str, source: str) -> Template:
    try:
        template = Template(source, table.quote)
    except ValueError as error:
        raise ValueError(f"its {key} {error}") from None
    for name in template.slots:
        if name not in table.sees:
            raise ValueError(
                f"its {key} names {name!r}, but it sees only {', '.join(table.sees)}. "
                "Take the slot out, or add it to `sees`."
            )
    return template


def _verdict_rule(table: _VerdictRuleTable, schema: dict[str, Any] | None) -> VerdictRule:
    if schema is None and table.pattern is None and table.field is None:
        raise ValueError(
            "verdict.pattern is missing. The last stage decides, so it needs one, such as "
            r"verdict.pattern = '\[\[(A|B|tie)\]\]', or else a schema with a verdict."
        )
    if schema and table.field is None and "verdict" not in schema["properties"]:
        raise ValueError(
            "the last stage decides, so its schema needs the property "
            'verdict = { type = "string", enum = ["A", "B", "tie"] }, or verdict.field must name '
            "another."
        )
    place = _place("verdict", table, schema)
    field = schema["properties"][place["field"]] if schema else {}
    values = [True, False] if field.get("type") == "boolean" else field.get("enum", [])
    options = list(map(label_text, values))
    if table.labels is not None:
        labels = {label: _position(label, meant) for label, meant in table.labels.items()}
    elif options:
        labels = {word: _POSITIONS[word.lower()] for word in options if word.lower() in _POSITIONS}
    else:
        labels = PLAIN_LABELS
    for option in options:
        if option not in labels:
            raise ValueError(
                f"verdict.labels: the schema offers {option!r}, which has no meaning. "
                'Give each option one, as in verdict.labels = { "1" = "A", "2" = "B" }.'
            )
    if options:
        labels = {label: meant for label, meant in labels.items() if label in options}
    pattern = place.get("pattern")
    found = {
        label: meant
        for label, meant in labels.items()
        if not pattern or may_capture(pattern, label)
    }
    for position in (Position.FIRST, Position.SECOND):
        own_labels = [label for label, meant in labels.items() if meant is position]
        if own_labels and found.keys().isdisjoint(own_labels):
            default = " With no labels, it must capture A and B." * (table.labels is None)
            raise ValueError(
                f"verdict.labels: the group of verdict.pattern cannot capture {own_labels[0]!r}."
                f"{default} Map just the text within the group, "
                'as in labels = { "1" = "A", "2" = "B" }.'
            )
        if not own_labels:
            raise ValueError(
                f"verdict.labels: no label that the judge can write means the "
                f'{position.name.lower()} answer. Add one, with the value "{position.value}".'
            )
    labels = found if table.labels is None else labels
    if table.probabilities:
        check_labels(labels)
    return VerdictRule(**place, labels=labels, probabilities=table.probabilities)


def _position(label: str, meant: str) -> Position:
    if meant.lower() not in _POSITIONS:
        raise ValueError(
            f"verdict.labels: {label!r} is given the meaning {meant!r}. The key is what the judge "
            'writes, and the value is "A" for the first answer, "B" for the second, or "tie".'
        )
    return _POSITIONS[meant.lower()]


def _score_rule(table: _ScoreRuleTable, schema: dict[str, Any] | None) -> ScoreRule:
    if table.range and table.range[0] >= table.range[1]:
        raise ValueError("score.range: give the lowest score and then the highest, as in [1, 10].")
    bounds = (table.range[0], table.range[1]) if table.range else None
    return ScoreRule(
        **_place("score", table, schema), range=bounds, probabilities=table.probabilities
    )


def _place(key: str, table: _RuleTable, schema: dict[str, Any] | None) -> dict[str, Any]:
    """The settings that say where in a reply the verdict or score stands."""
    if schema is None:
        if table.field is not None:
            raise ValueError(
                f"{key}.field: the stage has no schema. Add one, or use {key}.pattern."
            )
        pattern = None if table.pattern is None else compiled(table.pattern, f"{key}.pattern")
        return {"pattern": pattern, "pick": table.pick}
    if table.pattern is not None:
        raise ValueError(
            f"{key}.pattern: it is for free text. Use {key}.field, or take the schema out."
        )
    properties, field = schema["properties"], table.field or key
    if field not in properties:
        raise ValueError(f"{key}.field: the schema has no {field!r}. {choices(field, properties)}")
    kind = properties[field]["type"]
    if kind in ("object", "array") or (key, kind) == ("score", "boolean"):
        raise ValueError(f"{key}.field: {field!r} has the type {kind}. Name a text or a number.")
    texts = [
        name for name, inner in properties.items() if inner["type"] == "string" and name != field
    ]
    explanation = next((name for name in _EXPLANATIONS if name in texts), "")
    if not table.model_fields_set:
        # A labeller is shown the explanation, so its recorded calls depend on this choice.
        explanation = "explanation"
    return {"field": field, "pick": table.pick, "explanation_field": explanation}
