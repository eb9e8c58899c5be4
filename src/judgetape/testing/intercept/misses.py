"""What a miss says: how the call differs from the nearest recording, and what would mend it."""

import json
import re
from collections.abc import Iterator
from urllib.parse import parse_qsl, urlsplit

import msgspec

from judgetape.cassettes.difference import describe_difference, differences
from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import public_url
from judgetape.cassettes.secrets import redacted
from judgetape.core.errors import CassetteMiss, InputError
from judgetape.core.text import counted, printable
from judgetape.judges.wire.api import Json
from judgetape.testing.intercept.shelf import Shelf, Slot
from judgetape.testing.intercept.stored_request import StoredRequest, matched_part

_MOST_COMPARED = 50_000
"""Code that swallows misses can make thousands, and each diff reads the whole cassette."""

_PROMPT = re.compile(r"(messages|input|prompt|system\w*|instructions|contents|query|q)\b")
_SETTING = re.compile(
    r"(model|temperature|top_\w|max_\w*tokens|n|stream\w*|stop\w*|reasoning\w*|thinking|tool\w+"
    r"|response_format|text|output_\w+|generationConfig)\b"
)


def miss_of(shelf: Shelf, asked: StoredRequest, slot: Slot, earlier: int) -> CassetteMiss:
    """`earlier` is the number of misses that the block has had."""
    folder, label = shelf.store.folder, f", draw {slot[0]!r}" if slot[0] else ""
    lines = [f"{folder} has no recording of this call:", f"  {asked.value['url']}{label}"]
    if slot in shelf.entries:
        lines.append(
            f"It was recorded {counted(len(shelf.draws_of(slot).stored), 'time')}, and this is "
            "one more. Each repeat of a request is a draw of its own."
        )
    elif not shelf.entries:
        lines.append(f"The cassette {'is empty' if folder.exists() else 'does not exist'}.")
        lines += _remedies(shelf, asked, {}, {})
    elif earlier and earlier * len(shelf.entries) > _MOST_COMPARED:
        lines.append("The first miss shows a difference.")
    else:
        nearest = _nearest(shelf, asked, slot)
        theirs = {"draw": nearest.key.comparison, **_matched(shelf, bytes(nearest.read().request))}
        ours = {"draw": slot[0], **_matched(shelf, asked.encoded)}
        lines.append(f"The nearest recording, {nearest.place}, differs in:")
        lines += [describe_difference(theirs, ours), *_remedies(shelf, asked, theirs, ours)]
    lines.append("To record it, run pytest with --judgetape-record, or pass record=True.")
    return CassetteMiss(printable("\n".join(lines)))


def _nearest(shelf: Shelf, asked: StoredRequest, wanted: Slot) -> Entry:
    from judgetape.study.misses import check_intact

    words, address = _words(asked.encoded), msgspec.json.encode(asked.value["url"])

    def distance(slot: Slot) -> tuple[object, ...]:
        request, draws = bytes(shelf.entries[slot][-1].read().request), shelf.draws.get(slot)
        is_spent = bool(draws and draws.last >= max(draws.stored))
        unshared = (address not in request, len(words ^ _words(request)))
        return slot[1] != wanted[1], unshared, slot[0] != wanted[0], is_spent, slot

    nearest = shelf.entries[min(shelf.entries, key=distance)][-1]
    check_intact(nearest)
    return nearest


def _words(request: bytes) -> set[bytes]:
    return set(request.replace(b'"', b" ").split())


def _matched(shelf: Shelf, encoded: bytes) -> Json:
    try:
        return matched_part(encoded, shelf.rules)
    except InputError:
        return msgspec.json.decode(encoded, type=dict)


def _remedies(shelf: Shelf, asked: StoredRequest, theirs: Json, ours: Json) -> Iterator[str]:
    """The argument that fits, for a call that would miss again however often it was recorded."""
    sent = asked.sent
    if theirs.get("url") != asked.value["url"]:
        if asked.api is None:
            url = redacted(public_url(sent.url), [*shelf.forms.secrets, *sent.keys])
            yield f"If it is a library's own download, let it by: passthrough={json.dumps([url])}."
        return
    if theirs.get("query_sha256") != ours.get("query_sha256"):
        names = [name for name, _ in parse_qsl(urlsplit(sent.url).query, keep_blank_values=True)]
        hidden = {field.name for field in asked.hidden}
        listed = ", ".join(name for name in dict.fromkeys(names) if name not in hidden)
        yield (
            f"Of a query, only a hash is stored. This call's parameters are: {listed or 'none'}. "
            'If one changes in every run, leave it out with ignore=["?NAME"].'
        )
    changed = [
        (place, old, new)
        for place, old, new in differences(theirs.get("body"), ours.get("body"))
        if place and not _SETTING.match(place)
    ]
    texts = [place for place, *_ in changed if _is_in_a_prompt(place)]
    if any(isinstance(old, str) and place in texts for place, old, _ in changed):
        yield (
            "If a part of that text changes in every run, as a date does, pass normalize= a "
            "function that replaces it."
        )
    if paths := [re.sub(r"\[\d+\]", ".*", place) for place, *_ in changed if place not in texts]:
        listed = json.dumps(list(dict.fromkeys(paths))[:4], ensure_ascii=False)
        yield f"If a field changes in every run, as an id does, leave it out: ignore={listed}."


def _is_in_a_prompt(place: str) -> bool:
    return bool(_PROMPT.match(place)) and not place.endswith(("_id", ".id"))
