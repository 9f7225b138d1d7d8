"""Gives each request its treatment: governed, passed, or refused."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from functools import partial
from urllib.parse import quote

import structlog
from starlette.types import Receive, Scope, Send

from gateway.audit.events import RequestPassed
from gateway.audit.sanitise import clean
from gateway.exchange import background
from gateway.exchange.agents import sessions
from gateway.exchange.capacity import Capacity, Claim
from gateway.exchange.faults import Verbatim, bad_handshake, gateway_stopping
from gateway.exchange.ownership import Owner
from gateway.exchange.ports import Socket
from gateway.exchange.route_context import Handler, PassAsItIs, RouteContext
from gateway.guard.audit_context import AuditContext
from gateway.guard.conversation.owners import Owners
from gateway.guard.guard import Guard
from gateway.model.errors import BadRequest, GatewayError, Refused
from gateway.proxy.application import AsgiApplication, Departed
from gateway.proxy.clients import Clients
from gateway.proxy.cutoffs import Cutoff, Cutoffs
from gateway.proxy.destinations import Destination
from gateway.proxy.headers import end_to_end, value_of
from gateway.proxy.routes import Route
from gateway.proxy.upstream import GovernedRoute, target_of
from gateway.state.records import new_id
from gateway.telemetry import stopwatch
from gateway.wire.errors import not_governed

_CAN_END_WORK = (background.cancel, sessions.submit)
"""A block leaves these open, so that an application can cancel what upstream is still doing for it."""

_THIS_MACHINE = ("127.0.0.1", "::1")

log = structlog.get_logger()


class Listener:
    """An ASGI application."""

    def __init__(
        self,
        guard: Guard,
        destinations: Sequence[Destination],
        clients: Clients,
        count: Callable[[str, int, float], None],
        *,
        capacity: Capacity,
        owners: Owners | None,
        closing: asyncio.Future[None],
    ) -> None:
        """`owners` is for key custody. Once `closing` is done, a socket closes as soon as it is idle."""
        self._capacity = capacity
        self._owners = owners
        self._closing = closing
        self._guard = guard
        self._destinations = destinations
        self._clients = clients
        self._count = count
        self._cutoffs = Cutoffs()
        clients.on_change.append(self._cutoffs.review)
        guard.blocks.on_change.append(self._cutoffs.review)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, request_id, is_socket = time.monotonic(), new_id("req"), scope["method"] == "WS"
        # A socket has no one request to time, and a read can wait on a hold that another request opened.
        stopwatch.start(timed=scope["method"] == "POST")
        to = next(each for each in self._destinations if each.dialect.is_spoken(scope["raw_path"], scope["headers"]))
        application = AsgiApplication(scope, receive, send, request_id, to.dialect)
        audit = self._guard.audit(None, request_id, f"{scope['method']} {scope['raw_path'].decode('latin-1')}")
        audit.vendor, audit.headers = to.dialect.vendor, application.headers
        treatment, claim = "refuse", Claim(self._capacity)
        try:
            route = await self._admit(scope, to, audit, claim)
            treatment, audit.api = route.treatment, route.api
            context = self._context(scope, to, route, application, audit)
            async with self._cutoffs.watching(partial(self._objection, to, route, audit)) as cutoff:
                await self._enter(scope, route, context)
                claim.name_tenant(audit.asker.tenant)
                if is_socket:
                    await self._connect(scope, to, route, application, audit, cutoff)
                elif route.handler is None or not await _is_handled(route.handler, context):
                    await self._forward(scope, to, route, application)
            if cutoff.error:
                audit.enforced = True
                await self._guard.record_refusal(audit, cutoff.error)
                raise cutoff.error
        except Departed:
            pass
        except Verbatim as answer:
            if not application.started:
                await application.respond(answer.status, answer.headers, answer.body)
        except GatewayError as error:
            # Once a passed body has begun, cutting the connection is the only way left to say that it failed.
            if not application.started:
                await application.refuse(error)
        except asyncio.CancelledError:
            if not self._guard.approvals.stopping.done():
                raise
            if not application.started:
                await application.refuse(gateway_stopping())
        except Exception:
            log.exception("a request failed", request_id=request_id)
            if not application.started:
                await application.refuse(GatewayError("GATEWAY_ERROR", f"The gateway failed on request {request_id}."))
        finally:
            claim.release()
            self._count(treatment, application.status, time.monotonic() - began)

    async def _admit(self, scope: Scope, to: Destination, audit: AuditContext, claim: Claim) -> Route:
        """What is refused here is refused in observe mode too: there is no one to serve, or nowhere to send it."""
        if to.custody:
            to.custody.strip(scope)
        try:
            keys = to.dialect.credentials.keys_in(audit.headers)
            audit.principal, audit.fixed_tenant = self._clients.principal(keys), self._clients.tenant(keys)
            if scope["method"] != "WS" and "websocket" in value_of(audit.headers, b"upgrade").lower():
                raise bad_handshake()
            to.require_upstream(keys)
            route = to.routes.classify(scope["method"], scope["raw_path"])
        except GatewayError as error:
            self._begin(scope, audit, claim)
            audit.enforced = True
            await self._guard.record_refusal(audit, error)
            raise
        self._begin(scope, audit, claim)
        return route

    def _begin(self, scope: Scope, audit: AuditContext, claim: Claim) -> None:
        """Without `clients`, keys can be made up, so those from one address have one share between them."""
        if self._clients.is_open and (address := scope["client"][0]) not in _THIS_MACHINE:
            claim.capacity = claim.capacity.share(address)
        claim.capacity = claim.capacity.share(audit.principal or "")
        claim.begin_request()

    async def _enter(self, scope: Scope, route: Route, context: RouteContext) -> None:
        await context.owner.identify({})
        if route.treatment == "refuse":
            await context.refuse(_refusal(scope, route))
        await context.owner.enter([*context.application.dialect.names_in_path(route.path, context.upstream.query)])
        # An observer would record the block twice on a governed route, where its admission sees it too.
        if route.handler not in _CAN_END_WORK and (self._guard.enforcing or route.treatment != "govern"):
            await context.require_unblocked()
        if route.treatment == "unchecked":
            await self._guard.record(context.audit, RequestPassed(route=clean(context.audit.route)))

    def _objection(self, to: Destination, route: Route, audit: AuditContext) -> GatewayError | None:
        """Returns why an open request must end. One that is governed meets a block at its next verdict instead."""
        keys = to.dialect.credentials.keys_in(audit.headers)
        if not self._clients.still_has(keys, audit.principal, audit.fixed_tenant):
            return BadRequest("invalid_api_key", "The API key was revoked, or its client was changed.", 401)
        if self._guard.enforcing and route.treatment != "govern" and (block := self._guard.blocks.on_request(audit)):
            return Refused.of(block)
        return None

    def _context(
        self, scope: Scope, to: Destination, route: Route, application: AsgiApplication, audit: AuditContext
    ) -> RouteContext:
        headers = to.for_upstream(application.headers)
        method, query = scope["method"], _query_of(scope)
        upstream = GovernedRoute(to.upstream, method, route.prefix, route.path, query, headers, audit.claims)
        return RouteContext(self._guard, audit, upstream, application, route.ids, self._owner(to, audit))

    def _owner(self, to: Destination, audit: AuditContext) -> Owner:
        return Owner(self._owners if to.custody else None, self._guard, audit)

    async def _forward(self, scope: Scope, to: Destination, route: Route, application: AsgiApplication) -> None:
        target = target_of(route.prefix + route.path, _query_of(scope))
        headers = end_to_end(to.for_upstream(application.headers))
        has_body = any(name in (b"content-length", b"transfer-encoding") for name, _ in application.headers)
        body = application.body() if has_body else b""
        with closing(await to.upstream.open(scope["method"], target, headers, body, inflate=False)) as answer:
            await application.start(answer.status, end_to_end(answer.headers))
            async for chunk in answer.chunks():
                await application.write(chunk)
                if application.gone.done():
                    break
            await application.write(b"", last=True)

    async def _connect(
        self,
        scope: Scope,
        to: Destination,
        route: Route,
        application: AsgiApplication,
        audit: AuditContext,
        cutoff: Cutoff,
    ) -> None:
        # Few applications use a socket, and the rest should not load this.
        from gateway.exchange.socket import Connection
        from gateway.proxy.sockets import serve_socket

        guard = self._guard
        url = to.upstream.url(target_of(route.prefix + route.path, _query_of(scope)))

        def governed(application: Socket, upstream: Socket) -> Awaitable[None]:
            def new_request() -> Owner:
                own = guard.audit(audit.principal, new_id("req"), audit.route)
                own.vendor, own.headers, own.fixed_tenant = audit.vendor, audit.headers, audit.fixed_tenant
                own.identify(audit.asker)
                own.api = audit.api
                return self._owner(to, own)

            return Connection(guard, new_request, application, upstream, to.upstream.timeout, self._closing).run()

        headers = to.for_upstream(application.headers)
        govern = governed if route.treatment == "govern" else None
        ending = self._closing if govern else guard.approvals.stopping
        await serve_socket(application, url, headers, to.upstream.egress, govern, ending, cutoff)


async def _is_handled(handler: Handler, context: RouteContext) -> bool:
    try:
        await handler(context)
    except PassAsItIs:
        return False
    return True


def _query_of(scope: Scope) -> str:
    return quote(scope["query_string"], safe="%&=+,/:;?@[]!$'()*")


def _refusal(scope: Scope, route: Route) -> Refused:
    error = not_governed(route.feature)
    if scope["method"] == "WS":
        error.status = 426
    return error
