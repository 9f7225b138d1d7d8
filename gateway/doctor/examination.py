"""Decides which APIs to try and what that may cost, and tries them through a gateway of the doctor's own."""

import asyncio
import os
import secrets
import signal
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import httpx
from structlog.testing import capture_logs

from gateway import app
from gateway.doctor import POLICY, assumptions
from gateway.doctor.apis import APIS, Api
from gateway.doctor.findings import Finding
from gateway.doctor.local import LocalChecks
from gateway.doctor.recording import Recorder, UpstreamRecorder
from gateway.doctor.sanitising import Sanitiser
from gateway.doctor.trials import Application, Trial
from gateway.facts.addresses import Address
from gateway.facts.prices import Prices
from gateway.model.errors import ConfigError
from gateway.model.usage import Usage
from gateway.proxy.routes import TABLES
from gateway.settings import Client, Settings, read_secret

LIKELY = Usage(input_tokens=15_000, output_tokens=2_500, summed=True)
"""A guess at all of one vendor's trials, which take about 13 requests. A program's tools are most of the input."""
_ANY_PORT = Address("127.0.0.1", 0)


@dataclass
class Target:
    """One vendor's API, as the user has set it up."""

    api: Api
    model: str
    url: str
    key_origin: str
    key: str = field(repr=False)
    client_key: str = field(repr=False)
    """The doctor gives its gateway this. Under key custody it is made up, and the gateway adds the real one."""
    trials: list[Trial] = field(default_factory=list)

    @property
    def used(self) -> Usage:
        counts = [reply.tokens for trial in self.trials for reply in trial.made if reply.tokens]
        read, written = (sum(count[side] for count in counts) for side in (0, 1))
        return Usage(input_tokens=read, output_tokens=written, summed=True)

    def cost(self, prices: Prices, usage: Usage) -> Decimal | None:
        vendor = next(dialect.vendor for dialect in TABLES if dialect.vendor.name == self.api.vendor)
        return prices.at(vendor).cost([self.model], None, usage)


def targets_of(settings: Settings, vendors: Collection[str], models: Mapping[str, str | None]) -> list[Target | str]:
    """Each of these vendors' targets, or else the reason that it cannot be tried."""
    return [_target(APIS[vendor], settings, models[vendor]) for vendor in vendors]


def _target(api: Api, settings: Settings, model: str | None) -> Target | str:
    if (upstream := settings.all_upstreams().get(api.vendor)) is None:
        return f"{api.vendor} has no upstream. Pass --{api.vendor}-upstream, or set upstreams.{api.vendor}."
    model = model or api.default_model
    if path := upstream.key_file:
        return Target(api, model, upstream.url, str(path), read_secret(path, upstream.key_setting), secrets.token_hex())
    for variable in api.key_variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()) or " " in key:
                raise ConfigError(f"{variable} must hold the key and nothing else")
            return Target(api, model, upstream.url, variable, key, key)
    return f"{api.vendor} has no key. Set {api.key_variables[0]}, or {upstream.key_setting}."


class Examination:
    def __init__(self, settings: Settings, local: LocalChecks, targets: list[Target]) -> None:
        self.findings: list[Finding] = []
        self._settings = settings
        self._local = local
        self._targets = targets
        self._logged: list[Any] = []
        hosts = [urlsplit(target.url).hostname or "" for target in targets]
        self._sanitiser = Sanitiser([*hosts, *(key for target in targets for key in (target.key, target.client_key))])

    async def run(self, tell: Callable[[Finding], None]) -> None:
        async for finding in self._local.run():
            self.findings.append(finding)
            tell(finding)
        if not self._targets:
            return
        with capture_logs() as self._logged:
            async with self._gateway() as gateway:
                for target in self._targets:
                    await self._try(gateway, target, tell)

    def saved(self) -> dict[str, Any]:
        """This is the bug report. Of the settings it has only which checks passed, since their details name paths."""
        clean = self._sanitiser
        findings = [each._replace(detail="") if each.about == "settings" else each for each in self.findings]
        return {
            "version": version("ptc-gateway"),
            "findings": [finding._asdict() for finding in findings],
            "trials": {target.api.vendor: [*map(clean.trial, target.trials)] for target in self._targets},
            "diagnostics": [clean.text(str(line["event"])) for line in self._logged if line["log_level"] != "info"],
        }

    async def _try(self, gateway: app.Running, target: Target, tell: Callable[[Finding], None]) -> None:
        upstream = next(to.upstream for to in gateway.destinations if to.dialect.vendor.name == target.api.vendor)
        upstream.transport = recorder = UpstreamRecorder(upstream.transport)
        own = Recorder(httpx.AsyncHTTPTransport(trust_env=False))
        headers = target.api.headers(target.client_key)
        client = httpx.AsyncClient(base_url=gateway.url, headers=headers, transport=own, timeout=None, trust_env=False)
        async with client:
            application = Application(target.api, target.model, client, own, recorder)
            async for finding in assumptions.examine(application, target.trials):
                self.findings.append(finding._replace(detail=self._sanitiser.text(finding.detail)))
                tell(self.findings[-1])

    @asynccontextmanager
    async def _gateway(self) -> AsyncIterator[app.Running]:
        """It has the user's way to upstream and nothing else of theirs, so their store and log see nothing."""
        theirs = {name: value for name, value in self._settings if "upstream" in name}
        # Under key custody, any other user of this machine could otherwise spend the key while it runs.
        hashes = {sha256(target.client_key.encode()).hexdigest() for target in self._targets}
        with TemporaryDirectory(prefix="ptc-gateway-doctor-") as folder:
            own = {
                "policy": POLICY,
                "clients": [Client(name="doctor", key_sha256=each) for each in hashes],
                "listen": _ANY_PORT,
                "admin_listen": _ANY_PORT,
                "state": Path(folder, "state.db"),
                "audit_file": Path(folder, "audit.jsonl"),
                "drain_timeout": 0.0,
            }
            async with app.running(Settings().model_copy(update=theirs | own)) as gateway:
                task = asyncio.current_task()
                assert task
                # The gateway would take a signal as a request to drain, and the trials would go on spending.
                for number in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
                try:
                    yield gateway
                finally:
                    gateway.stop()
                    await gateway.until_stopped()
