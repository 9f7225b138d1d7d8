"""The routes of the Responses API that send input items."""

import time
from functools import partial

from msgspec.structs import replace

from gateway.exchange.background import start_in_background
from gateway.exchange.disconnect import Attempt
from gateway.exchange.loop import edited
from gateway.exchange.route_context import RouteContext
from gateway.model.items import Other
from gateway.wire.responses.items import read_items
from gateway.wire.responses.request import ResponsesRequest


async def create(context: RouteContext) -> None:
    request = await context.read(ResponsesRequest)
    if request.background:
        return await start_in_background(context, request)
    return await context.exchange(request)


async def count_tokens(context: RouteContext) -> None:
    """Of the request as upstream would be sent it."""
    request, upstream = await context.read(partial(ResponsesRequest, generates=False)), context.upstream
    body = await edited(request, await context.enforcer(request.request).admit(runs_calls=False))
    fetched = await context.fetch("POST", upstream.path, upstream.query, body)
    await context.respond(fetched, fetched.body)


async def compact(context: RouteContext) -> None:
    """The compaction item carries on the run, its labels and its tools. Any other output is history, not new calls."""
    request, upstream = await context.read(partial(ResponsesRequest, store=False, kept=True)), context.upstream
    enforcer, asked = context.enforcer(request.request), time.monotonic()
    body = await edited(request, await enforcer.admit(runs_calls=False))
    async with Attempt(enforcer, body, context.application.gone) as attempt:
        fetched = await context.fetch("POST", upstream.path, upstream.query, body)
        with context.reading_reply(fetched):
            compacted = request.merger().read(fetched.body)
            history = read_items(compacted.items, request.declared)
        attempt.answered = True
    new = tuple(item for item in history if isinstance(item, Other) and item.kind == "compaction")
    response = replace(compacted.response, output=new, late_tools=())
    await enforcer.judge(response, time.monotonic() - asked)
    withheld = await context.guard.archive.withheld(context.principal, history)
    output = [item for index, item in enumerate(compacted.items) if index not in withheld]
    await context.respond(fetched, {**fetched.body, "output": output} if withheld else fetched.body)
