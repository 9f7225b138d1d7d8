"""The `audit` section of gateway.yaml."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ByteSize, Field, SecretStr, model_validator

from gateway.facts.addresses import Address, base_url, host_and_port

AUDIT_FILE = "audit_file"
"""The name of the sink that the `audit_file` setting adds."""

_SMALLEST_SPOOL = 64 * 1024


def _syslog_url(url: str) -> str:
    scheme, _, address = url.partition("://")
    try:
        if scheme in ("tcp", "tls") and not address.startswith(":") and host_and_port(address).port:
            return url
    except ValueError:
        pass
    raise ValueError("must be tcp://HOST:PORT or tls://HOST:PORT, such as tls://logs.example.com:6514")


def _index(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._+-]{0,254}", name):
        raise ValueError("must be lower-case letters, digits and . _ + -, and start with a letter or a digit")
    return name


def _spool_size(size: ByteSize) -> ByteSize:
    if size < _SMALLEST_SPOOL:
        raise ValueError("must be at least 64KiB; write a unit, as in 512MiB")
    return size


HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Text = Annotated[str, Field(min_length=1)]


class Tls(BaseModel, frozen=True, extra="forbid"):
    ca_file: Path | None = None
    """A PEM authority to trust in place of the system's. Certificates are always checked."""
    cert_file: Path | None = None
    """A client certificate, read at the start."""
    key_file: Path | None = None
    """The certificate's unencrypted key."""

    @model_validator(mode="after")
    def _a_key_has_a_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("has key_file, so it needs cert_file")
        return self


class _Sink(BaseModel, frozen=True, extra="forbid"):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
    """Its name in the store and in diagnostics, by default its type. A renamed sink is a new one."""
    format: Literal["flat", "ocsf"] = "flat"
    """`flat` or `ocsf`."""


class Stdout(_Sink, frozen=True):
    type: Literal["stdout"] = "stdout"


class File(_Sink, frozen=True):
    type: Literal["file"] = "file"
    path: Path
    """The file, which is created with mode 0640."""


class Remote(_Sink, frozen=True):
    url: Annotated[str, AfterValidator(base_url)]
    """The receiver. Splunk's `/services/collector/event` and OTLP's `/v1/logs` may be left out."""
    tls: Tls | None = None
    timeout: float = Field(default=30.0, gt=0, allow_inf_nan=False)
    """Seconds for one request, or for each of syslog's connecting, sending and closing."""

    @property
    def is_encrypted(self) -> bool:
        return self.url.lower().startswith(("https:", "tls:"))

    @model_validator(mode="after")
    def _tls_is_used(self) -> Self:
        if self.tls and not self.is_encrypted:
            raise ValueError("has tls, but its url is not encrypted; use https://, or tls:// for syslog")
        return self


class Syslog(Remote, frozen=True):
    type: Literal["syslog"] = "syslog"
    url: Annotated[str, AfterValidator(_syslog_url)]
    """`tcp://HOST:PORT` or `tls://HOST:PORT`."""
    facility: int = Field(default=16, ge=0, le=23)
    """From 0 to 23, where 16 is local0. The severity is always informational."""
    framing: Literal["octet-counting", "newline"] = "octet-counting"
    """`octet-counting` or `newline`."""
    max_message_size: ByteSize | None = None
    """The receiver's limit, such as `8KiB`. A longer message is set aside, not cut."""

    @property
    def address(self) -> Address:
        return host_and_port(self.url.partition("://")[2])


class Splunk(Remote, frozen=True):
    type: Literal["splunk"] = "splunk"
    token_file: Path
    """The HTTP Event Collector's token, which must have indexer acknowledgement off."""
    index: Text | None = None
    """The index, by default the token's."""
    source: Text = "ptc-gateway"
    sourcetype: Text = "_json"


class Elasticsearch(Remote, frozen=True):
    type: Literal["elasticsearch", "opensearch"]
    index: Annotated[str, AfterValidator(_index)] = "ptc-gateway-audit"
    """An index, alias or data stream."""
    api_key_file: Path | None = None
    """The encoded API key."""
    username: Text | None = None
    """The user, for basic authentication instead."""
    password_file: Path | None = None
    """That user's password."""

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if (self.username is None) != (self.password_file is None):
            raise ValueError("needs both username and password_file, or neither")
        if self.username and self.api_key_file:
            raise ValueError("has both api_key_file and username; remove one")
        return self


class Otlp(Remote, frozen=True):
    type: Literal["otlp"] = "otlp"
    headers: dict[HeaderName, SecretStr] = {}
    """Header names and their values."""
    header_files: dict[HeaderName, Path] = {}
    """Header names and the files that hold their values."""


def _named(sink: object) -> object:
    if not isinstance(sink, dict):
        return sink
    if sink.get("type") not in ("stdout", "file", "syslog", "splunk", "elasticsearch", "opensearch", "otlp"):
        raise ValueError("needs a type: stdout, file, syslog, splunk, elasticsearch, opensearch or otlp")
    return {"name": sink["type"], **sink}


SinkSettings = Stdout | File | Syslog | Splunk | Elasticsearch | Otlp


class Spool(BaseModel, frozen=True, extra="forbid"):
    max_size: Annotated[ByteSize, AfterValidator(_spool_size)] = ByteSize(1024**3)
    """The most bytes of flat lines, at least `64KiB`. The store's file needs more room."""
    when_full: Literal["refuse", "drop"] = "refuse"
    """`refuse` or `drop`. Observe mode always drops."""


ArgumentPrivacy = Literal["sanitised", "digests", "none"]


class Audit(BaseModel, frozen=True, extra="forbid"):
    arguments: ArgumentPrivacy = "sanitised"
    source: Literal["hash", "redacted"] | None = None
    """Another way to write `log_source`, which is the one to read."""
    sinks: list[Annotated[SinkSettings, Field(discriminator="type"), BeforeValidator(_named)]] = []
    spool: Spool = Spool()

    @model_validator(mode="after")
    def _sinks_differ(self) -> Self:
        names = [AUDIT_FILE]
        for sink in self.sinks:
            if sink.name in names:
                raise ValueError(f"the sink name {sink.name} is taken; give each sink a name of its own")
            names.append(sink.name)
        if sum(isinstance(sink, Stdout) for sink in self.sinks) > 1:
            raise ValueError("two sinks write to stdout, where their lines would mix; remove one")
        return self

    def all_sinks(self, audit_file: Path | None) -> list[SinkSettings]:
        """`audit_file` is one more sink, and with no sink at all there is stdout."""
        extra = [File(name=AUDIT_FILE, path=audit_file)] if audit_file else []
        return [*self.sinks, *extra] or [Stdout(name="stdout")]
