"""The calls of OPA's REST API that the gateway makes."""

import os
import re
from urllib.parse import quote

import requests

from gateway.model.items import Json
from gateway.outbound.sessions import Adapter
from gateway.policy.engines.engine import encode

_TIMEOUT = 5.0
_NUMBER = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([0-9]++)(?:\.([0-9]++)(?:[eE]([+-]?[0-9]++))?)?')
"""This matches strings too, so as to pass over them."""


class Rejected(Exception):
    """The server would not make a change. The text is its reasons."""


class OpaApi:
    """Each call can raise `requests.RequestException`."""

    def __init__(self, url: str, token: str | None) -> None:
        self._root = f"{url.rstrip('/').removesuffix('/v1')}/v1"
        self._session = session = requests.Session()
        session.trust_env = False  # Neither a proxy that is meant for upstream, nor a .netrc, applies here.
        session.verify = os.environ.get("SSL_CERT_FILE") or True
        for scheme in ("http://", "https://"):
            session.mount(scheme, Adapter(pool_maxsize=32))
        if token:
            session.headers["Authorization"] = f"Bearer {token}"

    def modules(self) -> set[str]:
        return {module["id"] for module in self._read("GET", "policies").get("result", ())}

    def put_module(self, id: str, text: str) -> None:
        self._change("PUT", f"policies/{id}", text.encode())

    def delete_module(self, id: str) -> None:
        self._change("DELETE", f"policies/{id}")

    def document(self, key: str) -> Json:
        """Returns OPA's reply about one key of `data`. It has a `result` if there is such a key."""
        return self._read("GET", f"data/{quote(key, safe='')}")

    def patch_data(self, changes: list[Json]) -> None:
        self._change("PATCH", "data", _exact(changes))

    def evaluate(self, path: str, document: Json) -> Json:
        """Returns None for a rule that is undefined."""
        return self._read("POST", f"data/{path}", _exact({"input": document})).get("result")

    def close(self) -> None:
        self._session.close()

    def _read(self, method: str, path: str, body: bytes | None = None) -> Json:
        reply = self._send(method, path, body)
        reply.raise_for_status()
        return reply.json()

    def _change(self, method: str, path: str, body: bytes | None = None) -> None:
        reply = self._send(method, path, body)
        if reply.status_code not in (200, 204):
            error = reply.json()
            raise Rejected("; ".join(str(one.get("message")) for one in error.get("errors") or [error]))

    def _send(self, method: str, path: str, body: bytes | None) -> requests.Response:
        return self._session.request(method, f"{self._root}/{path}", data=body, timeout=_TIMEOUT, allow_redirects=False)


def _exact(value: Json) -> bytes:
    return _NUMBER.sub(_respelt, encode(value))


def _respelt(found: re.Match[bytes]) -> bytes:
    """OPA 1.17 compares a number that has a point without its last zeros, so 5000.0 is 5. It reads 5000e0 rightly."""
    whole, fraction, exponent = found.groups()
    if fraction and exponent and exponent.endswith(b"0"):
        return b"%se%d" % ((whole + fraction).lstrip(b"0") or b"0", int(exponent) - len(fraction))
    if fraction and not exponent and not fraction.strip(b"0") and whole.endswith(b"0") and whole != b"0":
        return whole + b"e0"
    return found[0]
