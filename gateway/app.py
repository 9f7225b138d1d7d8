"""Builds the gateway from its settings and runs it. This is the only place that knows all the parts."""

import asyncio
import gc
import resource
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import structlog
import uvloop
from starlette.types import ASGIApp

from gateway.admin.access.gate import Gate
from gateway.admin.app import admin_app
from gateway.admin.health import Readiness
from gateway.admin.metrics import Metrics
from gateway.audit.diagnostics import configure_diagnostics
from gateway.audit.keys import load_keys
from gateway.audit.sinks import open_sink
from gateway.delivery.outbox import Outbox
from gateway.exchange.capacity import Capacity
from gateway.exchange.threads import FairThreads
from gateway.facts.addresses import Address
from gateway.guard.conversation.owners import Owners
from gateway.guard.guard import Guard
from gateway.model.errors import ConfigError, Unavailable
from gateway.policy.engines import native
from gateway.policy.live import LivePolicy
from gateway.policy.loading import OpaServer
from gateway.policy.policy import Policy
from gateway.proxy.clients import Clients
from gateway.proxy.destinations import Destination, destinations_of
from gateway.proxy.drain import Drain
from gateway.proxy.listener import Listener
from gateway.proxy.roster import Roster
from gateway.proxy.server import BACKLOG, Server
from gateway.proxy.tls import Certificate
from gateway.settings import Settings, read_secret
from gateway.state.expiry import expire, expire_tallies
from gateway.state.store import Store

_SWEEP_EVERY = 3600.0
_SWITCH_EVERY = 0.00025
"""Seconds. The event loop waits this long for a busy thread after each system call, and a request makes dozens."""
_COLLECT_EVERY = 3000
"""New objects. At Python's 700, opening 1,000 streams sets off full collections, each of which stops them all."""
_THREADS = 16
"""Requests take at most eight. The rest are for the console, and for files and sinks, which mostly wait."""
_ADMIN_REQUESTS = 512
"""Its own, so that probes and approvers get through to a gateway that is full."""

log = structlog.get_logger()


class Running(NamedTuple):
    url: str
    destinations: Sequence[Destination]
    stop: Callable[[], None]
    until_stopped: Callable[[], Awaitable[None]]
    """This waits for `stop` or a signal, and then drains."""


def serve(settings: Settings, roster: Roster | None = None) -> None:
    configure_diagnostics()
    _raise_descriptor_limit(settings.max_connections)
    sys.setswitchinterval(_SWITCH_EVERY)
    gc.set_threshold(_COLLECT_EVERY)
    gc.freeze()  # The modules stay, so the collector need never look through them.
    uvloop.run(_serve(settings, roster))


async def _serve(settings: Settings, roster: Roster | None) -> None:
    async with running(settings, roster) as gateway:
        native.compiling.cache_clear()  # The engine has its own copy, and a reload can compile again.
        gc.collect()  # Garbage that was frozen would stay for good, and some of it refers to the first policy.
        gc.freeze()
        gc.enable()
        await gateway.until_stopped()


@asynccontextmanager
async def running(settings: Settings, roster: Roster | None = None) -> AsyncIterator[Running]:
    """Without a `roster`, clients and approvers stay as they are."""
    enforcing = settings.mode == "enforce"
    asyncio.get_running_loop().set_default_executor(FairThreads(_THREADS))
    async with AsyncExitStack() as stack:
        policy = LivePolicy(
            settings.policy, _opa_server(settings), lambda new: vet(roster.current if roster else settings, new)
        )
        destinations = destinations_of(settings)
        upstream_keys = [each.custody.key for each in destinations if each.custody]
        sinks = [open_sink(sink) for sink in settings.audit.all_sinks(settings.audit_file)]
        proxy_tls = _certificate("tls", settings.tls_cert_file, settings.tls_key_file)
        admin_tls = _certificate("admin_tls", settings.admin_tls_cert_file, settings.admin_tls_key_file)
        for rotating in (*upstream_keys, proxy_tls, admin_tls):
            if rotating:
                stack.callback(asyncio.create_task(rotating.watch()).cancel)
        proxy_socket = stack.enter_context(_bind(settings.listen, "listen"))
        admin_socket = stack.enter_context(_bind(settings.admin_listen, "admin_listen"))
        proxy_url, admin_url = _url(proxy_socket, proxy_tls), _url(admin_socket, admin_tls)

        keys = load_keys(settings.secret.get_secret_value() if settings.secret else None, settings.state)
        store = Store(settings.state, keys, settings.instance, lease=settings.replica_lease)
        stack.callback(store.close)
        metrics = Metrics()
        store.listeners.append(metrics.count_events)
        outbox = Outbox(
            store, sinks, settings.audit.spool, enforcing=enforcing, revision=lambda: policy.current.revision
        )
        await outbox.start()
        stack.push_async_callback(outbox.close)
        metrics.watch_store(store, outbox)

        if settings.webhooks:
            from gateway.notify import Notifier  # Few gateways have webhooks, and the rest should not load this.

            notifier = Notifier(settings.webhooks, settings.admin_url or admin_url)
            store.listeners.append(notifier.on_events)
            stack.push_async_callback(notifier.close)

        guard = Guard(
            policy,
            store,
            keys,
            enforcing=enforcing,
            log_source=settings.log_source,
            log_arguments=settings.audit.arguments,
            console=settings.has_approvers,
        )
        await guard.start()
        stack.callback(asyncio.create_task(_sweep(guard, store)).cancel)
        metrics.watch_policy(policy)
        stack.callback(asyncio.create_task(policy.watch(guard.announce_policy, guard.announce_rejection)).cancel)
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, _ask_to_reload, policy, roster)
        for destination in destinations:
            stack.push_async_callback(destination.close)

        drain = Drain(settings.drain_delay, settings.drain_timeout)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, drain.on_signal)
        capacity = Capacity(settings.max_connections, settings.max_buffered_bytes)
        owners = Owners(store) if upstream_keys else None
        clients, gate = Clients(settings.clients), Gate(settings, keys, store)
        proxy: ASGIApp = Listener(
            guard,
            destinations,
            clients,
            metrics.count_request,
            capacity=capacity,
            owners=owners,
            closing=drain.closing,
        )
        if settings.traces_url:
            from gateway.telemetry.spans import Traced  # An extra.

            proxy = traced = Traced(proxy, settings.traces_url, settings.instance)
            store.listeners.append(traced.on_events)
            store.peers.on_news.append(traced.on_news)
            stack.push_async_callback(traced.close)
        readiness = Readiness(store, policy, outbox.senders, drain.begun.is_set, enforcing=enforcing)
        admin = admin_app(gate, store, guard, metrics, readiness)

        def admit(new: Settings) -> None:
            clients.update(new.clients)
            gate.update(new)
            if new.has_approvers and not guard.has_console:
                policy.ask_to_reload()  # One that can hold may have been refused a moment ago.
            guard.has_console = new.has_approvers

        if roster:
            stack.callback(asyncio.create_task(roster.watch(admit, guard.announce)).cancel)
        proxy_server = Server(proxy, settings.max_connections, settings.client_timeout)
        admin_server = Server(admin, _ADMIN_REQUESTS, settings.client_timeout)
        await proxy_server.start(proxy_socket, proxy_tls)
        await admin_server.start(admin_socket, admin_tls)
        log.info(
            "listening",
            base_url=f"{proxy_url}/v1",
            admin=admin_url,
            upstream=settings.upstream,
            mode=settings.mode,
            policy_revision=policy.current.revision,
        )
        until_stopped = partial(drain.run, proxy_server, admin_server, guard.approvals.stop)
        yield Running(proxy_url, destinations, drain.on_signal, until_stopped)


def _ask_to_reload(policy: LivePolicy, roster: Roster | None) -> None:
    policy.ask_to_reload()
    if roster:
        roster.ask_to_reload()


async def _sweep(guard: Guard, store: Store) -> None:
    while await store.peers.is_oldest.wait():
        with suppress(Unavailable):
            await guard.end_idle_programs()
            await expire(store)
            await expire_tallies(store, {meter.id: meter.window for meter in guard.approvals.policy.limits.meters})
        await asyncio.sleep(_SWEEP_EVERY)


def vet(settings: Settings, policy: Policy) -> None:
    if settings.mode == "enforce" and policy.can_hold and not settings.has_approvers:
        raise ConfigError(
            f"{settings.policy}: this policy can hold a call, and nobody could approve it; "
            "add `approvers` or `oidc` to gateway.yaml"
        )


def _opa_server(settings: Settings) -> OpaServer | None:
    if settings.opa_url is None:
        return None
    path = settings.opa_token_file
    return OpaServer(settings.opa_url, read_secret(path, "opa_token_file") if path else None)


def _bind(address: Address, setting: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server((address.host, address.port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise ConfigError(f"cannot listen on {address} ({error.strerror}); change {setting}") from None


def _certificate(prefix: str, cert_file: Path | None, key_file: Path | None) -> Certificate | None:
    return Certificate(prefix, cert_file, key_file) if cert_file and key_file else None


def _url(listening: socket.socket, certificate: Certificate | None) -> str:
    return f"{'https' if certificate else 'http'}://{Address(*listening.getsockname()[:2])}"


def _raise_descriptor_limit(max_connections: int) -> None:
    """A request has a connection on each side, and as many again may be idle."""
    needed, (soft, hard) = 3 * max_connections + 1024, resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = max(soft, needed) if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        soft = wanted
    if 0 <= soft < needed:
        log.warning("descriptors may run out before max_connections; raise `ulimit -n`", limit=soft, needed=needed)
