"""A cassette's calls as text for people, in a fixed order, so that two versions can be diffed."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from judgetape.cassettes.draws import FAULT
from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Recording
from judgetape.cassettes.store import Cassette
from judgetape.core.text import one_line, printable
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import NotAReply
from judgetape.judges.wire.stored import reply_in


def transcript_of(path: Path) -> Iterator[str]:
    """A paragraph for each call in a cassette's folder, or in one of its files."""
    folder, paths = (path.parent, [path]) if path.is_file() else (path, None)
    with Cassette(folder, paths, skip_markers=True) as cassette:
        distinct = {entry.sort_key(): entry for entry in cassette}
        for entry in sorted(distinct.values(), key=Entry.sort_key):
            yield printable("\n".join(_lines_of(entry.read_unchecked()))) + "\n"


def _lines_of(call: Recording) -> Iterator[str]:
    request = call.request_value()
    if call.judge:
        yield one_line(f"{call.key}, stage {call.stage}, attempt {call.attempt}")
    else:
        label = f" {call.comparison!r}," * bool(call.comparison)
        yield one_line(f"{request.get('url')}, draw{label} {call.repeat}")
    body = request.pop("body", {})
    for name, value in [
        *request.items(),
        *(body if isinstance(body, dict) else {"": body}).items(),
    ]:
        if name != "url" or call.judge:
            yield from _field(name or "body", value)
    yield from _reply(call, request.get("api"))


def _field(name: str, value: Any) -> Iterator[str]:
    """Prompts keep their lines. Whatever else there is stays on one."""
    is_a_list = isinstance(value, list) and bool(value)
    if is_a_list and all(isinstance(item, dict) and "role" in item for item in value):
        for message in value:
            rest = {key: inner for key, inner in message.items() if key != "role"}
            yield from _field(str(message["role"]), rest.get("content") if len(rest) == 1 else rest)
    elif is_a_list and all(isinstance(item, dict) and "text" in item for item in value):
        yield from _field(name, "\n".join(str(part["text"]) for part in value))
    elif isinstance(value, str) and "\n" in value:
        yield f"  {one_line(name)}:"
        yield from (f"    | {line}".rstrip() for line in value.split("\n"))
    else:
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        yield f"  {one_line(name)}: {text}"


def _reply(call: Recording, api: Any) -> Iterator[str]:
    response = call.response
    if response.raised:
        kinds = response.raised["types"]
        yield from _field("=> raised", " ".join([*kinds[:1], response.raised["message"]]))
        return
    title = f"=> {response.status}" + " (a temporary fault)" * (
        call.stage == FAULT and not call.judge
    )
    with suppress(NotAReply):
        if (reply := reply_in(APIS.get(api), response)) and reply.text:
            marks = [reply.outcome] * (reply.outcome != "ok") + ["simulated"] * reply.simulated
            yield from _field(", ".join([title, *marks]), reply.text)
            return
    if response.base64 is not None:
        yield from _field(title, f"{len(response.base64.rstrip('=')) * 3 // 4:,} bytes")
    else:
        yield from _field(title, response.body if response.text is None else response.text)
