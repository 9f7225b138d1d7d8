"""One HTTP request on a governed route, and the steps that every such route takes."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from gateway.exchange import capacity
from gateway.exchange.faults import Verbatim, is_failure, reading_request, unreadable_reply
from gateway.exchange.loop import exchange
from gateway.exchange.ownership import Owner
from gateway.exchange.ports import Api, Headers, HttpApplication, Query, Upstream
from gateway.exchange.threads import by_size, effort
from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable
from gateway.guard.audit_context import AuditContext
from gateway.guard.conversation.archive import Stored
from gateway.guard.enforcer import Enforcer
from gateway.guard.guard import Guard
from gateway.model.errors import BadRequest, Refused
from gateway.model.items import Json, Request
from gateway.wire.dialect import RequestBody
from gateway.wire.errors import CannotNarrow
from gateway.wire.reading import Object, read_object

T = TypeVar("T")

_ON_EVERY_ROUTE = ("api-version", "beta")


class PassAsItIs(Exception):
    """Nothing has gone upstream yet, and the request is to go there untouched."""


@dataclass
class Fetched:
    """An `Answer` that has been read."""

    status: int
    headers: Headers
    data: bytes
    body: Object

    async def chunks(self) -> AsyncIterator[bytes]:
        yield self.data

    async def read(self) -> bytes:
        return self.data


@dataclass
class RouteContext:
    guard: Guard
    audit: AuditContext
    upstream: Api
    application: HttpApplication
    ids: Mapping[str, str]
    """The named parts of the path, as they are spelt in it."""
    owner: Owner

    @property
    def principal(self) -> str:
        return self.audit.principal or ""

    @property
    def common_query(self) -> Query:
        """What the gateway's own requests, to other routes, must carry."""
        return [(name, value) for name, value in self.upstream.query if name in _ON_EVERY_ROUTE]

    def enforcer(self, request: Request) -> Enforcer:
        return self.guard.enforcer(self.audit, request)

    async def exchange(self, request: RequestBody, upstream: Upstream | None = None) -> None:
        enforcer = self.enforcer(request.request)
        try:
            await exchange(request, enforcer, self.guard.approvals, upstream or self.upstream, self.application)
        except CannotNarrow as error:
            await self.refuse(error)

    async def read(self, parse: Callable[[bytes, Object], T], *, if_empty: bytes = b"") -> T:
        """The route decides how a body is read. Its media type does not."""
        try:
            with reading_request():
                data = await self.application.read() or if_empty
                # Text that is read whole keeps the GIL all the while, so a thread would be no help.
                body = await by_size(len(data) if len(data) > jsontext.WHOLE else 0, read_object, data)
                parsed = await by_size(size := effort(data, body), parse, data, body)
        except (BadRequest, Refused) as error:
            await self.refuse(error)
            raise PassAsItIs from None
        await self.owner.identify(_fields_of(parsed.request) if isinstance(parsed, RequestBody) else body)
        capacity.current.get().name_tenant(self.audit.asker.tenant)
        if self.owner.is_confined:
            names = self.application.dialect.names_in_body(body)
            await self.owner.require(await by_size(size, list, names))
        return parsed

    async def refuse(self, error: BadRequest | Refused) -> None:
        """In observe mode, this returns."""
        await self.guard.record_refusal(self.audit, error)
        if self.guard.enforcing:
            raise error

    async def require_unblocked(self) -> None:
        if block := self.guard.blocks.on_request(self.audit):
            await self.refuse(Refused.of(block))

    async def fetch(self, method: str, path: str, query: Query, body: bytes = b"") -> Fetched:
        """A JSON object from upstream."""
        async with self.upstream.call(method, path, query, body) as answer:
            failed, data = is_failure(answer, enforcing=self.guard.enforcing), await answer.read()
        if not failed:
            with self.reading_reply(fetched := Fetched(answer.status, answer.headers, data, {})):
                fetched.body = read_object(data)
                return fetched
        raise Verbatim(answer.status, answer.headers, data)

    async def delete_continuations(self, stored: Stored | None, path_of: Callable[[str], str]) -> None:
        """What the gateway asked for after a reply holds the same conversation, and the application cannot name it."""
        for part in stored.reply.parts[1:] if stored else ():
            with suppress(Verbatim):
                await self.fetch("DELETE", path_of(part), self.common_query)

    async def respond(self, fetched: Fetched, body: Object) -> None:
        data = fetched.data if body is fetched.body else jsontext.dumps(body)
        await self.application.respond(fetched.status, fetched.headers, data)

    @contextmanager
    def reading_reply(self, fetched: Fetched) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            if self.guard.enforcing:
                raise unreadable_reply(error) from None
            raise Verbatim(fetched.status, fetched.headers, fetched.data) from None


def _fields_of(request: Request) -> Mapping[str, Json]:
    return {**request.fields, "conversation": request.conversation}


Handler = Callable[[RouteContext], Awaitable[None]]

Row = tuple[str, str, Handler | str | None]
"""Of the route table: methods, a path, and the handler that governs it, or None to pass it, or what is refused."""
