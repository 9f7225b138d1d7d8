"""Reads a webhook's URL and signing secret. No error quotes either."""

import base64
from contextlib import suppress

import httpx
from standardwebhooks import Webhook as Signer

from gateway.model.errors import ConfigError
from gateway.settings import Webhook, secret_text

_SHORTEST_SECRET = 24
"""Standard Webhooks asks for a secret of at least this many bytes."""


def read_url(webhook: Webhook) -> httpx.URL:
    written = webhook.url.get_secret_value() if webhook.url else ""
    if webhook.url_file:
        written = secret_text(webhook.url_file, "a webhook's url_file")
    with suppress(ValueError, httpx.InvalidURL):
        # A file is held to the rule for the setting.
        Webhook.model_validate({"url": written, "format": "slack"})
        return httpx.URL(written)
    place = f"{webhook.url_file}: url_file" if webhook.url_file else "webhooks: url"
    raise ConfigError(f"{place} must hold one http(s) URL with no user or password")


def read_signer(webhook: Webhook) -> Signer | None:
    if webhook.secret_file is None:
        return None
    encoded = secret_text(webhook.secret_file, "a webhook's secret_file").removeprefix("whsec_")
    with suppress(ValueError):
        # The library skips what is not base64, and would sign with whatever is left.
        secret = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        if len(secret) >= _SHORTEST_SECRET:
            return Signer(secret)
    raise ConfigError(
        f"{webhook.secret_file}: secret_file must hold whsec_ and at least {_SHORTEST_SECRET} bytes in base64; "
        'make one with: echo "whsec_$(openssl rand -base64 32)"'
    )
