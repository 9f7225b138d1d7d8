"""What every sink is given, and the three answers that it can give: a `Receipt`, `BatchRefused` or `TryLater`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import msgspec

from gateway.audit_settings import SinkSettings


class Head(msgspec.Struct):
    """What envelopes need to know of an event."""

    id: str
    time: str
    event: str

    @property
    def milliseconds(self) -> int:
        return round(datetime.fromisoformat(self.time).timestamp() * 1000)


_read_head = msgspec.json.Decoder(Head).decode


@dataclass(slots=True)
class Entry:
    instance: str
    sequence: int
    line: bytes
    """As it was chained, without its newline."""
    text: bytes
    """In the sink's format."""

    def head(self) -> Head:
        return _read_head(self.line)


class Size(NamedTuple):
    events: int
    bytes: int
    """Of flat lines."""


class Receipt(NamedTuple):
    accepted: int
    refused: Mapping[int, str] = {}
    """Causes, by place in the batch. If a receiver says only how many it refused, every place is listed."""


class BatchRefused(Exception):
    """The receiver objects to something in the batch, or to its size. A part of it may pass."""


class TryLater(Exception):
    """Anything that is not the fault of an event: the network, load, credentials or settings."""

    def __init__(self, cause: str, after: float = 0) -> None:
        super().__init__(cause)
        self.after = after


class Sink(ABC):
    pause = 0.25
    """Seconds between batches that are not full, so that a busy gateway sends many commits at once."""
    batch = Size(500, 256 * 1024)
    """With envelopes, or as OCSF, this should still be under the 1 MB that many receivers allow."""

    def __init__(self, settings: SinkSettings) -> None:
        self.name = settings.name
        self.convert: Callable[[bytes], bytes] | None = None
        if settings.format == "ocsf":
            from gateway.audit.ocsf import to_ocsf

            self.convert = to_ocsf

    @abstractmethod
    async def send(self, batch: Sequence[Entry]) -> Receipt: ...

    @abstractmethod
    async def close(self) -> None:
        """Does not wait for the receiver."""
