"""What open holds cost. Two gateways have the same settings and traffic, and only one of them has holds open.

Half of the held requests are JSON and half are streams. Added memory is the resident set after an idle spell, less that
before the first hold. An approver turns on the console's timelines, so the CPU is not that of `one-call`.
"""

import json
import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from hashlib import sha256
from http.client import HTTPConnection
from pathlib import Path

import httpx

from benchmarks.client import ask, connect
from benchmarks.contenders import Contender, Invalid, gateway, write_policy
from benchmarks.measure import Figures, Lane, take_turns
from benchmarks.results import Outcome, Row, Run, at_most, under
from benchmarks.running import RunningServer, allow_files, canned_upstream, start
from benchmarks.workloads import HELD, ONE_CALL

_HOLDS = 500
_IDLE_SECONDS = 20
"""Two heartbeats of every held stream."""
_WAVE = 50
_PATIENCE = 60
_SETTLE = 0.5
"""Seconds for the last audit events to be written, which is not idle work."""


@dataclass(frozen=True)
class HoldCost:
    added_mb: float
    idle_percent: dict[Contender, float]
    """Of one core."""
    traffic: dict[Contender, Figures]
    """The gateway with no holds comes first."""


def open_holds(run: Run) -> Outcome:
    cost = measure_holds(run.scratch, _HOLDS, _IDLE_SECONDS, run.rounds, run.requests)
    free, holding = cost.traffic
    idle = cost.idle_percent
    rows: dict[str, Row] = {
        each.name: {"CPU ms": figures.cpu_ms, "Idle % of a core": idle[each], "Resident MB": figures.resident_mb}
        for each, figures in cost.traffic.items()
    }
    ratio = cost.traffic[holding].cpu_ms / cost.traffic[free].cpu_ms
    targets = [
        under(f"MB that {holding.name} add", cost.added_mb, 50),
        under(f"Idle CPU that {holding.name} add, in % of a core", idle[holding] - idle[free], 1),
        at_most(f"CPU for another request beside {holding.name}, over that with none", ratio, 1.1),
    ]
    return Outcome(f"Other requests, beside {holding.name}", rows, targets)


def measure_holds(scratch: Path, holds: int, idle_seconds: float, rounds: int, requests: int) -> HoldCost:
    allow_files(2 * holds + 256)
    token = secrets.token_hex()
    approval = {"approval": {"unless": {"limit": {"max": 100}}}}
    room = {"timeout": "1h", "max_open": holds}
    policy = write_policy(scratch, {"tools": {"get_sales": approval}, "approvals": room})
    settings = (policy, "--config", str(_write_config(scratch, token)))
    free, holding = gateway("no holds", *settings), gateway(f"{holds} open holds", *settings, held=holds)
    with ExitStack() as stack:
        upstream = stack.enter_context(canned_upstream(ONE_CALL, scratch))
        servers = {each: stack.enter_context(start(each, scratch, upstream)) for each in (free, holding)}
        lanes = [Lane(each, server, ONE_CALL) for each, server in servers.items()]
        for lane in lanes:
            lane.take_turn(requests)
        server = servers[holding]
        address, headers = f"http://127.0.0.1:{server.admin_port}", {"authorization": f"Bearer {token}"}
        admin = stack.enter_context(httpx.Client(base_url=address, headers=headers, trust_env=False, timeout=_PATIENCE))

        before = server.resident_mb()
        waiting = _open_holds(server, admin, holds, stack)
        idle = _idle_percent(servers, idle_seconds)
        added_mb = server.resident_mb() - before
        traffic = dict(zip(servers, take_turns(lanes, rounds, requests), strict=True))
        _release(admin, waiting)
        return HoldCost(added_mb, idle, traffic)


def _write_config(scratch: Path, token: str) -> Path:
    path = scratch / "gateway.yaml"
    path.write_text(json.dumps({"approvers": [{"name": "bench", "token_sha256": sha256(token.encode()).hexdigest()}]}))
    return path


def _open_holds(server: RunningServer, admin: httpx.Client, holds: int, stack: ExitStack) -> list[HTTPConnection]:
    waiting = []
    for number in range(1, holds + 1):
        connection = stack.enter_context(connect(server))
        ask(connection, HELD[number % len(HELD)])
        waiting.append(connection)
        if number % _WAVE == 0 or number == holds:
            _wait_until_held(admin, number)
    return waiting


def _wait_until_held(admin: httpx.Client, count: int) -> None:
    """Asks the metrics, because listing the holds would add to the memory that is being measured."""
    deadline = time.monotonic() + _PATIENCE
    while f"\nptc_gateway_holds_opened_total {count}.0\n" not in admin.get("/metrics").text:
        if time.monotonic() > deadline:
            raise Invalid(f"{count} requests did not open {count} holds")
        time.sleep(0.05)


def _idle_percent(servers: Mapping[Contender, RunningServer], seconds: float) -> dict[Contender, float]:
    time.sleep(_SETTLE)
    before = {each: server.cpu_seconds() for each, server in servers.items()}
    time.sleep(seconds)
    return {each: (server.cpu_seconds() - before[each]) * 100 / seconds for each, server in servers.items()}


def _release(admin: httpx.Client, waiting: list[HTTPConnection]) -> None:
    """Proves that every hold was open, with its request alive, all through the run."""
    pending = admin.get("/api/holds").raise_for_status().json()["data"]
    if len(pending) != len(waiting):
        raise Invalid(f"only {len(pending)} of {len(waiting)} holds stayed open")
    for hold in pending:
        admin.post(f"/api/holds/{hold['id']}/approve").raise_for_status()
    released = sum(b'"type":"function_call"' in connection.getresponse().read() for connection in waiting)
    if released != len(waiting):
        raise Invalid(f"only {released} of {len(waiting)} approved calls reached their client")
