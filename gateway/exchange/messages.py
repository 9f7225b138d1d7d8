"""The routes of Anthropic's API."""

import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from gateway.exchange.faults import is_failure
from gateway.exchange.loop import edited
from gateway.exchange.ports import Answer, Api
from gateway.exchange.route_context import Fetched, RouteContext, Row
from gateway.wire.anthropic import ThreadRefused
from gateway.wire.messages import binding
from gateway.wire.messages.request import MessagesRequest
from gateway.wire.reading import Object

_BETA = b"anthropic-beta"
_CLAUDE_CODE_WAITS = 300.0
"""Seconds, for a reply that is not streamed."""
_CLAUDE_CODE_STREAMS = 540.0
"""It gives up after 600 seconds of heartbeats, and the model must have time to answer an expired hold."""


async def create(context: RouteContext) -> None:
    application, enforcing, longest_wait = context.application, context.guard.enforcing, math.inf
    if any(name == b"x-claude-code-session-id" for name, _ in application.headers):
        application.patience = min(application.patience or math.inf, _CLAUDE_CODE_WAITS)
        longest_wait = _CLAUDE_CODE_STREAMS
    request = await _read(context, partial(MessagesRequest, enforcing=enforcing, longest_wait=longest_wait))
    await context.exchange(request, MessagesUpstream(context, request))


async def count_tokens(context: RouteContext) -> None:
    """Counts the request as upstream would be sent it."""
    request = await _read(context, partial(MessagesRequest, generates=False))
    body = await edited(request, await context.enforcer(request.request).admit(runs_calls=False))
    async with MessagesUpstream(context, request).send(body) as answer:
        is_failure(answer, enforcing=context.guard.enforcing)
        await context.application.respond(answer.status, answer.headers, await answer.read())


async def _read(context: RouteContext, parse: partial[MessagesRequest]) -> MessagesRequest:
    def unthreaded(data: bytes, body: Object) -> MessagesRequest:
        """Upstream keeps a thread's tools and history, where the gateway could not edit them. It can still observe."""
        if (request := parse(data, body, betas=_betas_of(context))).is_threaded and context.guard.enforcing:
            raise ThreadRefused
        return request

    return await context.read(unthreaded)


def _betas_of(context: RouteContext) -> list[bytes]:
    values = (value for name, value in context.application.headers if name == _BETA)
    return b" ".join(values).replace(b",", b" ").split()


class MessagesUpstream:
    """An `Upstream` that sends only the betas that policy left.

    It asks once more if a thinking block is refused, and else says why that may be.
    """

    def __init__(self, context: RouteContext, request: MessagesRequest) -> None:
        self._upstream: Api = context.upstream
        self._request = request
        self._asked = _betas_of(context)

    def _with(self, betas: Sequence[bytes]) -> Api:
        return (
            self._upstream if betas == self._asked else self._upstream.with_headers({_BETA: b",".join(betas) or None})
        )

    @asynccontextmanager
    async def send(self, body: bytes) -> AsyncIterator[Answer]:
        async with self._with(self._request.betas).send(body) as answer:
            if answer.status != 400:
                yield answer
                return
            refusal = await answer.read()
        explained = binding.explained(refusal)
        if explained and (again := binding.dropping_misfits(body)):
            async with self._with([*self._request.betas, binding.BETA]).send(again) as second:
                if second.status != 400:
                    yield second
                    return
        yield Fetched(answer.status, answer.headers, explained or refusal, {})


_ANY = "GET|HEAD|POST|PUT|PATCH|DELETE"

ROUTES: tuple[Row, ...] = (
    ("POST", "/messages", create),
    ("POST", "/messages/count_tokens", count_tokens),
    (_ANY, "/(models|files)(/.*)?", None),
    ("GET|DELETE", "/skills(/.*)?", None),
    ("POST", "/skills(/.*)?", "changes to stored skills"),
    (_ANY, "/messages/batches(/.*)?", "batches, whose calls are read from a file"),
    (_ANY, "/(agents|sessions|environments|deployments|deployment_runs|dreams)(/.*)?", "the tools that this API runs"),
    (_ANY, "/complete", "what this API spends"),
    (_ANY, "/(organizations|compliance|memory_stores|tunnels|user_profiles|vaults)(/.*)?", "administration"),
)
