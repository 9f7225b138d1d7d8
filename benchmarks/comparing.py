"""One workload through every proxy: CPU, added latency, throughput and memory.

A ratio is CPU over the pass-through's, at the same number of clients. Added latency is a percentile of the round trip,
less the same percentile with no proxy; for a stream it is of each delta's way from the upstream. The clients and the
upstream share the machine, so a rate near that of the row `no proxy` is their limit, and not the proxy's.
"""

import statistics
from collections.abc import Sequence

from benchmarks.client import fresh
from benchmarks.contenders import DIRECT, GATEWAY, PASS_THROUGH, Contender
from benchmarks.measure import Figures, take_turns, throughput, warm_lanes
from benchmarks.results import Outcome, Row, Run, at_most
from benchmarks.variants import NAMED_CALL, RELEASED, guarded, release_history
from benchmarks.workloads import (
    HISTORY,
    MESSAGES,
    MESSAGES_HISTORY,
    MESSAGES_STREAM,
    ONE_CALL,
    STREAM,
    UNSEEN,
    Workload,
)

CPU = "CPU ms"
_SMALL, _LARGE, _STREAMED = 3, 4, 1.3
"""The most CPU that the gateway may take, over the pass-through's."""


def one_call(run: Run) -> Outcome:
    return _compare(run, ONE_CALL, _SMALL, run.peers, (guarded(run.scratch), NAMED_CALL))


def history(run: Run) -> Outcome:
    return _compare(run, HISTORY, _LARGE, run.peers, (RELEASED, ONE_CALL))


def unseen(run: Run) -> Outcome:
    return _compare(run, UNSEEN, None)


def stream(run: Run) -> Outcome:
    return _compare(run, STREAM, _STREAMED, run.peers)


def messages(run: Run) -> Outcome:
    return _compare(run, MESSAGES, _SMALL)


def messages_history(run: Run) -> Outcome:
    return _compare(run, MESSAGES_HISTORY, _LARGE)


def messages_stream(run: Run) -> Outcome:
    return _compare(run, MESSAGES_STREAM, _STREAMED)


def _compare(
    run: Run, workload: Workload, most: float | None, peers: Sequence[Contender] = (), *more: tuple[Contender, Workload]
) -> Outcome:
    pairs = [*((each, workload) for each in (DIRECT, PASS_THROUGH, GATEWAY, *peers)), *more]
    with warm_lanes(pairs, run.scratch, run.requests) as lanes:
        contenders = [lane.contender for lane in lanes]
        if RELEASED in contenders:
            release_history(lanes[contenders.index(RELEASED)])
        alone = dict(zip(contenders, take_turns(lanes, run.rounds, run.requests), strict=True))
        crowds = dict(zip(contenders, throughput(lanes, run.clients, run.seconds), strict=True))
    direct, bare, clients = alone.pop(DIRECT), alone[PASS_THROUGH].cpu_ms, f"{run.clients} clients"
    rows: dict[str, Row] = {
        each.name: {
            CPU: figures.cpu_ms,
            "Ratio": figures.cpu_ms / bare,
            "Added p50 ms": added_latency(figures, direct, 50),
            "Added p99 ms": added_latency(figures, direct, 99),
            f"{CPU}, {clients}": crowds[each].cpu_ms,
            f"Ratio, {clients}": crowds[each].cpu_ms / crowds[PASS_THROUGH].cpu_ms,
            f"Requests/s, {clients}": crowds[each].rate,
            "Resident MB": figures.resident_mb,
        }
        for each, figures in sorted(alone.items(), key=lambda item: item[1].cpu_ms)
    }
    rows[DIRECT.name] = {f"Requests/s, {clients}": crowds[DIRECT].rate}
    targets = [
        at_most(f"{name}: CPU over the pass-through's", alone[each].cpu_ms / bare, most)
        for each, name in ((GATEWAY, workload.name), (RELEASED, f"{workload.name}, released"))
        if most and each in alone
    ]
    return Outcome(f"{len(fresh(workload)) / 1000:.0f} KB request: {workload.title}", rows, targets)


def added_latency(proxied: Figures, direct: Figures, percentile: int) -> float | None:
    """Returns None if there are too few samples for one to lie beyond the percentile."""
    samples = (proxied.latencies_ms, direct.latencies_ms)
    if min(map(len, samples)) * (100 - percentile) < 100:
        return None
    through, straight = (statistics.quantiles(each, n=100, method="inclusive")[percentile - 1] for each in samples)
    return through - straight
