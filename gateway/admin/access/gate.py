"""Finds the approver behind a request."""

import asyncio
from collections.abc import Callable
from hashlib import sha256
from typing import TYPE_CHECKING, Literal, NamedTuple, NoReturn

import structlog
from starlette.datastructures import QueryParams
from starlette.requests import Request

from gateway.admin.access.forgery import Forgery
from gateway.admin.access.sessions import Sessions
from gateway.admin.access.throttle import Throttle, address_of
from gateway.admin.access.tickets import Tickets
from gateway.audit.keys import Keys
from gateway.model.approvers import Approver, is_among
from gateway.model.errors import BadRequest
from gateway.settings import Oidc, Settings
from gateway.state.store import Store

if TYPE_CHECKING:
    from gateway.admin.access.oidc import SingleSignOn

_PENALTY = 1.0

log = structlog.get_logger()


class Identity(NamedTuple):
    approver: Approver
    by: Literal["token", "session", "sso"]
    holder: str
    """What this person's CSRF tokens are bound to."""


class Gate:
    def __init__(self, settings: Settings, keys: Keys, store: Store) -> None:
        tickets = Tickets(keys)
        secure = bool(settings.admin_tls_cert_file) or (settings.admin_url or "").lower().startswith("https:")
        self.sessions = Sessions(tickets, store, secure=secure)
        self.forgery = Forgery(tickets, settings.admin_url)
        self.on_change: list[Callable[[], None]] = []
        self._throttle = Throttle()
        self._oidc: Oidc | None = None
        self._sso: SingleSignOn | None = None
        self.update(settings)

    def update(self, settings: Settings) -> None:
        """Takes new approvers. A login or a stream whose token has gone ends with it."""
        self.takes_tokens = bool(settings.approvers)
        self.takes_sso = bool(settings.oidc)
        self._approvers = {
            each.token_sha256: Approver(each.name, each.groups, frozenset(each.tenants) if each.tenants else None)
            for each in settings.approvers
        }
        self._operators = settings.operators
        self._client_keys = {client.key_sha256 for client in settings.clients}
        if settings.oidc != self._oidc:
            self._oidc, self._sso = settings.oidc, _single_sign_on(settings.oidc) if settings.oidc else None
        self._tell_of_change()

    async def sign_out(self, request: Request) -> None:
        """Ends the login that this request has, if any, and its streams."""
        await self.sessions.end(request)
        self._tell_of_change()

    def _tell_of_change(self) -> None:
        for listener in self.on_change:
            listener()

    async def identify(self, request: Request) -> Identity:
        identity = await self._authenticate(request)
        person, named = identity.approver, self._operators
        is_operator = person.tenants is None if named is None else is_among(named, person.name, person.groups)
        request.state.approver = person.name
        return identity._replace(approver=person._replace(is_operator=is_operator))

    async def identify_caller(self, request: Request) -> Approver:
        """A proxy adds its sign-on token to whatever a browser sends, so a token alone does not prove intent."""
        identity = await self.identify(request)
        if request.method not in ("GET", "HEAD"):
            self.forgery.check_origin(request)
            if identity.by == "session":
                raise BadRequest("TOKEN_REQUIRED", "A console login can only read this API. Send a bearer token.", 403)
        return identity.approver

    async def _authenticate(self, request: Request) -> Identity:
        bearer = _bearer(request.headers.get("authorization", ""))
        if bearer and _digest(bearer) in self._approvers:
            digest = await self.check_token(request, bearer)
            approver = self._approvers[digest]
            return Identity(approver, "token", f"token {approver.name}")
        signed = self._signed_token(request)
        if signed and self._sso and (verified := await self._sso.verify(signed)):
            return Identity(verified, "sso", f"sso {verified.name}")
        session = await self.sessions.read(request)
        if session and session.token_sha256 in self._approvers:
            return Identity(self._approvers[session.token_sha256], "session", f"session {session.id}")
        if bearer or signed:
            await self._slow_down(request)
            self._refuse(request)
        raise BadRequest("LOGIN_REQUIRED", "Send an approver's token, as Authorization: Bearer TOKEN.", 401)

    async def identify_sender(self, request: Request, form: QueryParams) -> Identity:
        """Returns who sent this form, once it is known to come from a page that the console gave them."""
        self.forgery.check_origin(request)
        identity = await self.identify(request)
        self.forgery.check_token(form.get("csrf", ""), identity.holder)
        return identity

    async def check_token(self, request: Request, token: bytes) -> str:
        """Returns the hash of an approver's token. Looking up a hash leaks nothing of the token through timing."""
        await self._slow_down(request)
        if (digest := _digest(token)) not in self._approvers:
            self._refuse(request)
        return digest

    async def _slow_down(self, request: Request) -> None:
        """Behind a proxy everyone has one address, so a right token is never refused. It waits as a wrong one does."""
        if self._throttle.is_spent(address_of(request)):
            await asyncio.sleep(_PENALTY)

    def _refuse(self, request: Request) -> NoReturn:
        address = address_of(request)
        if self._throttle.is_spent(address):
            raise BadRequest("TOO_MANY_ATTEMPTS", "Too many tokens from this address were wrong. Wait a minute.", 429)
        self._throttle.count_failure(address)
        if self._throttle.is_spent(address):
            log.warning("an address keeps sending wrong tokens to the admin listener", address=address)
        raise BadRequest("TOKEN_INVALID", "This is not an approver's token, or it has expired.", 401)

    def _signed_token(self, request: Request) -> str:
        """An application's key never approves, even one that the same issuer signed."""
        value = request.headers.get(self._oidc.header, "") if self._oidc else ""
        token = _bearer(value) or value.encode("latin-1")
        return token.decode("latin-1") if token.count(b".") == 2 and _digest(token) not in self._client_keys else ""


def _single_sign_on(settings: Oidc) -> "SingleSignOn":
    from gateway.admin.access.oidc import SingleSignOn  # PyJWT takes memory that most gateways need not spend.

    return SingleSignOn(settings)


def _bearer(header: str) -> bytes:
    scheme, _, token = header.encode("latin-1").partition(b" ")
    return token.strip() if scheme.lower() == b"bearer" else b""


def _digest(token: bytes) -> str:
    return sha256(token).hexdigest()
