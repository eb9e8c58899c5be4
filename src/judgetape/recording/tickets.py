"""A batch's ticket, saved before it is submitted and again once it has an id.

Whenever a run ends, the next one finds the ticket and collects the batch, so none is bought twice.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from judgetape.cassettes.recording import Recording
from judgetape.core.errors import InputError
from judgetape.core.files import reading, replacing

_FOLDER = "batches"


class Ticket(Struct):
    format: int
    name: str
    judge: str
    submitted: float
    time: str
    batch_ids: list[str]
    """Empty until the provider has answered. Several if its answer was lost and they look alike."""
    items: dict[str, Recording]
    """By custom id: each call's recording, still without its reply."""

    def path(self, cassette: Path) -> Path:
        return cassette / _FOLDER / f"{self.name}.json"

    def save(self, cassette: Path) -> None:
        with replacing(self.path(cassette)) as stream:
            stream.write(msgspec.json.encode(self))


def read_ticket(path: Path) -> Ticket:
    with reading(path):
        try:
            ticket = msgspec.json.decode(path.read_bytes(), type=Ticket)
        except msgspec.MsgspecError as error:
            raise InputError(
                f"{path}: this batch ticket is damaged: {error}.\n"
                "Restore it, or delete it to ask its calls again."
            ) from None
    ticket.name = path.stem
    return ticket


def saved_tickets(cassette: Path) -> Iterator[Ticket]:
    for path in sorted((cassette / _FOLDER).glob("*.json")):
        try:
            yield read_ticket(path)
        except InputError:
            # Unless another process has just collected it.
            if path.exists():
                raise


@dataclass(frozen=True)
class WaitingBatch:
    """A batch that was submitted, and so is paid for, but whose replies are not yet stored."""

    judge: str
    """The name of the judge that answers it."""
    calls: int
    """The number of calls in it."""
    submitted: str
    """When it was submitted, as an ISO 8601 time."""
    batch_ids: list[str]
    """The provider's id for it. There may be none or several if the provider's answer was lost."""


def waiting_batches(cassette: Path) -> list[WaitingBatch]:
    tickets = saved_tickets(cassette)
    return [
        WaitingBatch(ticket.judge, len(ticket.items), ticket.time, ticket.batch_ids)
        for ticket in tickets
    ]
