"""A loopback stand-in for both providers, which the real SDKs talk to.

Its replies come from the product's wire formats. Its errors and batches are synthetic: they are
written from the providers' documentation, not recorded.
"""

import email
import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain

from judgetape.judges.wire import api_at
from judgetape.judges.wire.api import Reply

API_NAMES = ("messages", "responses", "chat")


@dataclass
class Http:
    """A reply to send as it is. With `cut`, the connection drops before the promised end.

    A `body` that is an iterator is sent as it comes.
    """

    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)
    cut: bool = False


def error(status, message="no", headers=None, **fields):
    return Http(status, {"type": "error", "error": {"message": message, **fields}}, headers or {})


def stream(*events, done=False):
    """A 200 that streams `events`."""
    lines = [*map(json.dumps, events), *["[DONE]"] * done]
    content = "".join(f"data: {line}\n\n" for line in lines).encode()
    return Http(200, content, {"content-type": "text/event-stream"})


def delta(finish=None, **fields):
    """An event of a Chat stream."""
    return {"model": "m", "choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def api(self):
        return api_at(self.path.partition("?")[0])

    @property
    def prompt(self):
        messages = self.body.get("messages") or self.body["input"]
        return messages if isinstance(messages, str) else messages[-1]["content"]

    @property
    def schema(self):
        body = self.body
        holder = (
            body.get("output_config") or body.get("text") or {"format": body.get("output_format")}
        )
        found = holder.get("format") or body.get("response_format", {}).get("json_schema") or {}
        return found.get("schema")


def filled(schema, rng):
    if "enum" in schema:
        return rng.choice(schema["enum"])
    if schema["type"] == "object":
        return {name: filled(inner, rng) for name, inner in schema["properties"].items()}
    if schema["type"] == "array":
        return [filled(schema["items"], rng) for _ in range(2)]
    scalars = {"string": f"note {rng.random()}", "boolean": rng.random() < 0.5}
    return scalars.get(schema["type"], 1)


def by_prompt(request):
    """A valid reply that depends on the prompt alone, so any two runs must agree."""
    rng = random.Random(sha256(request.prompt.encode()).digest())
    return json.dumps(filled(request.schema, rng)) if request.schema else f"reply {rng.random()}"


def at_random(request):
    return json.dumps(filled(request.schema, random.Random()))


class Provider:
    """`respond(request)` gives a reply's text, a Reply or an Http. None means `by_prompt`."""

    def __init__(self, respond=by_prompt):
        self.respond = respond
        self.requests = []
        self.other_requests = []
        self.model = Http(404, {"error": {"message": "no such endpoint"}})
        self.batches, self.files = {}, {}
        self.batches_end = True
        self.after_submission = lambda: None
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def judge(self, api="chat", **settings):
        """A study's table for a judge at this server."""
        if api == "messages":
            own = {"provider": "anthropic", "base_url": self.url}
        else:
            own = {"provider": "openai", "api": api, "base_url": f"{self.url}/v1"}
        return {"model": "test-model", **own, **settings}

    def whole(self, request, reply=None):
        """The Http that a healthy server sends for `reply`."""
        reply = reply or by_prompt(request)
        if isinstance(reply, str):
            reply = Reply("ok", reply, request.body["model"], 100, 50)
        body = request.api.reply_body(reply, f"{random.getrandbits(48):x}")
        headers = dict.fromkeys(("request-id", "x-request-id"), "req_test")
        if not request.body.get("stream"):
            return Http(200, body, headers)
        headers["content-type"] = "text/event-stream"
        return Http(200, request.api.stream_of(body), headers)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            reply = self.respond(request)
            return reply if isinstance(reply, Http) else self.whole(request, reply)
        finally:
            with self._lock:
                self.in_flight -= 1

    def route(self, method, path, headers, content):
        parts = path.partition("?")[0].strip("/").split("/")[1:]
        if method == "POST" and api_at(path.partition("?")[0]):
            return self.answer(Request(path, headers, json.loads(content)))
        self.other_requests.append(Request(path, headers, {}))
        match method, *parts:
            case "GET", "models", _:
                return self.model
            case "POST", "files":
                form = email.message_from_bytes(
                    f"content-type: {headers['content-type']}\n\n".encode() + content
                )
                (upload,) = (part for part in form.get_payload() if part.get_filename())
                return Http(200, {"id": self._file(upload.get_payload(decode=True))})
            case "GET", "files", name, "content":
                return Http(200, self.files[name])
            case ("POST", "batches") | ("POST", "messages", "batches"):
                submit = self._anthropic_batch if "messages" in parts else self._openai_batch
                name = f"batch_{len(self.batches)}"
                self.batches[name] = {"id": name, **submit(json.loads(content), name, headers)}
                return self.after_submission() or Http(200, self._status(name))
            case ("GET", "batches") | ("GET", "messages", "batches"):
                return Http(200, {"data": [self._status(name) for name in self.batches]})
            case ("GET", "batches", name) | ("GET", "messages", "batches", name):
                return Http(200, self._status(name))
            case "GET", "messages", "batches", name, "results":
                return Http(200, self.files[name])
        return error(404)

    def _status(self, name):
        running = {"processing_status": "in_progress", "status": "in_progress"}
        return self.batches[name] | ({} if self.batches_end else running)

    def _file(self, content, name=None):
        name = name or f"file_{len(self.files)}"
        if isinstance(content, list):
            content = "".join(f"{json.dumps(line)}\n" for line in reversed(content)).encode()
        self.files[name] = content
        return name

    def _anthropic_batch(self, batch, name, headers):
        lines = []
        for item in batch["requests"]:
            reply = self.answer(Request("/v1/messages", headers, item["params"]))
            result = {"type": "errored", "error": reply.body}
            if reply.status in (200, 408):
                result = {"type": "succeeded", "message": reply.body}
                result = result if reply.status == 200 else {"type": "expired"}
            lines.append({"custom_id": item["custom_id"], "result": result})
        self._file(lines, name)
        return {
            "processing_status": "ended",
            "created_at": datetime.now(UTC).isoformat(),
            "request_counts": {"processing": len(lines)},
            "results_url": f"{self.url}/v1/messages/batches/{name}/results",
        }

    def _openai_batch(self, batch, name, headers):
        output, errors = [], []
        for item in map(json.loads, self.files[batch["input_file_id"]].splitlines()):
            reply = self.answer(Request(item["url"], headers, item["body"]))
            line = {"response": {"status_code": reply.status, "body": reply.body}, "error": None}
            if reply.status == 408:
                line = {"response": None, "error": {"code": "batch_expired"}}
            (output if reply.status == 200 else errors).append(
                {"custom_id": item["custom_id"], **line}
            )
        return {
            "status": "completed",
            "created_at": int(time.time()),
            "metadata": batch.get("metadata"),
            "output_file_id": self._file(output) if output else None,
            "error_file_id": self._file(errors) if errors else None,
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients are killed on purpose here, so only the handler's own faults are shown."""
        with suppress(ConnectionError, json.JSONDecodeError):
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.provider.route(self.command, self.path, headers, content)
        if isinstance(reply.body, Iterator):
            self._send_slowly(reply)
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        length = {"content-length": len(body) + reply.cut}
        for name, value in ({"content-type": "application/json"} | reply.headers | length).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = reply.cut

    do_POST = do_GET

    def _send_slowly(self, reply):
        self.send_response(reply.status)
        for name, value in (reply.headers | {"transfer-encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chain(reply.body, [b""]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.flush()

    def log_message(self, *_):
        pass
