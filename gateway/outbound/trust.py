"""Which certificates a client trusts, the same on every version of Python."""

import os
import socket
import ssl
from collections.abc import Iterator
from pathlib import Path

import certifi

from gateway.model.errors import ConfigError


def trusting(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the CAs in this file, or else the system's. Raises `OSError`."""
    return as_curl_checks(ssl.create_default_context(cafile=ca_file))


def trusting_public_roots() -> ssl.SSLContext:
    """Trusts the CAs in `SSL_CERT_FILE` or `SSL_CERT_DIR`, or else Mozilla's."""
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    try:
        if folder and not file:
            return as_curl_checks(ssl.create_default_context(capath=folder))
        return trusting(Path(file or certifi.where()))
    except OSError as error:
        raise ConfigError(f"SSL_CERT_FILE must hold certificates, as PEM ({error.strerror})") from None


def as_curl_checks(context: ssl.SSLContext) -> ssl.SSLContext:
    """The chain, the dates and the name are checked, and any certificate that was named as a CA can end the chain.

    Python 3.13 also demands extensions that `openssl req` leaves out, so it refuses many a private CA.
    """
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def distrust(error: BaseException) -> str | None:
    """Why a certificate was refused, if that is behind this error. OpenSSL's words quote no request and no reply."""
    for cause in _chain(error):
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_message"):
            return f"its certificate is not trusted: {cause.verify_message.rstrip('.')}"
    return None


def cause_of(error: BaseException) -> str:
    """What can safely be said of a failed request. A library's own message can quote a URL with its secret."""
    return distrust(error) or _in_the_system_s_words(error) or type(error).__name__


def _in_the_system_s_words(error: BaseException) -> str | None:
    """The first error in the chain is the system's. TLS has numbers of its own, which `strerror` would misread."""
    *_, first = _chain(error)
    if isinstance(first, socket.gaierror):
        return first.strerror
    if isinstance(first, OSError) and first.errno and not isinstance(first, ssl.SSLError):
        return os.strerror(first.errno)
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
