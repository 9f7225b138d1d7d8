"""Which headers cross the gateway. They stay bytes."""

from collections.abc import Collection

from gateway.exchange.ports import Headers

_HOP_BY_HOP = frozenset(
    {
        b"connection",
        b"expect",
        b"host",
        b"http2-settings",
        b"keep-alive",
        b"proxy-authenticate",
        b"proxy-authorization",
        b"proxy-connection",
        b"te",
        b"trailer",
        b"transfer-encoding",
        b"upgrade",
        # A server that honours these would run another route than the one that was checked.
        b"x-http-method",
        b"x-http-method-override",
        b"x-method-override",
        b"x-original-url",
        b"x-rewrite-url",
        # These are addressed to the gateway.
        b"x-ptc-conversation",
        b"x-ptc-tenant",
        b"x-ptc-user",
    }
)

SUBPROTOCOLS = b"sec-websocket-protocol"
ABOUT_THE_BYTES = frozenset({b"content-length", b"content-encoding", b"content-md5", b"content-digest", b"digest"})
"""These stop being true once a body is decoded or edited."""


def end_to_end(headers: Headers, without: Collection[bytes] = ()) -> list[tuple[bytes, bytes]]:
    kept, named = [], set[bytes]()
    for spelt, value in headers:
        if (name := spelt.lower()) == b"connection":
            named |= tokens_of(value)
        elif name not in _HOP_BY_HOP and name not in without:
            kept.append((name, value))
    return [header for header in kept if header[0] not in named] if named else kept


def tokens_of(value: bytes) -> set[bytes]:
    return {token.strip() for token in value.lower().split(b",")}


def declared_length(headers: Headers) -> int | None:
    length = value_of(headers, b"content-length")
    return int(length) if length.isdecimal() else None


def value_of(headers: Headers, wanted: bytes) -> str:
    return b",".join([value for name, value in headers if name == wanted]).decode("latin-1")
