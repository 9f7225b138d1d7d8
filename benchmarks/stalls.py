"""What one very large input costs, how that grows from a tenth of its size, and how long it delays other requests.

Each size of each input has a new gateway with default settings, which a thousandth of the input warms up. The input is
then sent alone, three times in the default run, for the median of its CPU, until its decisions are in the audit file.
The first time gives the peak of memory and the growth of the store. Last it is sent beside the `probe`, whose own CPU
would otherwise hide the growth. Ids and contents are new each time, so no cache helps.
"""

import json
import math
import time
import uuid
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.client import HEADERS, post
from benchmarks.contenders import Invalid, gateway
from benchmarks.large_inputs import INPUTS, Input, Step
from benchmarks.probe import probing
from benchmarks.results import Outcome, Row, Run, Target, at_most, under
from benchmarks.running import RunningServer, canned_upstream, start
from benchmarks.workloads import FRESH, ONE_CALL, SCRIPTED

GATEWAY = gateway("ptc-gateway", Path(__file__).with_name("stalls_policy"))
_LEAST_MB = 1
"""Python takes memory from the system a MiB at a time, so a smaller addition cannot be told from this."""


@dataclass
class Cost:
    cpu_ms: dict[str, float] = field(default_factory=dict)
    """By the role of the step."""
    added_mb: float = 0
    store_mb: float = 0
    files_mb: float = 0
    """The store's file and its write-ahead log, which free pages and audit events in transit also fill."""
    wait_ms: float = 0

    @property
    def total_ms(self) -> float:
        return sum(self.cpu_ms.values())


def stalls(run: Run) -> Outcome:
    rows: dict[str, Row] = {}
    targets: list[Target] = []
    with canned_upstream(ONE_CALL, run.scratch) as upstream:
        for name in run.inputs or INPUTS:
            each = INPUTS[name]
            sizes = (max(1, each.size * run.percent // share) for share in (1000, 100))
            tenth, full = (_measure(each, size, run, upstream) for size in sizes)
            cpu = full.total_ms / tenth.total_ms
            memory = full.added_mb / max(tenth.added_mb, _LEAST_MB)
            wait = max(tenth.wait_ms, full.wait_ms)
            rows[each.title] = {
                "CPU ms": full.total_ms,
                "CPU growth": cpu,
                "Added MB": full.added_mb,
                "Memory growth": memory,
                "Longest wait ms": wait,
                "Store MB": full.store_mb,
                "Files MB": full.files_mb,
            }
            if replay := full.cpu_ms.get("replay"):
                rows[f"{name}: the replay"] = {"CPU ms": replay, "CPU growth": replay / tenth.cpu_ms["replay"]}
            targets += (
                at_most(f"{name}: growth of CPU with ten times the input", cpu, 12),
                at_most(f"{name}: growth of memory with ten times the input", memory, 12),
                under(f"{name}: another request's longest wait, ms", wait, 100),
            )
    return Outcome("Very large inputs" + f", at {run.percent}% of their size" * (run.percent != 100), rows, targets)


def _measure(each: Input, size: int, run: Run, upstream: RunningServer) -> Cost:
    script = each.script(size)
    with start(GATEWAY, run.scratch / uuid.uuid4().hex, upstream) as server:
        play(each.script(max(1, each.size // 1000)), server, upstream)
        empty = server.store_mb()
        first = play(script, server, upstream)
        first.store_mb = server.store_mb() - empty
        first.files_mb = sum(file.stat().st_size for file in server.folder.glob("state.db*")) / 1e6
        costs = [first, *(play(script, server, upstream) for _ in range(math.ceil(run.rounds / 3) - 1))]
        first.cpu_ms = sorted(costs, key=lambda cost: cost.total_ms)[len(costs) // 2].cpu_ms
        first.wait_ms = play(script, server, upstream, probed=True).wait_ms
    return first


def play(script: list[Step], server: RunningServer, upstream: RunningServer, probed: bool = False) -> Cost:
    cost, token, resident = Cost(), uuid.uuid4().hex.encode(), None
    for step in script:
        metered = step.role != "lead"
        request = step.request.replace(FRESH, token)
        for reply in step.replies:
            post(upstream, "/script", reply.replace(FRESH, token), {"content-type": step.media_type})
        if metered and resident is None:
            server.forget_peak()
            resident = server.peak_mb()
        logged = (server.folder / "audit.jsonl").stat().st_size
        with probing(server) if probed and metered else nullcontext([0.0]) as waits:
            began = server.cpu_seconds()
            status, reply = post(server, step.path, request, HEADERS | {"x-workload": SCRIPTED})
            if status != step.status:
                raise Invalid(f"the gateway answered {status}: {reply[:300]!r}")
            verdicts = _verdicts(server, logged, token, sum(step.verdicts.values()))
            spent = server.cpu_seconds() - began
        received = [post(upstream, "/received")[1] for _ in step.replies]
        check_step(step, reply, received[-1], verdicts)
        if metered:
            cost.cpu_ms[step.role] = spent * 1000
            cost.wait_ms = max(cost.wait_ms, *waits)
    cost.added_mb = server.peak_mb() - (resident or 0)
    return cost


def _verdicts(server: RunningServer, offset: int, token: bytes, calls: int) -> Counter[str]:
    """Waits until the audit file has decided this many calls with the token in their ids."""
    lines: list[bytes] = []
    deadline, rest = time.monotonic() + 60, b""
    with (server.folder / "audit.jsonl").open("rb") as log:
        log.seek(offset)
        while len(lines) < calls and time.monotonic() < deadline:
            time.sleep(0.02)
            *whole, rest = (rest + log.read()).split(b"\n")
            lines += (line for line in whole if b'"call.decided"' in line and token in line)
    return Counter(event["verdict"] for event in map(json.loads, lines) if event["enforced"])


def check_step(step: Step, reply: bytes, forwarded: bytes, verdicts: Counter[str]) -> None:
    for name, expected, found in (
        ("audit file", step.verdicts, dict(verdicts)),
        ("reply", step.delivered, {text: reply.count(text) for text in step.delivered}),
        ("request upstream", step.forwarded, {text: forwarded.count(text) for text in step.forwarded}),
    ):
        if found != expected:
            raise Invalid(f"the {name} has {found}, and the policy implies {expected}; the reply ends {reply[-200:]!r}")
