"""The way to upstream: which CAs to trust, and which proxy to cross. It is settled once, for HTTP and WebSocket."""

import ssl
from pathlib import Path
from typing import NamedTuple

from gateway.model.errors import ConfigError, UpstreamFault
from gateway.outbound.trust import cause_of, distrust, trusting, trusting_public_roots


class Egress(NamedTuple):
    tls: ssl.SSLContext
    proxy: str | None


def trusted_upstream(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return trusting(ca_file) if ca_file else trusting_public_roots()
    except OSError as error:
        raise ConfigError(f"{ca_file}: upstream_ca_file must hold certificates, as PEM ({error.strerror})") from None


def unreached(error: Exception) -> UpstreamFault:
    advice = " Check upstream_ca_file." if distrust(error) else ""
    return UpstreamFault("UPSTREAM_ERROR", f"The connection to upstream failed ({cause_of(error)}).{advice}")
