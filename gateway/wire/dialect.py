"""What the gateway needs of an API.

A `Dialect` is what one vendor's APIs share, and all that the listener knows of them. Each API's package has its own
`RequestBody`, `Merger` and `Splice`, which are all that the exchange loop knows of it.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable
from gateway.model.errors import GatewayError
from gateway.model.items import Call, Json, Request, Response, Result
from gateway.model.rulings import Admission, Redactor, Ruling
from gateway.model.stored import Name
from gateway.model.vendors import Vendor
from gateway.wire import sse
from gateway.wire.reading import Object

Header = tuple[bytes, bytes]


class Credentials(NamedTuple):
    """Where a request carries its API key."""

    headers: frozenset[bytes]
    """A client's key is the last word of any of these."""
    picks_an_account: re.Pattern[bytes]
    """A header, query parameter or WebSocket subprotocol whose name begins so is removed under key custody."""
    header_for: Callable[[bytes, Set[bytes]], Header]
    """This writes the gateway's own key, given which of `headers` the client used."""

    def keys_in(self, headers: Sequence[Header]) -> set[bytes]:
        return {last_word(value) for name, value in headers if name in self.headers} - {b""}


class Location(NamedTuple):
    """A request's path, taken apart."""

    path: str
    """The route table is asked about this part."""
    prefix: str = ""
    ids: Mapping[str, str] = {}
    """The prefix names these."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    vendor: Vendor
    is_spoken: Callable[[bytes, Sequence[Header]], bool]
    """This tells from a request's raw path and headers whether it is in this dialect."""
    credentials: Credentials
    locate: Callable[[str], Location] = Location
    """This is given a path in normal form, which has no leading `/v1`."""
    url: Callable[[str, str], str]
    """This joins upstream's base URL and such a path, with its query."""
    error_body: Callable[[GatewayError], Object]
    """This writes a refusal. Its member `error` is what `Splice.fail` makes an event of."""
    names_in_path: Callable[[str, Sequence[tuple[str, str]]], Iterable[Name]] = lambda path, query: ()
    names_in_body: Callable[[Object], Iterable[Name]] = lambda body: ()
    """These two find what a request names of the things that upstream stores, which key custody keeps apart."""


class ResponseBody(NamedTuple):
    """One upstream response. `items` is its output as upstream wrote it, in step with `response.output`."""

    body: Object
    items: Sequence[Object]
    response: Response


class Merger(ABC):
    """Makes one JSON body, as the application should see it, out of all that upstream gave for its request."""

    @abstractmethod
    def read(self, body: Object) -> ResponseBody: ...

    @abstractmethod
    def summary(self, body: Object) -> Response:
        """The id and usage of a body whose output may be unreadable."""

    @abstractmethod
    def add(self, response: ResponseBody, ruling: Ruling) -> None: ...

    @abstractmethod
    def encoded(self, last: bytes) -> bytes:
        """`last` itself, if nothing about it has to change."""


class Splice(ABC):
    """Makes one stream out of all that upstream gave. Nothing of a call leaves it before `release`."""

    @property
    @abstractmethod
    def ended(self) -> bool:
        """Whether upstream's current response is whole."""

    @property
    @abstractmethod
    def is_waiting(self) -> bool:
        """Whether the application's stream is silent because of the gateway."""

    @property
    @abstractmethod
    def calls_begun(self) -> int:
        """The current response has at least this many calls."""

    @property
    def patient_until(self) -> float:
        """The time up to which heartbeats alone will keep the application waiting."""
        return math.inf

    @abstractmethod
    def feed(self, frame: sse.Frame) -> bytes:
        """What the application may be sent now."""

    def is_plain_text(self, chunk: bytes) -> bool:
        """Whether this is one whole event of text that `feed` would send on as it is. If so, it counts as fed."""
        return False

    @abstractmethod
    def response(self) -> ResponseBody: ...

    @abstractmethod
    def so_far(self) -> Response | None:
        """What is known of a response that broke off, or that cannot be read."""

    @abstractmethod
    def release(self, response: ResponseBody, ruling: Ruling) -> bytes:
        """What was waiting, less the hidden calls. Then the end, unless upstream goes on."""

    @abstractmethod
    def upstream_error(self) -> Object | None:
        """The error that upstream reported before its stream broke off."""

    @abstractmethod
    def fail(self, error: Object) -> bytes: ...


class RequestBody(ABC):
    """It is made from the bytes that came and, if they have been parsed already, their object."""

    data: bytes
    request: Request

    @abstractmethod
    def admitted(self, admission: Admission) -> bytes:
        """The bytes that came in, if nothing has to change."""

    @abstractmethod
    def continued(self, response: ResponseBody, ruling: Ruling) -> bytes:
        """The request that answers a response's hidden calls."""

    @abstractmethod
    def merger(self) -> Merger: ...

    @abstractmethod
    def splice(self, output_room: Callable[[], float]) -> Splice: ...


def last_word(value: bytes) -> bytes:
    return (value.split() or [b""])[-1]


def check_call_ids(output: Sequence[object]) -> None:
    call_ids = [item.call_id for item in output if isinstance(item, Call) and item.answerable]
    if len(set(call_ids)) < len(call_ids):
        raise Unreadable("two calls have one `call_id`")


def content_of(result: Result, redact: Redactor) -> Json:
    """Returns a result redacted, in the shape that it came in."""
    return redact(result) if result.is_text else jsontext.loads(redact(result).encode())


def add_usage(earlier: Json, later: Json) -> Json:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return {key: add_usage(earlier.get(key), later.get(key)) for key in later | earlier}
    if type(earlier) is int and type(later) is int:
        return earlier + later
    return earlier if later is None else later
