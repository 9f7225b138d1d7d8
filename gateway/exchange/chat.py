"""Chat Completions: new ones go through the exchange loop, and stored ones are read under the verdicts on record."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import quote, unquote

from gateway.exchange.lists import read_page
from gateway.exchange.route_context import PassAsItIs, RouteContext, Row
from gateway.guard.conversation.archive import Stored
from gateway.model.errors import Refused
from gateway.model.items import Request
from gateway.model.rulings import Ruling
from gateway.wire.chat.completion import CompletionMerger
from gateway.wire.chat.messages import Messages
from gateway.wire.chat.request import ChatRequest
from gateway.wire.reading import Object, required


async def create(context: RouteContext) -> None:
    deployment = context.ids.get("deployment")
    request = await context.read(partial(ChatRequest, deployment=deployment and unquote(deployment)))
    await context.exchange(request)


async def retrieve(context: RouteContext, method: str = "GET", body: bytes = b"") -> None:
    """As the application first got it: merged with the completions that the gateway asked for after it."""
    stored = await context.guard.archive.find(context.principal, unquote(context.ids["completion"]))
    if stored and (stop := stored.reply.stop):
        await context.refuse(Refused.of(stop))
    first = await context.fetch(method, context.upstream.path, context.upstream.query, body)
    bodies = [first.body]
    for part in stored.reply.parts[1:] if stored else ():
        bodies.append((await context.fetch("GET", _path(part), context.common_query)).body)
    with context.reading_reply(first):
        for completion in bodies:
            await context.enforcer(Request(model=None, store=True)).billing.revise(
                CompletionMerger().summary(completion)
            )
        await context.respond(first, await _shown(context, bodies, stored))


async def update(context: RouteContext) -> None:
    """Only `metadata` can change, and upstream answers with the whole completion."""
    await retrieve(context, "POST", await context.read(lambda data, _: data))


async def delete(context: RouteContext) -> None:
    stored = await context.guard.archive.find(context.principal, unquote(context.ids["completion"]))
    await context.delete_continuations(stored, _path)
    raise PassAsItIs


def _path(completion_id: str) -> str:
    return f"/chat/completions/{quote(completion_id, safe='')}"


async def _shown(context: RouteContext, bodies: Sequence[Object], stored: Stored | None) -> Object:
    merger = CompletionMerger()
    for body in bodies:
        read = merger.read(body)
        withheld = await context.guard.archive.withheld(
            context.principal, read.response.output, stored and stored.reply
        )
        merger.add(read, Ruling(hidden=dict.fromkeys(withheld), go_on=body is not bodies[-1]))
    return merger.merged()


async def _shown_completions(context: RouteContext, bodies: Sequence[Object]) -> list[Object]:
    own = await context.owner.own("chat completion", bodies)
    find = partial(context.guard.archive.find, context.principal)
    return [await _shown(context, [body], await find(required(body, "id", str))) for body in own]


async def _shown_messages(context: RouteContext, messages: Sequence[Object]) -> list[Object]:
    step = -1 if ("order", "desc") in context.upstream.query else 1
    history = Messages(messages[::step])
    return history.less(await context.guard.archive.withheld(context.principal, history.items))[::step]


ROUTES: tuple[Row, ...] = (
    ("POST", "/chat/completions", create),
    ("GET", "/chat/completions", partial(read_page, sieve=_shown_completions)),
    ("GET", "/chat/completions/{completion}", retrieve),
    ("POST", "/chat/completions/{completion}", update),
    ("DELETE", "/chat/completions/{completion}", delete),
    ("GET", "/chat/completions/{completion}/messages", partial(read_page, sieve=_shown_messages)),
)
