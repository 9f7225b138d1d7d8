"""What an operator can set. A flag wins over a PTC_GATEWAY_* variable, and a variable over gateway.yaml."""

import hashlib
import re
import secrets
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PlainValidator,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from gateway.audit_settings import Audit
from gateway.facts import jsontext
from gateway.facts.addresses import Address, base_url, host_and_port, http_url
from gateway.facts.mistakes import explain
from gateway.facts.yamlfile import read_yaml
from gateway.model.approvers import MOST_TENANTS
from gateway.model.askers import MAX_LENGTH
from gateway.model.errors import ConfigError

PREFIX = "PTC_GATEWAY_"


def _sha256(digest: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", digest):
        raise ValueError('must be 64 hex digits; get them with: printf %s "$KEY" | sha256sum')
    if digest.lower() == hashlib.sha256().hexdigest():
        raise ValueError("is the hash of an empty key; hash the real one")
    return digest.lower()


def _route(route: str) -> str:
    if not route.startswith("/"):
        raise ValueError("must start with /, such as /v1/batches")
    return route


def file_or_database(state: object) -> Path | SecretStr:
    """A URL is a secret, because it may hold a password."""
    text = state.get_secret_value() if isinstance(state, SecretStr) else str(state)
    # Any other @ or / would make part of a password pass for the host, which errors name.
    if re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", text):
        return SecretStr(text)
    # Another spelling of a database would become a SQLite file, with the password in its name.
    if not isinstance(state, str | Path) or re.match(r"\s*([\w+:]{2,}:/|\w+\s*=)", text):
        raise ValueError("must be a SQLite file, or postgresql://USER:PASSWORD@HOST/DATABASE with @ and / escaped")
    return Path(state)


def _buffer_size(size: ByteSize) -> ByteSize:
    if size < 2**20:
        raise ValueError("must be at least 1MiB")
    return size


def _list(value: object) -> object:
    """A variable holds a list as JSON, or as items between commas."""
    if not isinstance(value, str):
        return value
    if not value.lstrip().startswith(("[", "{")):
        return [item.strip() for item in value.split(",")]
    return _object(value)


def _object(value: object) -> object:
    try:
        return jsontext.loads(value.encode()) if isinstance(value, str) else value
    except jsontext.Unreadable as error:
        raise ValueError(f"must be JSON ({error})") from None


def _url_alone(value: object) -> object:
    return {"url": value} if isinstance(value, str) else value


Name = Annotated[str, Field(min_length=1)]
Tenant = Annotated[str, Field(min_length=1, max_length=MAX_LENGTH, coerce_numbers_to_str=True)]
Sha256 = Annotated[str, AfterValidator(_sha256)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Client(BaseModel, frozen=True, extra="forbid"):
    name: Name
    """Several keys may share a name, so that a key can rotate."""
    key_sha256: Sha256 = ""
    key_file: Path | None = None
    """`load_settings` fills in the hash from it."""
    tenant: Tenant | None = None
    """Every request with this key is this tenant's, whichever it names."""

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if bool(self.key_sha256) == bool(self.key_file):
            raise ValueError("needs one of key_sha256 and key_file")
        return self


class ApproverToken(BaseModel, frozen=True, extra="forbid"):
    name: Name
    token_sha256: Sha256 = ""
    token_file: Path | None = None
    groups: tuple[Name, ...] = ()
    tenants: Annotated[tuple[Tenant, ...], Field(min_length=1, max_length=MOST_TENANTS)] = ()
    """If any are listed, the approver sees and decides only theirs."""

    @model_validator(mode="after")
    def _has_one_token(self) -> Self:
        if bool(self.token_sha256) == bool(self.token_file):
            raise ValueError("needs one of token_sha256 and token_file")
        return self


class Oidc(BaseModel, frozen=True, extra="forbid"):
    """Approvers who bring a token from single sign-on."""

    issuer: Name
    audience: Name
    jwks_url: Annotated[str, AfterValidator(http_url)]
    header: Name = "Authorization"
    name_claim: Name = "email"
    groups_claim: Name = "groups"
    tenants_claim: Name | None = None
    groups: tuple[Name, ...] = ()
    """If any are listed, only their members are approvers."""


class Webhook(BaseModel, frozen=True, extra="forbid"):
    url: Annotated[SecretStr, BeforeValidator(http_url)] | None = None
    url_file: Path | None = None
    """For a URL that is a secret itself, as Slack's are."""
    format: Literal["standard", "slack"] = "standard"
    secret_file: Path | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("needs one of url and url_file")
        if self.format == "standard" and self.secret_file is None:
            raise ValueError("needs secret_file, which holds the signing secret (whsec_...)")
        return self


class OtherUpstream(BaseModel, frozen=True, extra="forbid"):
    url: Annotated[str, AfterValidator(base_url)]
    api_key_file: Path | None = None


class Upstreams(BaseModel, frozen=True, extra="forbid"):
    """The vendors besides OpenAI. One that has no upstream is refused."""

    anthropic: Annotated[OtherUpstream | None, BeforeValidator(_url_alone)] = None


class VendorUpstream(NamedTuple):
    url: str
    key_file: Path | None
    key_setting: str
    """A message about the key file calls it this."""


class Settings(BaseModel):
    """The manual describes each setting by its flag's help in `cli/serve.py`, or else by its description here."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    policy: Path | None = None
    mode: Literal["enforce", "observe"] = "enforce"
    upstream: Annotated[str, AfterValidator(base_url)] = "https://api.openai.com/v1"
    upstreams: Annotated[Upstreams, BeforeValidator(_object)] = Field(
        default=Upstreams(), description="`{anthropic: URL}`, or `{anthropic: {url, api_key_file}}` for key custody."
    )
    anthropic_upstream: Annotated[str, AfterValidator(base_url)] | None = None
    """It takes the place of the URL in `upstreams`."""
    listen: Annotated[Address, BeforeValidator(host_and_port)] = Address("127.0.0.1", 8080)
    admin_listen: Annotated[Address, BeforeValidator(host_and_port)] = Address("127.0.0.1", 8081)
    state: Annotated[Path | SecretStr, PlainValidator(file_or_database)] = Path("ptc-gateway.db")
    replica_lease: float = Field(
        default=10.0, ge=1, le=3600, description="Seconds of silence after which a replica counts as dead."
    )
    audit_file: Path | None = None
    audit: Annotated[Audit, BeforeValidator(_object)] = Field(
        default=Audit(), description="The audit log's sinks, spool and privacy."
    )
    instance: Name = Field(default_factory=socket.gethostname)
    upstream_api_key_file: Path | None = None
    upstream_timeout: float = Field(default=900.0, gt=0, allow_inf_nan=False)
    """Seconds."""
    upstream_ca_file: Path | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    admin_tls_cert_file: Path | None = None
    admin_tls_key_file: Path | None = None
    drain_delay: Seconds = 0.0
    drain_timeout: Seconds = 20.0
    client_timeout: float = Field(default=30.0, gt=0, allow_inf_nan=False)
    max_connections: int = Field(default=4096, gt=0)
    max_buffered_bytes: Annotated[ByteSize, AfterValidator(_buffer_size)] = ByteSize(512 * 2**20)
    clients: Annotated[list[Client], BeforeValidator(_list)] = Field(
        default=[],
        description="A list of `{name, key_sha256}` or `{name, key_file}`, each with an optional fixed `tenant`.",
    )
    pass_routes: Annotated[list[Annotated[str, AfterValidator(_route)]], BeforeValidator(_list)] = Field(
        default=[],
        description="Path prefixes to forward unchecked instead of refusing. Each use is a `request.passed` event.",
    )
    approvers: Annotated[list[ApproverToken], BeforeValidator(_list)] = Field(
        default=[],
        description="A list of `{name, token_sha256}` or `{name, token_file}`, with optional `groups` and `tenants`.",
    )
    operators: Annotated[list[Name] | None, BeforeValidator(_list)] = Field(
        default=None,
        description="The approvers, or `group:NAME`, who may block. By default, all who have no `tenants`.",
    )
    oidc: Annotated[Oidc | None, BeforeValidator(_object)] = Field(
        default=None, description="Approvers from single sign-on."
    )
    admin_url: Annotated[str, AfterValidator(base_url)] | None = Field(
        default=None, description="Where approvers reach the admin listener, if it is behind a proxy."
    )
    webhooks: Annotated[list[Webhook], BeforeValidator(_list)] = Field(
        default=[],
        description="A list of receivers that are told of holds: `url` or `url_file`, `format` and `secret_file`.",
    )
    traces_url: Annotated[str, AfterValidator(base_url)] | None = Field(
        default=None, description="An OTLP/HTTP collector for traces."
    )
    log_source: bool = False
    secret: SecretStr | None = Field(
        default=None, description="The secret that signs the audit log and seals the store."
    )
    opa_url: Annotated[str, AfterValidator(base_url)] | None = None
    opa_token_file: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _empty_is_unset(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value not in (None, "") or key not in cls.model_fields}

    @property
    def has_approvers(self) -> bool:
        return bool(self.approvers or self.oidc)

    def all_upstreams(self) -> dict[str, VendorUpstream]:
        """Each vendor's upstream, by the vendor's name."""
        found = {"openai": VendorUpstream(self.upstream, self.upstream_api_key_file, "upstream_api_key_file")}
        listed = self.upstreams.anthropic
        if url := self.anthropic_upstream or (listed.url if listed else None):
            key_file = listed.api_key_file if listed else None
            found["anthropic"] = VendorUpstream(url, key_file, "upstreams.anthropic.api_key_file")
        return found


class _Variables(BaseSettings, Settings):
    """Names the variables that are read. Others are ignored, because Kubernetes sets its own with this prefix."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, enable_decoding=False)

    config: Path | None = None


def config_file(flag: Path | None) -> Path | None:
    named = flag or EnvSettingsSource(_Variables)().get("config")
    return Path(named) if named else None


def key_files(settings: Settings) -> list[Path]:
    files = [*(client.key_file for client in settings.clients), *(each.token_file for each in settings.approvers)]
    return [path for path in files if path]


def load_settings(config: Path | None, flags: Mapping[str, object], *, reread: bytes | None = None) -> Settings:
    """A reload gives the file as `reread`. Then only keys are checked together, so the last client can be revoked."""
    variables = EnvSettingsSource(_Variables)()
    variables.pop("config", None)
    flags = {name: value for name, value in flags.items() if value is not None}
    origins = {name: PREFIX + name.upper() for name in variables}
    origins |= {name: "--" + name.replace("_", "-") for name in flags}
    given = _given(_validate(variables | flags, origins))
    if path := config_file(config):
        file = read_yaml(path, Settings, reread)
        in_file = _given(file.value)
        if (source := file.value.audit.source) and in_file["log_source"] != (source == "redacted"):
            raise ConfigError(f"{file.where('log_source')}: log_source contradicts audit.source; remove one")
        for name, value in in_file.items():
            if name not in given:
                given[name] = _beside(file.path.parent, value)
                origins[name] = f"{file.where(name)}: {name}"
    if isinstance(given.get("state"), SecretStr):
        given.setdefault("instance", f"{socket.gethostname()}-{secrets.token_hex(4)}")  # Replicas may share a host.
    settings = _with_hashes(Settings().model_copy(update=given))
    if reread is None:
        _check_together(settings, origins)
    _check_keys(settings, origins)
    return settings


def secret_text(path: Path, what: str) -> str:
    """No error quotes the file's contents."""
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not UTF-8"
        raise ConfigError(f"{path}: cannot read {what} ({cause})") from None


def read_secret(path: Path, setting: str) -> str:
    words = secret_text(path, setting).split()
    if len(words) != 1:
        raise ConfigError(f"{path}: {setting} must hold the key and nothing else")
    return words[0]


def _with_hashes(settings: Settings) -> Settings:
    def hashed(holder: BaseModel, kind: str, path: Path | None) -> BaseModel:
        if path is None:
            return holder
        digest = hashlib.sha256(read_secret(path, f"{kind}_file").encode()).hexdigest()
        return holder.model_copy(update={f"{kind}_sha256": digest})

    clients = [hashed(client, "key", client.key_file) for client in settings.clients]
    approvers = [hashed(approver, "token", approver.token_file) for approver in settings.approvers]
    return settings.model_copy(update={"clients": clients, "approvers": approvers})


def _beside(folder: Path, value: object) -> object:
    """A relative path in gateway.yaml starts at that file."""
    if isinstance(value, list):
        return [_beside(folder, member) for member in value]
    if isinstance(value, dict):
        return {name: _beside(folder, member) for name, member in value.items()}
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _beside(folder, member) for name, member in value})
    return folder / value if isinstance(value, Path) else value


def _given(settings: Settings) -> dict[str, object]:
    implied = {"log_source": settings.audit.source == "redacted"} if settings.audit.source else {}
    return implied | {name: getattr(settings, name) for name in settings.model_fields_set}


def _validate(values: Mapping[str, object], origins: Mapping[str, str]) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        mistakes = explain(error, Settings, values)
        named = (m._replace(place=(origins[str(m.place[0])], *m.place[1:])) for m in mistakes)
        raise ConfigError("\n".join(map(str, named))) from None


def _check_together(settings: Settings, origins: Mapping[str, str]) -> None:
    if settings.mode == "enforce" and settings.policy is None:
        raise ConfigError(
            "There is no policy to enforce. Write one with `ptc-gateway init DIR` and pass --policy DIR, "
            "or only record with --mode observe."
        )
    for upstream in settings.all_upstreams().values():
        if upstream.key_file and not settings.listen.is_loopback and not settings.clients:
            origin = origins[upstream.key_setting.partition(".")[0]]
            raise ConfigError(
                f"{origin}: anyone who reaches {settings.listen} could spend this key; "
                "list `clients` in gateway.yaml, or listen on 127.0.0.1"
            )
    for pair in (("tls_cert_file", "tls_key_file"), ("admin_tls_cert_file", "admin_tls_key_file")):
        for one, other in (pair, pair[::-1]):
            if getattr(settings, one) and not getattr(settings, other):
                raise ConfigError(f"{origins[one]}: needs {other} as well")


def _check_keys(settings: Settings, origins: Mapping[str, str]) -> None:
    keys: dict[str, str] = {}
    for client in settings.clients:
        if first := keys.get(client.key_sha256):
            raise ConfigError(f"{origins['clients']}: {first} and {client.name} have the same key; give each its own")
        keys[client.key_sha256] = client.name
    tokens: set[str] = set()
    for approver in settings.approvers:
        if approver.token_sha256 in keys or approver.token_sha256 in tokens:
            raise ConfigError(
                f"{origins['approvers']}: {approver.name} has the same token as "
                f"{keys.get(approver.token_sha256, 'another approver')}; give each approver a token of their own"
            )
        tokens.add(approver.token_sha256)
