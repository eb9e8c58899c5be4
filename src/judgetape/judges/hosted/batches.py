"""The two providers' batch APIs behind one interface. Each method makes its calls once."""

import re
from abc import abstractmethod
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from judgetape.judges.failures import Failure, Kind
from judgetape.judges.hosted.bodies import sent_body
from judgetape.judges.hosted.client import Client
from judgetape.judges.judge import Batches, ItemResult
from judgetape.judges.wire.api import Json
from judgetape.judges.wire.streams import decoded

T = TypeVar("T")


_CLOCK_SKEW_SECONDS = 300
_CUSTOM_ID = re.compile(rb'"custom_id": ?"(\w+)"')
_NOT_THE_FORMAT = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_ANTHROPIC_STATUSES = {"invalid_request_error": 400, "not_found_error": 404, "billing_error": 402}


class _SdkBatches(Batches):
    path: str
    cursor: str
    """The parameter that asks for the next page of a list."""

    def __init__(self, client: Client) -> None:
        self.client = client

    @abstractmethod
    def _submit(self, name: str, bodies: Mapping[str, Json]) -> str: ...

    @abstractmethod
    def _could_be(self, batch: Json, name: str, size: int) -> bool: ...

    @abstractmethod
    def _results(self, batch: Json) -> list[ItemResult] | None: ...

    @abstractmethod
    def _item(self, line: Json) -> ItemResult: ...

    def submit(self, name: str, requests: Mapping[str, bytes]) -> str:
        bodies = {
            key: sent_body(self.client.settings, request) for key, request in requests.items()
        }
        return self._submit(name, bodies)

    def results(self, batch_id: str) -> list[ItemResult] | None:
        answer = self.client.get(f"{self.path}/{quote(batch_id, safe='')}")
        return self._parsed(answer, self._results)

    def find(self, name: str, size: int, since: float) -> list[str]:
        found: list[str] = []
        cursors: list[str] = []

        def has_more(page: Json) -> bool:
            found.extend(
                batch["id"]
                for batch in page["data"]
                if self._could_be(batch, name, size)
                and _seconds(batch["created_at"]) >= since - _CLOCK_SKEW_SECONDS
            )
            if page.get("has_more"):
                if (last := page["data"][-1]["id"]) in cursors:
                    raise ValueError("The list goes round, so a batch may be missing from it.")
                cursors.append(last)
            return bool(page.get("has_more"))

        query: Json = {"limit": 100}
        while self._parsed(self.client.get(self.path, params=query), has_more):
            query[self.cursor] = cursors[-1]
        return found

    def _create(self, body: Json) -> str:
        return self._parsed(self.client.post(self.path, body), lambda batch: str(batch["id"]))

    def _parsed(self, answer: httpx2.Response, read: Callable[[Json], T]) -> T:
        try:
            return read(answer.json())
        except _NOT_THE_FORMAT:
            cause = "the server's answer is not that of a batch API"
            raise Failure(Kind.PASSING, cause, status=200, maybe_billed=True) from None

    def _result(self, custom_id: str, reply: Json | Failure, request_id: str = "") -> ItemResult:
        try:
            return custom_id, self.client.answer_of(reply, request_id)
        except Failure as failure:
            return custom_id, failure

    def _items(self, path: str) -> list[ItemResult]:
        """A line that cannot be read costs its own call, and no other."""
        content, items = self.client.get(path).content, []
        if content.strip() and b'"custom_id"' not in content:
            raise ValueError("These are no results at all, so the batch must be fetched again.")
        for line in content.splitlines():
            try:
                custom_id, result = self._item(decoded(line))
                items.append((str(custom_id), result))
            except _NOT_THE_FORMAT:
                if named := _CUSTOM_ID.search(line):
                    cause = "its line in the batch's results cannot be read"
                    items.append(
                        (named[1].decode(), Failure(Kind.PASSING, cause, maybe_billed=True))
                    )
        return items


class AnthropicBatches(_SdkBatches):
    path = "/v1/messages/batches"
    cursor = "after_id"

    def _submit(self, name: str, bodies: Mapping[str, Json]) -> str:
        items = [{"custom_id": custom_id, "params": body} for custom_id, body in bodies.items()]
        return self._create({"requests": items})

    def _could_be(self, batch: Json, name: str, size: int) -> bool:
        # These batches carry no name. A stranger's does no harm: its custom ids are not ours.
        return bool(sum(batch["request_counts"].values()) == size)

    def _results(self, batch: Json) -> list[ItemResult] | None:
        if batch["processing_status"] != "ended":
            return None
        # The key goes with this request, so it may not follow results_url to another host.
        url = batch.get("results_url") or ""
        if not url.startswith(f"{self.client.settings.server_url}/"):
            url = f"{self.path}/{quote(batch['id'], safe='')}/results"
        return self._items(url)

    def _item(self, line: Json) -> ItemResult:
        return self._result(line["custom_id"], self._reply(line["result"]))

    def _reply(self, result: Json) -> Json | Failure:
        if result["type"] == "succeeded":
            message: Json = result["message"]
            return message
        if result["type"] != "errored":
            return Failure(Kind.PASSING, f"the batch item was {result['type']}")
        kind = result["error"].get("error", {}).get("type")
        return self.client.failure(_ANTHROPIC_STATUSES.get(kind, 500), result["error"])


class OpenAIBatches(_SdkBatches):
    path = "/batches"
    cursor = "after"

    def _submit(self, name: str, bodies: Mapping[str, Json]) -> str:
        endpoint = f"/v1{self.client.api.path}"
        lines = msgspec.json.Encoder().encode_lines(
            {"custom_id": custom_id, "method": "POST", "url": endpoint, "body": body}
            for custom_id, body in bodies.items()
        )
        with self.client.failures():
            upload = self.client.sdk.files.create(file=(f"{name}.jsonl", lines), purpose="batch")
        if not getattr(upload, "id", None):
            raise Failure(Kind.PASSING, "the upload of the batch was given no id")
        return self._create(
            {
                "input_file_id": upload.id,
                "endpoint": endpoint,
                "completion_window": "24h",
                "metadata": {"judgetape": name},
            }
        )

    def _could_be(self, batch: Json, name: str, size: int) -> bool:
        return (batch.get("metadata") or {}).get("judgetape") == name

    def _results(self, batch: Json) -> list[ItemResult] | None:
        if batch["status"] not in ("completed", "failed", "expired", "cancelled"):
            return None
        results = [
            item
            for field in ("output_file_id", "error_file_id")
            if batch.get(field)
            for item in self._items(f"/files/{quote(batch[field], safe='')}/content")
        ]
        for error in (batch.get("errors") or {}).get("data") or ():
            results.append(("", self.client.failure(400, {"error": error})))
        return results

    def _item(self, line: Json) -> ItemResult:
        response = line.get("response") or {"status_code": 500, "body": line}
        result = response["body"]
        if response["status_code"] != 200:
            result = self.client.failure(response["status_code"], result)
        return self._result(line["custom_id"], result, response.get("request_id") or "")


BATCHES_BY_SDK: dict[str, Callable[[Client], Batches]] = {
    "anthropic": AnthropicBatches,
    "openai": OpenAIBatches,
}


def _seconds(created_at: Any) -> float:
    is_text = isinstance(created_at, str)
    return datetime.fromisoformat(created_at).timestamp() if is_text else float(created_at)
