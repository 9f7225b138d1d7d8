"""The gateway's own requests about a session, made with the credentials of the request in hand."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Mapping
from urllib.parse import quote

import structlog

from gateway.exchange.route_context import RouteContext
from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable
from gateway.model.errors import UpstreamFault
from gateway.wire.agents.events import came_early
from gateway.wire.reading import Object, objects, required

_RETRIES = (0.1, 0.3, 0.6, None)
_JSON = b"application/json"

log = structlog.get_logger()


def path_of(*segments: str) -> str:
    """An id from a body could otherwise send the gateway's read to another route than the one that upstream uses."""
    if any(segment in ("", ".", "..") for segment in segments):
        raise Unreadable("an id is empty or a dot segment")
    return "/".join(["/agents", *(quote(segment, safe="") for segment in segments)])


async def get(context: RouteContext, path: str, *query: tuple[str, str]) -> Object:
    return (await _own(context).fetch("GET", path, [*context.common_query, *query])).body


async def walk(context: RouteContext, path: str, after: str | None = None) -> AsyncIterator[Object]:
    """The entries of a list, oldest first."""
    while True:
        page = await get(context, path, ("order", "asc"), ("limit", "100"), *([("after", after)] if after else []))
        entries = objects(page, "data")
        for entry in entries:
            yield entry
        if not (entries and page.get("has_more")) or after == entries[-1].get("id"):
            return
        after = required(entries[-1], "id", str)


async def tell(context: RouteContext, session_id: str, event: Object, key: str) -> bool:
    """Whether upstream took it. The key is the same on every try, by any reader or process, so it counts once."""
    path, body = path_of("sessions", session_id, "events"), jsontext.dumps({"events": [event]})
    upstream = _own(context, {b"idempotency-key": key.encode(), b"content-type": _JSON}).upstream
    try:
        for delay in _RETRIES:
            async with upstream.call("POST", path, context.common_query, body) as answer:
                status, data = answer.status, await answer.read()
            if status < 300:
                return True
            if delay is None or not came_early(status, data):
                break
            await asyncio.sleep(delay)
        cause = f"it answered {status}"
    except UpstreamFault as fault:
        cause = fault.code
    log.warning("upstream did not take a denial or a cancel, so the next read will send it again", cause=cause)
    return False


def _own(context: RouteContext, headers: Mapping[bytes, bytes] = {}) -> RouteContext:
    """The application's `Accept` may ask for a stream, and its `Idempotency-Key` stands for its own events."""
    upstream = context.upstream.with_headers({b"accept": _JSON, b"idempotency-key": None, **headers})
    return dataclasses.replace(context, upstream=upstream)
