"""Where the requests of each dialect go. A key is kept beside its upstream, so that it can reach no other."""

import ssl
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from yarl import URL

from gateway.exchange.ports import Headers
from gateway.exchange.route_context import Row
from gateway.model.errors import BadRequest, ConfigError, Refused
from gateway.model.vendors import Vendor
from gateway.outbound.proxies import proxy_for
from gateway.proxy.custody import Custody
from gateway.proxy.egress import Egress, trusted_upstream
from gateway.proxy.routes import TABLES, Routes
from gateway.proxy.upstream import UpstreamClient
from gateway.settings import Settings
from gateway.wire.dialect import Dialect


class Destination(NamedTuple):
    dialect: Dialect
    routes: Routes
    client: UpstreamClient | None
    """Without one, the dialect's requests are refused. They never go to another vendor."""
    custody: Custody | None = None
    strangers: tuple[Vendor, ...] = ()
    """The keys of these vendors must not go to this upstream."""

    @property
    def upstream(self) -> UpstreamClient:
        assert self.client
        return self.client

    def require_upstream(self, keys: Collection[bytes]) -> None:
        """Refuses a request that has no upstream, or that would take another vendor's key there."""
        if self.client is None:
            raise Refused("ROUTE_NOT_ALLOWED", f"This gateway has no upstream for {self.dialect.vendor.name}.")
        for vendor in () if self.custody else self.strangers:
            if any(key.startswith(vendor.key_starts) for key in keys):
                message = f"The API key is {vendor.name}'s, and this request is for {self.dialect.vendor.name}."
                raise BadRequest("invalid_api_key", message, 401)

    def for_upstream(self, headers: Headers) -> Headers:
        return self.custody.for_upstream(headers) if self.custody else headers

    async def close(self) -> None:
        if self.client:
            await self.client.close()


def destinations_of(settings: Settings) -> list[Destination]:
    tls = trusted_upstream(settings.upstream_ca_file)
    return [_destination(dialect, table, settings, tls) for dialect, table in TABLES.items()]


def _destination(dialect: Dialect, table: Sequence[Row], settings: Settings, tls: ssl.SSLContext) -> Destination:
    try:
        routes = Routes(dialect, table, settings.pass_routes)
    except BadRequest as error:
        raise ConfigError(f"pass_routes: {error.message}") from None
    if (upstream := settings.all_upstreams().get(dialect.vendor.name)) is None:
        return Destination(dialect, routes, None)
    custody = Custody(dialect.credentials, upstream.key_file, upstream.key_setting) if upstream.key_file else None
    egress = Egress(tls, proxy_for(upstream.url))
    client = UpstreamClient(partial(dialect.url, str(URL(upstream.url))), settings.upstream_timeout, egress)
    return Destination(dialect, routes, client, custody, _strangers(dialect.vendor, settings))


def _strangers(own: Vendor, settings: Settings) -> tuple[Vendor, ...]:
    """An upstream may be a router, or imitate this vendor's API. Another's keys pass if it may be that one's too."""
    places = {name: urlsplit(upstream.url) for name, upstream in settings.all_upstreams().items()}
    here = places[own.name]
    others = (dialect.vendor for dialect in TABLES if dialect.vendor.name != own.name)
    return tuple(
        other
        for other in others
        if here.hostname == own.host
        or (here.hostname != other.host and places.get(other.name, here).netloc != here.netloc)
    )
