"""`ptc-gateway health`. A probe runs it every few seconds, so it loads none of the gateway."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer
from typer import Option

from gateway.facts.addresses import Address, base_url, host_and_port
from gateway.model.errors import ConfigError

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def health(
    live: Annotated[bool, Option("--live", help="Ask /healthz, and not /readyz.")] = False,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="The admin listener.", show_default="from admin_listen")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", envvar="PTC_GATEWAY_CONFIG", help="The gateway's settings.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", min=0.01, help="How long to wait for the answer.")] = 3,
) -> None:
    """Exit 0 if the gateway is ready, and 1 if it is not."""
    from http.client import HTTPException

    try:
        target = base_url(url or _own_url(config)) + ("/healthz" if live else "/readyz")
        status, body = _get(target, timeout)
        if status == 200:
            typer.echo("ok")
            return
        problem = f"{target} answered {status}: {body!r}"
    except (ConfigError, ValueError) as error:
        # Docker reserves exit status 2, so a bad setting is a failure like any other.
        problem = f"cannot find the admin listener: {error}"
    except (OSError, HTTPException) as error:
        problem = f"no answer from {target} ({type(error).__name__})"
    typer.echo(f"ptc-gateway: {problem}", err=True)
    raise typer.Exit(1)


def _own_url(config: Path | None) -> str:
    written = _read(config) if config else {}

    def setting(name: str) -> object:
        return os.environ.get(f"PTC_GATEWAY_{name.upper()}") or written.get(name)

    listening = host_and_port(setting("admin_listen") or "127.0.0.1:8081")
    scheme = "https" if setting("admin_tls_cert_file") else "http"
    return f"{scheme}://{Address(_LOOPBACK_FOR.get(listening.host, listening.host), listening.port)}"


def _read(config: Path) -> dict[str, object]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        written = YAML(typ="safe").load(config.read_bytes())
    except (OSError, YAMLError) as error:
        raise ConfigError(f"{config}: cannot read it ({type(error).__name__})") from None
    return written if isinstance(written, dict) else {}


def _get(url: str, timeout: float) -> tuple[int, str]:
    """The certificate goes unchecked, since it names the service and not loopback, and nothing secret is sent."""
    import ssl
    from contextlib import closing
    from http.client import HTTPConnection, HTTPSConnection

    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=timeout)
    if parts.scheme == "https":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = HTTPSConnection(parts.netloc, timeout=timeout, context=context)
    with closing(connection):
        connection.request("GET", parts.path)
        answer = connection.getresponse()
        return answer.status, answer.read(200).decode(errors="replace")
