"""Starts the simulator and a gateway on free loopback ports, and leaves nothing behind."""

import hashlib
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from gateway.demo import POLICY
from gateway.model.errors import ConfigError
from gateway.simulator import Script, Simulator, serving

_START_SECONDS = 60


@dataclass(frozen=True)
class DemoGateway:
    base_url: str
    admin_url: str
    audit_file: Path
    approver_token: str


@contextmanager
def running(script: Script) -> Iterator[DemoGateway]:
    with (
        _own_environment(),
        TemporaryDirectory(prefix="ptc-gateway-demo-") as folder,
        serving(Simulator(script)) as upstream,
        _gateway(Path(folder), upstream) as gateway,
    ):
        yield gateway


@contextmanager
def _own_environment() -> Iterator[None]:
    """The user's keys, settings and proxies are for real traffic: neither the SDK nor the gateway may pick them up."""
    theirs = {
        name: os.environ.pop(name)
        for name in list(os.environ)
        if name.upper().startswith(("PTC_GATEWAY_", "OPENAI_")) or name.upper().endswith("_PROXY")
    }
    # Without this, macOS and Windows fall back on the system's proxy.
    os.environ["NO_PROXY"] = "*"
    try:
        yield
    finally:
        del os.environ["NO_PROXY"]
        os.environ.update(theirs)


@contextmanager
def _gateway(folder: Path, upstream: str) -> Iterator[DemoGateway]:
    listen, admin = _free_addresses()
    gateway = DemoGateway(f"http://{listen}/v1", f"http://{admin}", folder / "audit.jsonl", secrets.token_hex(12))
    command = [sys.executable, "-m", "gateway", "serve", "--policy", str(POLICY), "--upstream", upstream]
    command += ["--listen", listen, "--admin-listen", admin]
    command += ["--state", str(folder / "state.db"), "--audit-file", str(gateway.audit_file)]
    approvers = [{"name": "demo", "token_sha256": hashlib.sha256(gateway.approver_token.encode()).hexdigest()}]
    environment = {**os.environ, "PTC_GATEWAY_LOG_SOURCE": "true", "PTC_GATEWAY_APPROVERS": json.dumps(approvers)}
    log = folder / "gateway.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        if not _became_ready(process, gateway.admin_url):
            raise ConfigError(f"The demo's gateway did not start:\n{log.read_text(errors='replace').strip()}")
        yield gateway
    finally:
        # Its state is about to be deleted, and a graceful stop would wait on an open hold.
        process.kill()
        process.wait()


def _free_addresses() -> tuple[str, str]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return f"127.0.0.1:{one.getsockname()[1]}", f"127.0.0.1:{other.getsockname()[1]}"


def _became_ready(process: subprocess.Popen[bytes], admin_url: str) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(base_url=admin_url) as admin:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if admin.get("/readyz").is_success:
                    return True
            time.sleep(0.05)
    return False
