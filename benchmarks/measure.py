"""Has several servers take turns, so that a busy spell of the machine falls on all.

Each gets one turn to warm up, and the order reverses every round. A turn sends one request at a time on one connection.
CPU is the user and system time of a server's processes, until its last decision is in the audit file.
"""

import json
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from benchmarks.client import HEADERS, check_reply, crowd, post, send
from benchmarks.contenders import DIRECT, Contender
from benchmarks.running import RunningServer, canned_upstream, start
from benchmarks.workloads import Workload, encode

T = TypeVar("T")


@dataclass
class Figures:
    cpu_ms: float = 0
    """For one request."""
    resident_mb: float = 0
    latencies_ms: list[float] = field(default_factory=list)


class Throughput(NamedTuple):
    rate: float
    """Requests a second."""
    cpu_ms: float


@dataclass(eq=False)
class Lane:
    """One server with one workload. No two lanes share a process, so all of its CPU belongs to that workload."""

    contender: Contender
    server: RunningServer
    workload: Workload
    calls: int = 0
    """That it has carried."""

    def turn_size(self, requests: int) -> int:
        # A stream's time is the upstream's pace, so a slow proxy takes no longer over it.
        slowness = 1 if self.workload.pause else self.contender.slowness
        return math.ceil(requests / self.workload.weight / slowness)

    def send(self, workload: Workload, requests: int) -> list[float]:
        self.calls += requests * workload.calls
        return send(self.server, workload, requests)

    def turn(self, workload: Workload, request: dict[str, Any]) -> Any:
        """Sends one request of a conversation, and returns the workload's reply as the application gets it."""
        status, reply = post(self.server, workload.path, encode(request), HEADERS | {"x-workload": workload.name})
        check_reply(self.contender.name, workload, status, reply)
        self.calls += workload.calls
        return json.loads(reply)

    def crowd(self, clients: int, seconds: float) -> tuple[int, float]:
        answered, took = crowd(self.server, self.workload, clients, seconds)
        self.calls += answered * self.workload.calls
        return answered, took

    def take_turn(self, requests: int) -> list[float]:
        return self.send(self.workload, self.turn_size(requests))

    def check(self) -> None:
        if self.contender.check:
            self.contender.check(self.server.folder, self.calls)


def in_turn(items: Sequence[T], rounds: int) -> Iterator[T]:
    for turn in range(rounds):
        yield from reversed(items) if turn % 2 else items


@contextmanager
def warm_lanes(pairs: Sequence[tuple[Contender, Workload]], scratch: Path, requests: int) -> Iterator[list[Lane]]:
    """They share one upstream. LiteLLM does not forward `x-workload`, so it can only be given the first workload."""
    with ExitStack() as stack:
        upstream = stack.enter_context(canned_upstream(pairs[0][1], scratch))

        def started(number: int) -> Lane:
            each, workload = pairs[number]
            server = upstream if each is DIRECT else stack.enter_context(start(each, scratch / str(number), upstream))
            return Lane(each, server, workload)

        with ThreadPoolExecutor(len(pairs)) as threads:
            lanes = list(threads.map(started, range(len(pairs))))
        for lane in lanes:
            lane.take_turn(requests)
        yield lanes


def take_turns(lanes: Sequence[Lane], rounds: int, requests: int) -> list[Figures]:
    # The meter runs through the others' turns too, so that work put off until after a reply is counted.
    for lane in lanes:
        lane.check()
    warm = {lane: lane.server.cpu_seconds() for lane in lanes}
    results = {lane: Figures() for lane in lanes}
    for lane in in_turn(lanes, rounds):
        results[lane].latencies_ms += lane.take_turn(requests)
        results[lane].resident_mb = max(results[lane].resident_mb, lane.server.resident_mb())
    for lane in lanes:
        lane.check()
        results[lane].cpu_ms = (lane.server.cpu_seconds() - warm[lane]) * 1000 / (rounds * lane.turn_size(requests))
    return list(results.values())


def throughput(lanes: Sequence[Lane], clients: int, seconds: float) -> list[Throughput]:
    """Each lane has two turns, which take `seconds` together."""
    turns: dict[Lane, list[tuple[int, float]]] = {lane: [] for lane in lanes}
    before = {lane: lane.server.cpu_seconds() for lane in lanes}
    for lane in in_turn(lanes, 2):
        turns[lane].append(lane.crowd(clients, seconds / 2))
    results = []
    for lane in lanes:
        lane.check()
        answered, took = map(sum, zip(*turns[lane], strict=True))
        results.append(Throughput(answered / took, (lane.server.cpu_seconds() - before[lane]) * 1000 / answered))
    return results
