"""How the gateway's CPU grows with the calls in a reply, the history, the tools and the programs in its store.

Each size has a gateway of its own, and they take turns. The stores are filled through their gateways, and then counted.
"""

import math

from benchmarks.contenders import GATEWAY, PASS_THROUGH, Invalid
from benchmarks.measure import Lane, take_turns, warm_lanes
from benchmarks.results import Outcome, Row, Run, at_most
from benchmarks.running import ask_store
from benchmarks.workloads import BATCH, ONE_CALL, PROGRAMS, TENFOLD


def batch(run: Run) -> Outcome:
    pairs = [(PASS_THROUGH, ONE_CALL), (GATEWAY, ONE_CALL), (GATEWAY, BATCH)]
    with warm_lanes(pairs, run.scratch, run.requests) as lanes:
        bare, one, many = (figures.cpu_ms for figures in take_turns(lanes, run.rounds, run.requests))
    further = (many - one) / (BATCH.calls - ONE_CALL.calls)
    costs = {
        f"{PASS_THROUGH.name}, one call": bare,
        f"{GATEWAY.name}, one call": one,
        f"{GATEWAY.name}, {BATCH.calls} calls": many,
        f"{GATEWAY.name}, each further call": further,
    }
    target = at_most("batch: CPU for each further call, over a pass-through request's", further / bare, 0.2)
    return Outcome(
        BATCH.title, {name: {"CPU ms": cost, "Ratio": cost / bare} for name, cost in costs.items()}, [target]
    )


def tenfold(run: Run) -> Outcome:
    rows: dict[str, Row] = {}
    targets = []
    for name, pair in TENFOLD.items():
        with warm_lanes([(GATEWAY, workload) for workload in pair], run.scratch / name, run.requests) as lanes:
            small, large = results = take_turns(lanes, run.rounds, run.requests)
        for workload, figures in zip(pair, results, strict=True):
            rows[workload.title] = {"CPU ms": figures.cpu_ms, "Resident MB": figures.resident_mb}
        targets.append(at_most(f"Growth of CPU with ten times the {name}", large.cpu_ms / small.cpu_ms, 10))
    return Outcome("Ten times the history, tools and calls", rows, targets)


def stored(run: Run) -> Outcome:
    # A measured request stores a program too, so short turns keep the two stores far apart.
    requests = math.ceil(run.requests / 2)
    with warm_lanes([(GATEWAY, ONE_CALL)] * 2, run.scratch, requests) as lanes:
        counts = [
            _fill(lane, programs) for lane, programs in zip(lanes, (run.programs // 10, run.programs), strict=True)
        ]
        few, many = results = take_turns(lanes, run.rounds, requests)
    rows: dict[str, Row] = {
        name: {"Programs at the start": count, "CPU ms": figures.cpu_ms, "Resident MB": figures.resident_mb}
        for name, count, figures in zip(("small store", "large store"), counts, results, strict=True)
    }
    target = at_most("Growth of CPU with ten times the stored programs", many.cpu_ms / few.cpu_ms, 1.1)
    return Outcome("Ten times the stored programs", rows, [target])


def _fill(lane: Lane, programs: int) -> int:
    """Through the gateway, so that the runs, marks and indexes grow with the programs. Each has made one call."""
    lane.send(PROGRAMS, max(0, math.ceil((programs - lane.calls) / PROGRAMS.calls)))
    lane.check()
    [count] = ask_store(lane.server.folder, "SELECT count(*) FROM programs")
    if count != lane.calls:
        raise Invalid(f"the store has {count} of the {lane.calls} programs that were sent")
    return int(count)
