"""A client of the admin listener's API."""

import ssl
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from gateway.facts import jsontext
from gateway.model.errors import ConfigError
from gateway.outbound.clients import way_to
from gateway.outbound.trust import distrust, trusting

Hold = dict[str, Any]

_TIMEOUT = 30.0
_PAGE = 1000


class Failure(Exception):
    """A command failed. Each argument is one thing that went wrong."""


class _OneRefused(Failure):
    """A refusal of one hold or block, after which the others are still tried."""


class AdminApi:
    def __init__(self, url: str, token: str, ca_file: Path | None = None) -> None:
        self._url = _checked(url)
        # A proxy for the internet cannot reach this machine's loopback, and must not be handed the token.
        local = self._url.host in ("localhost", "::1") or self._url.host.startswith("127.")
        headers = {"authorization": f"Bearer {token}"}
        way = way_to(url, _trusting(ca_file), direct=local)
        self._client = httpx.Client(base_url=self._url, headers=headers, timeout=_TIMEOUT, **way)

    def holds(self, status: str, limit: int | None, asker: Mapping[str, str | None] = {}) -> tuple[list[Hold], bool]:
        """The holds, and whether `limit` left any out."""
        return self._listed("/api/holds", {"status": status} | {key: id for key, id in asker.items() if id}, limit)

    def blocks(self) -> list[dict[str, Any]]:
        return self._listed("/api/blocks", {}, None)[0]

    def add_block(self, fields: dict[str, str]) -> dict[str, Any]:
        return self._ask("POST", "/api/blocks", "id", fields)

    def lift_block(self, id: str, reason: str | None) -> dict[str, Any]:
        return self._ask("DELETE", _path(id, "block"), "id", {"reason": reason} if reason else {})

    def _listed(self, path: str, filters: dict[str, str], limit: int | None) -> tuple[list[dict[str, Any]], bool]:
        found: list[dict[str, Any]] = []
        while True:
            size = _PAGE if limit is None else min(_PAGE, limit - len(found))
            query = urlencode({**filters, "limit": size, "after": found[-1]["id"] if found else ""})
            page = self._ask("GET", f"{path}?{query}", "data")
            found += page["data"]
            has_more = bool(page["data"] and page.get("has_more"))
            if not has_more or (limit is not None and len(found) >= limit):
                return found, has_more

    def hold(self, id: str) -> Hold:
        return self._ask("GET", _path(id), "id")

    def unfold(self, id: str) -> Hold:
        return self._ask("POST", f"{_path(id)}/unfold", "id")

    def decide(self, id: str, decision: str, reason: str | None) -> Hold:
        return self._ask("POST", f"{_path(id)}/{decision}", "id", {"reason": reason} if reason else {})

    def each(self, ids: Sequence[str], ask: Callable[[str], Hold]) -> Iterator[Hold]:
        """One hold's refusal does not keep the others waiting: the refusals are raised together at the end."""
        problems = []
        for id in dict.fromkeys(ids):
            try:
                yield ask(id)
            except _OneRefused as refusal:
                problems.append(f"{id}: {refusal}")
            except Failure as failure:
                raise Failure(*problems, *failure.args) from None
        if problems:
            raise Failure(*problems)

    def close(self) -> None:
        self._client.close()

    def _ask(self, method: str, target: str, expected: str, body: dict[str, str] | None = None) -> dict[str, Any]:
        body = body and {key: text.encode(errors="replace").decode() for key, text in body.items()}
        try:
            response = self._client.request(method, target, json=body)
        except httpx.HTTPError as error:
            if cause := distrust(error):
                raise Failure(f"Cannot use {self._url} ({cause}). Name its CA with --ca-file.") from None
            raise Failure(
                f"No answer from {self._url} ({type(error).__name__}). Start the gateway, or pass --url."
            ) from None
        with suppress(jsontext.Unreadable):
            match jsontext.loads(response.content):
                case {"error": {"code": str(code), "message": str(message)}}:
                    kind = _OneRefused if response.status_code in (403, 404, 409) else Failure
                    raise kind(f"{message} ({code})")
                case dict(answer) if response.is_success and expected in answer:
                    return answer
        raise Failure(f"{self._url} answered {response.status_code}, but not as an admin listener does. Check --url.")


def _trusting(ca_file: Path | None) -> ssl.SSLContext | None:
    try:
        return trusting(ca_file) if ca_file else None
    except OSError as error:
        raise ConfigError(f"{ca_file}: --ca-file must hold certificates, as PEM ({error.strerror})") from None


def _checked(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and not (parsed.userinfo or parsed.query):
            return parsed
    raise ConfigError("--url: must be an http(s) URL with no user, password or query, such as http://127.0.0.1:8081")


def _path(id: str, kind: str = "hold") -> str:
    if not id:
        raise ConfigError(f"A {kind}'s ID is empty; `{kind}s list` shows the IDs.")
    return f"/api/{kind}s/{quote(id, safe='', errors='replace').replace('.', '%2E')}"
