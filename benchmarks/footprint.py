"""What a proxy takes to be there: the time to start, and its memory when idle and with many streams open.

The time runs from launching the process, with an empty store, to the first 200 from its readiness route. It is the
median of `--rounds` starts, taken in turns. LiteLLM has one.
"""

import statistics
import time
from contextlib import ExitStack

from benchmarks.client import DELTA, ask, check_reply, connect, post
from benchmarks.contenders import GATEWAY, PASS_THROUGH, Contender, Invalid
from benchmarks.measure import Lane, in_turn
from benchmarks.peers import LITELLM
from benchmarks.results import Outcome, Row, Run, at_most, under
from benchmarks.running import RunningServer, allow_files, canned_upstream, start
from benchmarks.workloads import ONE_CALL, UNFINISHED

_FIRST_REQUESTS = 10
_SETTLE = 0.5


def start_and_idle(run: Run) -> Outcome:
    contenders = (PASS_THROUGH, GATEWAY, *run.peers)
    seconds: dict[Contender, list[float]] = {each: [] for each in contenders}
    memory: dict[Contender, tuple[float, float]] = {}
    with canned_upstream(ONE_CALL, run.scratch) as upstream:
        # Not measured: it compiles any bytecode that is missing, which would add to both the time and the memory.
        for each in contenders:
            with start(each, run.scratch / "first", upstream):
                pass
        for number, each in enumerate(in_turn(contenders, run.rounds)):
            if len(seconds[each]) >= max(1, run.rounds // each.slowness**2):
                continue
            with start(each, run.scratch / str(number), upstream) as server:
                seconds[each].append(server.ready_seconds)
                if each not in memory:
                    memory[each] = _idle_mb(Lane(each, server, ONE_CALL))
    ready = {each: statistics.median(seconds[each]) for each in contenders}
    rows: dict[str, Row] = {
        each.name: {"Ready s": ready[each], "MB when ready": memory[each][0], "MB idle after use": memory[each][1]}
        for each in sorted(contenders, key=ready.__getitem__)
    }
    targets = [
        under("MB when idle", max(memory[GATEWAY]), 150),
        at_most("Time to ready, over the pass-through's", ready[GATEWAY] / ready[PASS_THROUGH], 3),
    ]
    return Outcome("Start and idle", rows, targets)


def _idle_mb(lane: Lane) -> tuple[float, float]:
    """Before and after the first requests, so that what is loaded late counts."""
    before = lane.server.resident_mb()
    lane.send(ONE_CALL, _FIRST_REQUESTS)
    lane.check()
    time.sleep(_SETTLE)
    return before, lane.server.resident_mb()


def open_streams(run: Run) -> Outcome:
    allow_files(2 * run.streams + 256)
    # LiteLLM would take longer over this than all the others together.
    contenders = (*(each for each in run.peers if each.name != LITELLM), PASS_THROUGH, GATEWAY)
    memory = {}
    with canned_upstream(UNFINISHED, run.scratch) as upstream:
        for each in contenders:
            with start(each, run.scratch, upstream) as server:
                _with_streams_open(server, upstream, 1)
                memory[each] = server.resident_mb(), _with_streams_open(server, upstream, run.streams)
    rows: dict[str, Row] = {
        each.name: {"MB before": before, "MB while open": during, "KB a stream": (during - before) * 1000 / run.streams}
        for each, (before, during) in memory.items()
    }
    title = f"{run.streams:,} open streams"
    return Outcome(title, rows, [under(f"MB with {title}", memory[GATEWAY][1], 200)])


def _with_streams_open(server: RunningServer, upstream: RunningServer, streams: int) -> float:
    """Resident MB once every client has all its deltas. Each stream must then end well, which proves it was open."""
    with ExitStack() as stack:
        opened = []
        for _ in range(streams):
            connection = stack.enter_context(connect(server))
            ask(connection, UNFINISHED)
            response, begun = connection.getresponse(), b""
            while len(DELTA.findall(begun)) < UNFINISHED.deltas:
                if not (chunk := response.read1()):
                    raise Invalid(f"{server.folder.name} ended a stream early: {begun[-300:]!r}")
                begun += chunk
            opened.append((response, begun))
        resident_mb = server.resident_mb()
        post(upstream, "/finish")
        for response, begun in opened:
            check_reply(server.folder.name, UNFINISHED, response.status, begun + response.read())
    return resident_mb
