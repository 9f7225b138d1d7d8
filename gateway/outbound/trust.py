"""Which certificates a client trusts, the same on every version of Python."""

import os
import ssl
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
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_message"):
            return f"its certificate is not trusted: {cause.verify_message.rstrip('.')}"
        cause = cause.__cause__ or cause.__context__
    return None


def cause_of(error: BaseException) -> str:
    """What can safely be said of a failed request. A library's own message can quote a URL with its secret."""
    return distrust(error) or type(error).__name__
