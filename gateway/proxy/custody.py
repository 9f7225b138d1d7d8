"""Key custody: the gateway's own key for one upstream goes there in place of the client's."""

import re
from collections.abc import Set
from functools import partial
from pathlib import Path
from urllib.parse import unquote_to_bytes

from starlette.types import Scope

from gateway.exchange.ports import Headers
from gateway.model.errors import ConfigError
from gateway.proxy.headers import SUBPROTOCOLS
from gateway.proxy.rotation import Rotating
from gateway.settings import read_secret
from gateway.wire.dialect import Credentials, last_word


class Custody:
    def __init__(self, credentials: Credentials, key_file: Path, setting: str) -> None:
        self._credentials = credentials
        self.key = Rotating(setting, [key_file], partial(_read_key, key_file, setting))

    def for_upstream(self, headers: Headers) -> Headers:
        carriers, picks_an_account, header_for = self._credentials
        own = self._credentials.keys_in(headers)
        others = [
            (name, _offered(value, own, picks_an_account) if name == SUBPROTOCOLS else value)
            for name, value in headers
            if name == SUBPROTOCOLS or not (name in carriers or picks_an_account.match(name) or last_word(value) in own)
        ]
        return [*others, header_for(self.key.current, carriers.intersection(name for name, _ in headers))]

    def strip(self, scope: Scope) -> None:
        """Takes what `for_upstream` takes from the headers out of the query too."""
        if query := scope["query_string"]:
            own, picks_an_account = self._credentials.keys_in(scope["headers"]), self._credentials.picks_an_account
            pairs = ((pair, *map(unquote_to_bytes, pair.partition(b"=")[::2])) for pair in query.split(b"&"))
            kept = (pair for pair, name, value in pairs if not (picks_an_account.match(name) or value in own))
            scope["query_string"] = b"&".join(kept)


def _offered(subprotocols: bytes, keys: Set[bytes], picks_an_account: re.Pattern[bytes]) -> bytes:
    names = map(bytes.strip, subprotocols.split(b","))
    return b", ".join(name for name in names if not (picks_an_account.match(name) or last_word(name) in keys))


def _read_key(path: Path, setting: str) -> bytes:
    key = read_secret(path, setting)
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{path}: {setting} must hold printable ASCII")
    return key.encode()
