"""Reads `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.

They have no standard, and one environment serves many programs. So the spellings of curl, Go, Java, macOS and Windows
are all read, and an entry of `NO_PROXY` that means nothing here matches nothing.
"""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network
from urllib.parse import quote, unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

from gateway.model.errors import ConfigError

_PORTS = {"http": 80, "https": 443}
_AROUND = " \t\r\n\"'"
"""A file of variables, such as Docker's, keeps the quotes that a shell would remove."""
_PROXY = re.compile(r"(?:(?P<scheme>\w+)://)?(?:(?P<login>.*)@)?(?P<address>[^/?#\s]+)(?:/.*)?")
_ENTRY = re.compile(r"(?:\w+://)?(?:\[(?P<ipv6>.+)\]|(?P<host>[^:/]+))(?::(?P<port>\d{1,5}))?/?")
_SHORT_RANGE = re.compile(r"(\d+(?:\.\d+){0,2})(/\d+)")


def proxy_for(url: str) -> str | None:
    """The proxy's URL, in a form that every client reads alike. Raises `ConfigError` if it is one that none can use."""
    target = urlsplit(url)
    values = {name: text for name, value in getproxies_environment().items() if (text := value.strip(_AROUND))}
    name = target.scheme if target.scheme in values else "all"
    if name not in values:
        return None
    host, port = (target.hostname or "").rstrip("."), target.port or _PORTS[target.scheme]
    if any(_covers(entry, host, port) for entry in re.findall(r"[^\s,;|\"']+", values.get("no", "").lower())):
        return None
    if proxy := _normal(values[name]):
        return proxy
    # The value may hold a password.
    raise ConfigError(f"{name.upper()}_PROXY: must be http(s)://[USER:PASSWORD@]HOST:PORT, or list {host} in NO_PROXY")


def _normal(value: str) -> str | None:
    """A password is often written with its `@`, `#` or `/` as they are."""
    import httpx  # Few gateways have a proxy, and the rest may never need this.

    with suppress(ValueError, httpx.InvalidURL):
        if (parts := _PROXY.fullmatch(value)) and (scheme := (parts["scheme"] or "http").lower()) in _PORTS:
            address = urlsplit(f"//{parts['address']}")
            user, _, password = (parts["login"] or "").partition(":")
            login = f"{_encoded(user)}:{_encoded(password)}@" if parts["login"] else ""
            url = f"{scheme}://{login}{address.netloc.removesuffix(':')}"
            if httpx.URL(url).host and address.port != 0:
                return url
    return None


def _encoded(text: str) -> str:
    return quote(unquote_to_bytes(text), safe="")


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "<local>":
        return not {".", ":"} & set(host)
    if parts := _ENTRY.fullmatch(entry):
        if parts["port"] and int(parts["port"]) != port:
            return False
        entry = parts["ipv6"] or parts["host"]
    try:
        address = ip_address(host)
    except ValueError:
        domain = entry.removeprefix("*.").strip(".")
        return fnmatchcase(host, domain) or host.endswith(f".{domain}")
    if short := _SHORT_RANGE.fullmatch(entry):
        entry = short[1] + ".0" * (3 - short[1].count(".")) + short[2]
    try:
        return address in ip_network(re.sub(r"[][]", "", entry), strict=False)
    except ValueError:
        return fnmatchcase(host, entry)
