"""Console logins. The cookie names a token by its hash, so it dies with that token."""

import secrets
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from gateway.admin.access.tickets import LIFETIME, Tickets
from gateway.state.sign_outs import SignOut
from gateway.state.store import Store


class Session(NamedTuple):
    id: str
    token_sha256: str


class Sessions:
    def __init__(self, tickets: Tickets, store: Store, *, secure: bool) -> None:
        self._tickets = tickets
        self._store = store
        self._secure = secure
        # The prefix keeps a sibling subdomain from planting a cookie of this name.
        self._prefix = "__Host-ptc_gateway_" if secure else "ptc_gateway_"

    def begin(self, response: Response, token_sha256: str) -> None:
        self._set(response, "session", self._tickets.issue("session", f"{secrets.token_hex(16)} {token_sha256}"))

    async def read(self, request: Request) -> Session | None:
        """Asks the store each time, so that a sign-out holds at once on every replica."""
        text = self._tickets.read("session", request.cookies.get(f"{self._prefix}session", ""))
        if not text:
            return None
        session = Session(*text.split())
        return None if await self._store.read(lambda tx: tx.get(SignOut, session.id)) else session

    async def end(self, request: Request) -> None:
        if session := await self.read(request):
            await self._store.apart().run(lambda tx: tx.add(SignOut(id=session.id)))

    def clear_cookie(self, response: Response) -> None:
        self._set(response, "session", "", max_age=0)

    def browser(self, request: Request) -> str:
        """Returns what the login form's CSRF token is bound to, since there is no login yet. A new browser has none."""
        return request.cookies.get(f"{self._prefix}browser", "")

    def mark_browser(self, response: Response, mark: str) -> None:
        self._set(response, "browser", mark)

    def _set(self, response: Response, name: str, value: str, max_age: int = LIFETIME) -> None:
        # Lax, not Strict, so that a link from a chat message arrives signed in.
        response.set_cookie(self._prefix + name, value, max_age, secure=self._secure, httponly=True, samesite="lax")
