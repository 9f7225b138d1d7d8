"""Stored items: a response's input and a conversation's contents, read and written."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from urllib.parse import quote, unquote

from gateway.exchange.loop import edited
from gateway.exchange.route_context import RouteContext
from gateway.facts import jsontext
from gateway.model.errors import BadRequest
from gateway.wire.reading import Object, objects, read_object, required
from gateway.wire.responses.items import read_items
from gateway.wire.responses.request import ResponsesRequest

_MOST_ITEMS = 20
"""That upstream takes in one write."""

Sieve = Callable[[RouteContext, Sequence[Object]], Awaitable[list[Object]]]
"""What the application may see of some stored entries."""


async def shown_items(context: RouteContext, items: Sequence[Object]) -> list[Object]:
    withheld = await context.guard.archive.withheld(context.principal, read_items(items, {}))
    return [item for index, item in enumerate(items) if index not in withheld]


async def read_page(context: RouteContext, sieve: Sieve = shown_items) -> None:
    """An SDK takes an empty page for the last, so a page that is all hidden gives way to the next."""
    upstream, query = context.upstream, context.upstream.query
    while True:
        fetched = await context.fetch("GET", upstream.path, query)
        with context.reading_reply(fetched):
            page = await _sifted(context, fetched.body, sieve)
            if page["data"] or not (fetched.body["data"] and page.get("has_more")):
                return await context.respond(fetched, page)
            after = ("after", required(fetched.body["data"][-1], "id", str))
        if after in query:
            return await context.respond(fetched, page)
        query = [*(pair for pair in query if pair[0] != "after"), after]


async def read_one(context: RouteContext, sieve: Sieve = shown_items) -> None:
    fetched = await context.fetch("GET", context.upstream.path, context.upstream.query)
    with context.reading_reply(fetched):
        shown = await sieve(context, [fetched.body])
    if not shown:
        raise BadRequest("ITEM_NOT_FOUND", "There is no such item.", 404)
    await context.respond(fetched, shown[0])


async def write_items(context: RouteContext) -> None:
    """To a new conversation, or to the one in the path."""
    upstream, known = context.upstream, context.ids.get("conversation")
    facts: Object = {"generates": False, "kept": True, "conversation": known and unquote(known)}
    request = await context.read(partial(ResponsesRequest, items_key="items", **facts), if_empty=b"{}")
    enforcer = context.enforcer(request.request)
    admission = await enforcer.admit()
    data = await edited(request, admission)
    first, *rest = _in_parts(data, len(request.request.history)) if admission.restored else [data]
    fetched = await context.fetch("POST", upstream.path, upstream.query, first)
    with context.reading_reply(fetched):
        conversation, body = known or quote(required(fetched.body, "id", str), safe=""), fetched.body
        await enforcer.added_to(unquote(conversation))
        for part in rest:
            more = await context.fetch("POST", f"/conversations/{conversation}/items", upstream.query, part)
            if known:
                body = {**body, "data": objects(body, "data") + objects(more.body, "data")}
        await context.respond(fetched, await _sifted(context, body, shown_items) if known else body)


def _in_parts(body: bytes, own: int) -> list[bytes]:
    """Restored calls must not push a write that the application kept within upstream's limit over it."""
    fields = read_object(body)
    items = objects(fields, "items")
    if own > _MOST_ITEMS or len(items) <= _MOST_ITEMS:
        return [body]
    parts = [items[start : start + _MOST_ITEMS] for start in range(0, len(items), _MOST_ITEMS)]
    return [jsontext.dumps({**({} if number else fields), "items": part}) for number, part in enumerate(parts)]


async def _sifted(context: RouteContext, page: Object, sieve: Sieve) -> Object:
    required(page, "data", list)
    shown = await sieve(context, objects(page, "data"))
    ends = {"first_id": shown[0].get("id"), "last_id": shown[-1].get("id")} if shown else {}
    sifted = {**page, "data": shown} | {key: ends.get(key) for key in ("first_id", "last_id") if key in page}
    return page if shown == page["data"] else sifted
