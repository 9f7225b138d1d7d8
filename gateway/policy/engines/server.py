"""Rego, run by an OPA server. The gateway loads its policy there, and takes an answer only from that very policy.

OPA takes modules one at a time, so each carries a witness of its own content. An answer names the revision only if the
server has all of this policy's modules and its data, and no other gateway's module in the same packages.
"""

import hashlib
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
import requests
import structlog

from gateway.model.errors import ConfigError
from gateway.model.items import Json
from gateway.outbound.trust import cause_of
from gateway.policy.engines.engine import ServerDown, encode, failure
from gateway.policy.engines.opa_api import OpaApi, Rejected

T = TypeVar("T")
Modules = Mapping[str, str]

_PREFIX = "ptc-gateway/"
_MARKER = "ptc_gateway_data"
_WITNESS = "ptc_gateway_modules"
_PACKAGE = re.compile(r"^\s*package\s+([^\s#]+)", re.MULTILINE)
_FAULTS = (requests.RequestException, Rejected)

_loading = threading.Lock()
"""All engines share this, or a policy that is being replaced would find itself missing and load itself again."""

log = structlog.get_logger()


class RemoteEngine:
    def __init__(
        self, url: str, token: str | None, revision: str, groups: Sequence[Modules], data: Json, entries: list[str]
    ) -> None:
        self._url = url
        self._api = OpaApi(url, token)
        self._revision = revision
        self._data = data
        self._modules = _witnessed(groups, revision, entries)
        self._closed = False

    def load(self) -> None:
        try:
            with _loading:
                self._load()
        except _FAULTS as error:
            kind = ServerDown if isinstance(error, requests.RequestException) else ConfigError
            raise kind(f"{urlsplit(self._url).netloc}: the OPA server {_cause(error)}.") from None

    def ask(self, entrypoint: str, document: Json, shape: type[T]) -> T:
        try:
            reply = self._query(entrypoint, document)
            if reply is None and self._reload_if_empty():
                reply = self._query(entrypoint, document)
            if reply is None or reply.get("revision") != self._revision:
                raise failure("the OPA server has another policy")
            return msgspec.convert(reply["answer"], shape)
        except (*_FAULTS, KeyError, AttributeError, msgspec.MsgspecError) as error:
            # The error's own text can quote the input.
            raise failure(type(error).__name__) from None

    def close(self) -> None:
        self._closed = True
        self._api.close()

    def _query(self, entrypoint: str, document: Json) -> Json:
        return self._api.evaluate(f"ptc_gateway/server/{entrypoint.replace('/', '_')}", document)

    def _reload_if_empty(self) -> bool:
        """A server that holds another revision is left alone, or two gateways would take turns to replace it."""
        with _loading:
            if self._closed or self._marker().get("revision") not in (None, self._revision):
                return False
            if set(self._modules) - self._api.modules() or not self._marker():
                log.warning("the OPA server has lost the policy, and is given it again")
                self._load()
            return True

    def _marker(self) -> Json:
        return self._api.document(_MARKER).get("result") or {}

    def _load(self) -> None:
        api = self._api
        present = {id for id in api.modules() if id.startswith(_PREFIX)}
        stale = [
            key for key in self._marker().get("keys", ()) if key not in self._data and "result" in api.document(key)
        ]
        _in_any_order([partial(api.delete_module, id) for id in present - self._modules.keys()])
        data = self._data | {_MARKER: {"revision": self._revision, "keys": list(self._data)}}
        changes = [{"op": "add", "path": _pointer(key), "value": value} for key, value in data.items()]
        api.patch_data([*({"op": "remove", "path": _pointer(key)} for key in stale), *changes])
        _in_any_order([partial(api.put_module, id, text) for id, text in self._modules.items() if id not in present])


def _in_any_order(steps: list[Callable[[], object]]) -> None:
    """OPA refuses a change that leaves a function undefined, so what fails is tried again after the rest."""
    while steps:
        failed: list[Callable[[], object]] = []
        last = None
        for step in steps:
            try:
                step()
            except Rejected as error:
                failed, last = [*failed, step], error
        if last and len(failed) == len(steps):
            raise last
        steps = failed


def _witnessed(groups: Sequence[Modules], revision: str, entries: list[str]) -> dict[str, str]:
    """OPA will not drop a module whose functions another one calls, so a change replaces its whole group."""
    found, witnesses = {}, defaultdict(set)
    for group in groups:
        whole = hashlib.sha256(encode(sorted(group.items()))).hexdigest()[:16]
        for number, (name, text) in enumerate(sorted(group.items())):
            witness, package = f"{whole}-{number}", _PACKAGE.search(text)
            assert package, name
            witnesses[package[1]].add(witness)
            found[f"{_PREFIX}{witness}"] = f'{text}\n{_WITNESS} contains "{witness}"\n'
    lines = [
        "package ptc_gateway.server",
        f'revision := "{revision}" if {{',
        f'data.{_MARKER}.revision == "{revision}"',
    ]
    lines += (f"sort(data.{name}.{_WITNESS}) == {encode(sorted(own)).decode()}" for name, own in witnesses.items())
    lines.append("}")
    lines += (
        f'{entry.replace("/", "_")} := {{"revision": revision, "answer": data.{entry.replace("/", ".")}}}'
        for entry in entries
    )
    return found | {f"{_PREFIX}{revision}": "\n".join(lines)}


def _pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"answered {error.response.status_code}. Check opa_url and, if it needs a token, opa_token_file"
    if isinstance(error, requests.RequestException):
        return f"cannot be reached ({cause_of(error)}). Check opa_url"
    return (
        f"refused the policy ({error}). It needs OPA 1.0 or later, with no bundle or other "
        "policy in the same packages, and no two files that call each other's functions"
    )
