"""The ways that an exchange fails, each worded once for every API and transport."""

from collections.abc import Iterator
from contextlib import contextmanager

from gateway.exchange.ports import Answer, Headers
from gateway.facts.jsontext import Unreadable
from gateway.model.errors import BadRequest, Unavailable, UpstreamFault


class Verbatim(Exception):
    """Upstream's answer is to go to the application as it is. Its own errors do."""

    def __init__(self, status: int, headers: Headers, body: bytes) -> None:
        self.status, self.headers, self.body = status, headers, body


class NeverSent(UpstreamFault):
    """No connection was made, so upstream has nothing of the request."""


@contextmanager
def reading_request() -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise BadRequest("BODY_INVALID", f"The request body cannot be read: {error}.") from None


@contextmanager
def reading_upstream() -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise unreadable_reply(error) from None


def unreadable_reply(error: Unreadable) -> UpstreamFault:
    return UpstreamFault("UPSTREAM_INVALID", f"Upstream's reply cannot be read: {error}.")


def bad_handshake() -> BadRequest:
    return BadRequest("ROUTE_NOT_ALLOWED", "This is not a valid WebSocket handshake.", 426)


def is_failure(answer: Answer, *, enforcing: bool) -> bool:
    if enforcing and 300 <= answer.status < 400:
        # An SDK would follow it, round the gateway.
        raise UpstreamFault("UPSTREAM_INVALID", "Upstream answered with a redirect. Check the `upstream` setting.")
    return answer.status >= 300


def own_request_failed(status: int) -> UpstreamFault:
    return UpstreamFault("UPSTREAM_ERROR", f"Upstream answered {status} to the gateway's own request.")


def timed_out() -> UpstreamFault:
    return UpstreamFault("UPSTREAM_TIMEOUT", "Upstream did not answer in time.", 504)


def gateway_stopping() -> Unavailable:
    return Unavailable("GATEWAY_STOPPING", "The gateway stopped before this request had finished. Send it again.")
