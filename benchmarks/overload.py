"""What the gateway does with too much: input past a limit, a client that takes all it can, and load without a pause."""

import gzip
import socket
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from http.client import HTTPException, HTTPResponse
from typing import NamedTuple

from benchmarks.client import HEADERS, ask, check_reply, connect, fresh, post
from benchmarks.contenders import GATEWAY, POLICY, Invalid, gateway
from benchmarks.measure import warm_lanes
from benchmarks.probe import probing
from benchmarks.results import Outcome, Row, Run, at_most, under
from benchmarks.running import RunningServer, allow_files, canned_upstream, start
from benchmarks.workloads import ANSWER, BATCH, FRESH, HISTORY, ONE_CALL, SCRIPTED, UNFINISHED, Workload

_MIB = 2**20
_FULL = (b"TOO_MANY_CONNECTIONS", b"BUFFERS_FULL")
_OTHERS = (ONE_CALL, HISTORY) * 5
"""What another client sends, while one has all that it can get."""


class _Excess(NamedTuple):
    title: str
    status: int
    code: bytes
    """The application gets it, or for a denial, upstream does."""
    body: bytes = ONE_CALL.request
    header: str = "accept: */*"
    replies: tuple[bytes, ...] = ()


def _padded(text: bytes, size: int) -> bytes:
    """The first id or question grows by this many bytes."""
    return text.replace(FRESH, FRESH + b"word " * (size // 5 + 1), 1)


def _excesses() -> Iterator[_Excess]:
    body, nested = _padded(ONE_CALL.request, 64 * _MIB), b'{"input":%s%s}' % (b"[" * 10**5, b"]" * 10**5)
    argument = ONE_CALL.reply.replace(b'\\"2026-01', b'\\"2026-01' + b"word " * (2 * _MIB + 1))
    yield _Excess("head over 64 KiB", 431, b"HEADERS_TOO_LARGE", header="x-padding: " + "a" * _MIB)
    yield _Excess("body over 64 MiB", 413, b"BODY_TOO_LARGE", body)
    yield _Excess("the same, in gzip", 413, b"BODY_TOO_LARGE", gzip.compress(body, 1), "content-encoding: gzip")
    yield _Excess("100,000 levels of nesting", 400, b"BODY_INVALID", nested)
    yield _Excess("reply over 64 MiB", 502, b"UPSTREAM_INVALID", replies=(_padded(ONE_CALL.reply, 64 * _MIB),))
    yield _Excess("arguments over 10 MiB", 200, b"ARGUMENTS_INVALID", replies=(argument, ANSWER.reply))


def refusals(run: Run) -> Outcome:
    """Each input is sent once, beside the `probe`. Its time runs from the first byte sent to the end of the answer."""
    times, waits = {}, {}
    with canned_upstream(ONE_CALL, run.scratch) as upstream, start(GATEWAY, run.scratch, upstream) as server:
        for each in _excesses():
            for reply in each.replies:
                reply = reply.replace(FRESH, uuid.uuid4().hex.encode())
                post(upstream, "/script", reply, {"content-type": "application/json"})
            with probing(server) as waited:
                status, answer, times[each.title] = _offer(server, each)
            waits[each.title] = max(waited)
            received = b"".join(post(upstream, "/received")[1] for _ in each.replies)
            if status != each.status or each.code not in answer + received:
                raise Invalid(f"the answer to {each.title} was {status}: {answer[:300]!r}")
    rows: dict[str, Row] = {name: {"Refused in ms": times[name], "Longest wait ms": waits[name]} for name in times}
    rows["the worst of these"] = {"Refused in ms": max(times.values()), "Longest wait ms": max(waits.values())}
    targets = [
        under("Slowest refusal of input past a limit, ms", max(times.values()), 1000),
        under("Another request's longest wait beside it, ms", max(waits.values()), 100),
    ]
    return Outcome("Input past a limit", rows, targets)


def _offer(server: RunningServer, excess: _Excess) -> tuple[int, bytes, float]:
    """It reads while it sends, because a refusal need not wait for the end of the request."""
    headers = HEADERS | {"host": "127.0.0.1", "x-workload": SCRIPTED, "content-length": str(len(excess.body))}
    lines = [f"POST {ONE_CALL.path} HTTP/1.1", *map(": ".join, headers.items()), excess.header, "", ""]
    request = "\r\n".join(lines).encode() + excess.body
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection, ThreadPoolExecutor(1) as thread:
        began = time.perf_counter()
        thread.submit(connection.sendall, request)
        with HTTPResponse(connection) as response:
            response.begin()
            answer, took = response.read(), time.perf_counter() - began
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
    return response.status, answer, took * 1000


def greedy(run: Run) -> Outcome:
    """One client takes all that it can of one thing, and keeps it. Another then sends requests of 6 KB and 500 KB.

    The buffer has its default size. `max_connections` is `--streams`, since filling the default would take longer.
    """
    allow_files(4 * run.streams + 512)
    contender = gateway(GATEWAY.name, POLICY, "--max-connections", str(run.streams))
    sizes = (10**7, 10**6, 10**5, 10**4, 0)
    ways = {
        "open streams": [UNFINISHED],
        "the buffer": [replace(UNFINISHED, request=_padded(UNFINISHED.request, size)) for size in sizes],
        "idle connections": [],
    }
    rows: dict[str, Row] = {}
    targets = []
    for name, workloads in ways.items():
        with ExitStack() as stack:
            upstream = stack.enter_context(canned_upstream(ONE_CALL, run.scratch / name))
            server = stack.enter_context(start(contender, run.scratch / name, upstream))
            streams = sum(_open_until_refused(server, each, stack) for each in workloads)
            idle = 0 if workloads else 3 * run.streams + 100
            for _ in range(idle):
                stack.enter_context(connect(server)).connect()
            refused = sum(not _is_served(server, each) for each in _OTHERS)
            rows[name] = {"It opened": streams + idle, "Others refused": refused, "Resident MB": server.resident_mb()}
        targets.append(at_most(f"Other requests refused, of {len(_OTHERS)}, while a client takes {name}", refused, 0))
    return Outcome("One client takes all that it can", rows, targets)


def _open_until_refused(server: RunningServer, workload: Workload, stack: ExitStack) -> int:
    """Returns how many streams it left open."""
    opened = 0
    while True:
        connection = stack.enter_context(connect(server))
        with suppress(ConnectionError):  # The refusal can come before the body has gone.
            ask(connection, workload)
        response = stack.enter_context(connection.getresponse())
        if response.status != 200:
            if not any(map((answer := response.read()).__contains__, _FULL)):
                raise Invalid(f"a stream was refused with {response.status}: {answer[:300]!r}")
            return opened
        opened += 1


def _is_served(server: RunningServer, workload: Workload) -> bool:
    headers = HEADERS | {"authorization": "Bearer another-client", "x-workload": workload.name}
    try:
        status, reply = post(server, workload.path, fresh(workload), headers)
    except (ConnectionError, HTTPException):
        return False
    if status != 503:
        check_reply(GATEWAY.name, workload, status, reply)
    return status == 200


def write_ahead_log(run: Run) -> Outcome:
    """Clients send without a pause, for five times `--seconds`, while the log's size is read every 10 ms."""
    rows: dict[str, Row] = {}
    largest = 0.0
    with warm_lanes([(GATEWAY, ONE_CALL), (GATEWAY, BATCH)], run.scratch, 1) as lanes, ThreadPoolExecutor(1) as thread:
        for lane in lanes:
            load, log = thread.submit(lane.crowd, run.clients, 5 * run.seconds), lane.server.folder / "state.db-wal"
            sizes = [log.stat().st_size / 1e6]
            while not load.done():
                time.sleep(0.01)
                sizes.append(log.stat().st_size / 1e6)
            lane.check()
            rows[lane.workload.title] = {
                "Requests": load.result()[0],
                "Largest MB, first half": max(sizes[: len(sizes) // 2 + 1]),
                "Largest MB": max(sizes),
            }
            largest = max(largest, *sizes)
    target = under("Largest MB of the write-ahead log", largest, 64)
    return Outcome(f"SQLite's write-ahead log, under {run.clients} clients", rows, [target])
