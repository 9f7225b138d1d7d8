"""Times `policy learn` and `policy replay` on a long audit log, and on one a tenth as long.

The log is what observe mode writes with no policy: 20 clients, 50 runs open at a time, and 19 events to a run. Replay
reads it under the learned policy, which has an enum, a range, hosts, a path root and budgets.
"""

import json
import os
import random
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from benchmarks.contenders import Invalid
from benchmarks.metering import Cost, metered
from benchmarks.results import Outcome, Row, Run, at_most, under
from gateway.audit import events
from gateway.audit.chain import Chain, Link
from gateway.audit.keys import Keys

_BOTH = ("direct", "programmatic")
_TOOLS = ("get_sales", "fetch_page", "read_file")
_CALLS = 6
_OPEN_RUNS = 50
_START = 1_767_225_600


def learn_and_replay(run: Run) -> Outcome:
    rows: dict[str, Row] = {}
    targets = []
    for short, long in measure_logs(run.scratch, run.events):
        each = [cost.cpu_seconds / cost.events * 1e6 for cost in (short, long)]
        for cost, micros in zip((short, long), each, strict=True):
            row: Row = {"CPU s": cost.cpu_seconds, "CPU µs an event": micros, "Peak MB": cost.peak_mb}
            rows[f"{cost.command}, {cost.events:,} events"] = row
        targets += [
            under(f"Peak MB of {long.command} on {long.events:,} events", long.peak_mb, 300),
            at_most(f"CPU an event of {long.command}, over that on a tenth of the log", each[1] / each[0], 1.5),
        ]
    return Outcome("Reading an audit log", rows, targets)


def measure_logs(scratch: Path, size: int) -> list[tuple[Cost, Cost]]:
    """For each command, on the short log and on the long one."""
    short, long = (_measure(scratch / str(each), each) for each in (size // 10, size))
    return list(zip(short, long, strict=True))


def _measure(folder: Path, size: int) -> list[Cost]:
    folder.mkdir()
    log, policy = folder / "audit.jsonl", folder / "policy"
    calls = write_log(log, size)
    draft, learning = metered("policy learn", size, str(log), "--output", str(policy), "--json")
    changes, replaying = metered("policy replay", size, str(policy), str(log), "--json")
    log.unlink()
    if not draft["log"]["events"] == changes["log"]["events"] == size:
        raise Invalid("learn and replay did not read the whole log")
    if sum(tool["calls"] for tool in draft["tools"].values()) != calls:
        raise Invalid("learn did not count every call")
    if changes["totals"]["call"]["unchanged"] != calls:
        raise Invalid("the learned policy did not admit every call")
    return [learning, replaying]


def write_log(path: Path, size: int) -> int:
    """With the gateway's own event types and chain. Returns how many calls it holds."""
    chain, link, calls = Chain("bench", Keys([os.urandom(32).hex()])), Link(), 0
    with path.open("wb") as file:
        for step, batch in enumerate(_interleaved()):
            batch = batch[: size - link.sequence]
            calls += sum(isinstance(event, events.CallDecided) for event in batch)
            lines, link = chain.extend(link, batch, _START + step / 20)
            file.writelines(lines)
            if link.sequence == size:
                break
    return calls


def _interleaved() -> Iterator[list[events.Event]]:
    runs = (_run_of(number, random.Random(number)) for number in count())
    while True:
        for turn in zip(*islice(runs, _OPEN_RUNS), strict=True):
            yield from turn


def _run_of(number: int, chance: random.Random) -> Iterator[list[events.Event]]:
    """One transaction at a time, as observe mode with no policy logs them. No id or argument repeats."""
    program = f"call_program_{number}"

    def stamped(request: int, *batch: events.Event) -> list[events.Event]:
        for event in batch:
            event.principal, event.run_id = f"client-{number % 20}", f"run_{number}"
            event.request_id, event.enforced = f"req_{number}_{request}", False
            if isinstance(event, events.ProgramEvent):
                event.program_id, event.program_sha256 = program, f"{number:064x}"
        return list(batch)

    def response(request: int) -> events.Event:
        return events.ResponseFinished(
            response_id=f"resp_{number}_{request}", model="gpt-5", status="completed", input_tokens=900,
            cached_tokens=0, cache_write_tokens=0, output_tokens=100, cost_usd=0.002125, duration_ms=900,
        )  # fmt: skip

    def arguments(index: int) -> str:
        sales = {"region": chance.choice(["north", "south", "east"]), "limit": chance.randint(1, 400), "note": program}
        page = {"url": f"https://docs{index}.example.com/{number}"}
        return json.dumps([sales, page, {"path": f"/srv/reports/{number}/{index}.csv"}][index % 3])

    reviewed = (
        events.ToolReviewed(
            tool=tool, verdict="deny", code="TOOL_NOT_ALLOWED", declared_callers=_BOTH, granted_callers=(),
            definition_sha256=tool.encode().hex().zfill(64), kind="function", request_model="gpt-5",
            request_store=False,
        )
        for tool in _TOOLS
    )  # fmt: skip
    started = events.ProgramStarted(
        verdict="allow", code=None, message=None, rules=(), shape_sha256=None, source_tools=_TOOLS, source_hosts=(),
        source_traits=("parsed",), source_bytes=400, adopted=False, source=None,
    )  # fmt: skip
    calls = (
        events.CallDecided(
            response_id=f"resp_{number}_0", call_id=f"call_{number}_{index}", tool=_TOOLS[index % 3],
            caller="programmatic", verdict="deny", code="TOOL_NOT_ALLOWED", message="The tool is not listed.",
            rules=("tools.listed",), arguments=arguments(index), program_calls=0, program_calls_limit=1000,
            run_calls=0, run_cost_usd=0.002125,
        )
        for index in range(_CALLS)
    )  # fmt: skip
    results = (
        events.ResultChecked(
            call_id=f"call_{number}_{index}", tool=_TOOLS[index % 3], verdict="allow", code=None, message=None,
            result_bytes=chance.randint(100, 5000), result_digest=f"hmac:{number:032x}", duration_ms=40, labels=(),
            redacted=False,
        )
        for index in range(_CALLS)
    )  # fmt: skip
    ended = events.ProgramEnded(
        status="completed", code=None, message=None, stopped_by=None, tools=_TOOLS, calls=0, denied_calls=_CALLS,
        result_bytes=0, output_bytes=200, input_tokens=1800, output_tokens=200, cost_usd=0.00425, duration_ms=5000,
    )  # fmt: skip
    yield stamped(0, *reviewed)
    yield stamped(0, started, response(0), *calls)
    yield stamped(1, *results)
    yield stamped(1, response(1), ended)
