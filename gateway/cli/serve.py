"""`ptc-gateway serve`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Option


def serve(
    policy: Annotated[
        Path | None, Option(metavar="DIR", help="The policy's folder or bundle. Enforce mode needs one.")
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Settings, as gateway.yaml.")] = None,
    mode: Annotated[
        str | None,
        Option(
            metavar="enforce|observe",
            help="With observe, it checks client keys, but denies and holds nothing.",
            show_default="enforce",
        ),
    ] = None,
    upstream: Annotated[
        str | None,
        Option(metavar="URL", help="The base URL of OpenAI's API.", show_default="https://api.openai.com/v1"),
    ] = None,
    anthropic_upstream: Annotated[
        str | None,
        Option(
            metavar="URL", help="The root of Anthropic's API, which is refused without one. It wins over upstreams."
        ),
    ] = None,
    listen: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT",
            help="Where applications connect. :8080 is every IPv4 interface, and port 0 is any free one.",
            show_default="127.0.0.1:8080",
        ),
    ] = None,
    admin_listen: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT", help="Where probes, Prometheus and approvers connect.", show_default="127.0.0.1:8081"
        ),
    ] = None,
    state: Annotated[
        str | None,
        Option(
            metavar="FILE|URL", help="The store: a SQLite file, or a postgresql:// URL.", show_default="ptc-gateway.db"
        ),
    ] = None,
    audit_file: Annotated[
        Path | None, Option(metavar="FILE", help="Where the audit log goes.", show_default="stdout")
    ] = None,
    log_source: Annotated[
        bool | None,
        Option(
            "--log-source/--no-log-source",
            help="Log each program's source, redacted, and keep it for the console after it ends.",
        ),
    ] = None,
    instance: Annotated[
        str | None, Option(metavar="NAME", help="Names this gateway's audit chain.", show_default="the host name")
    ] = None,
    upstream_api_key_file: Annotated[
        Path | None, Option(metavar="FILE", help="Send upstream this key, not the application's.")
    ] = None,
    upstream_timeout: Annotated[
        float | None,
        Option(
            metavar="SECONDS", help="Seconds that upstream may be silent. Connecting has up to 10.", show_default="900"
        ),
    ] = None,
    upstream_ca_file: Annotated[
        Path | None, Option(metavar="FILE", help="Trust only these CAs for upstream and its proxy.")
    ] = None,
    tls_cert_file: Annotated[Path | None, Option(metavar="FILE", help="The certificate for applications.")] = None,
    tls_key_file: Annotated[Path | None, Option(metavar="FILE", help="The key of tls_cert_file.")] = None,
    admin_tls_cert_file: Annotated[
        Path | None, Option(metavar="FILE", help="The admin listener's certificate.")
    ] = None,
    admin_tls_key_file: Annotated[Path | None, Option(metavar="FILE", help="The key of admin_tls_cert_file.")] = None,
    drain_delay: Annotated[
        float | None, Option(metavar="SECONDS", help="Seconds to take new requests after SIGTERM.", show_default="0")
    ] = None,
    drain_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Further seconds for requests to finish.", show_default="20")
    ] = None,
    client_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Seconds that a client may stall.", show_default="30")
    ] = None,
    max_connections: Annotated[
        int | None, Option(metavar="N", help="The most requests, streams and sockets in flight.", show_default="4096")
    ] = None,
    max_buffered_bytes: Annotated[
        str | None,
        Option(metavar="SIZE", help="The memory for all requests in flight, at least 1MiB.", show_default="512MiB"),
    ] = None,
    opa_url: Annotated[str | None, Option(metavar="URL", help="Run the policy on this OPA server.")] = None,
    opa_token_file: Annotated[Path | None, Option(metavar="FILE", help="Holds the OPA server's bearer token.")] = None,
) -> None:
    """Run the gateway. Each flag is also a PTC_GATEWAY_* variable and a key in gateway.yaml."""
    flags = {name: value for name, value in locals().items() if name != "config"}
    gc.disable()  # Until it listens. What is loaded by then stays, so to look for garbage in it only takes time.

    from gateway.policy.engines import native
    from gateway.policy.pack import shipped
    from gateway.settings import load_settings

    settings = load_settings(config, flags)
    if not settings.opa_url:
        native.compiling(shipped.MODULE)  # It takes as long as the imports below.

    from gateway import app
    from gateway.proxy.roster import Roster

    app.serve(settings, Roster(settings, config, flags))
