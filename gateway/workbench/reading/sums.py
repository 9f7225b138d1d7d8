"""What each event adds to its run, program, tool, code and minute."""

import sqlite3
from math import inf
from typing import ClassVar

from msgspec import Struct

from gateway.audit import events, figures
from gateway.facts.recent import Recent
from gateway.workbench.events import Logged
from gateway.workbench.reading.tally import Tally

_MAX, _MIN = "max({0}, excluded.{0})", "min({0}, excluded.{0})"
_MOST_BATCHES = 10_000
_MOST_RUNS = 100_000
_RAN = frozenset(("released", "hosted"))
_UNFAILED = ("completed", "queued", "in_progress")


class Calls(Struct):
    released: int = 0
    denied: int = 0
    held: int = 0
    would_deny: int = 0
    would_hold: int = 0
    hosted: int = 0


class Tool(Calls):
    programmatic: int = 0
    results: int = 0
    result_bytes: int = 0


class Run(Calls):
    MERGES: ClassVar = {"began": _MIN, "ended": _MAX}

    programmatic: int = 0
    programs: int = 0
    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0
    unpriced: int = 0
    refused: int = 0
    failures: int = 0
    began: float = inf
    ended: float = -inf
    waited_ms: int = 0


class Program(Struct):
    """A program can end twice, as abandoned and then as completed. Its figures are running totals, so the last hold."""

    MERGES: ClassVar = dict.fromkeys(("completed", "stopped", "tokens", "cost_usd", "duration_ms"), _MAX)

    released: int = 0
    denied: int = 0
    completed: bool = False
    stopped: bool = False
    tokens: int = 0
    cost_usd: float = 0
    duration_ms: int = 0


class Code(Struct):
    calls: int = 0
    results: int = 0
    programs: int = 0
    stops: int = 0
    tools: int = 0
    requests: int = 0
    would_be: int = 0
    declarations: int = 0
    """How many of all these are of a tool's declaration, enforced or not."""


class Sums:
    """After `flush`, each tally is a table of `database`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self.first, self.last = inf, -inf
        self._runs = Tally(database, "runs", "principal, id", Run)
        self._programs = Tally(database, "programs", "sha256, principal, id", Program)
        self._tools = Tally(database, "tools", "tool", Tool)
        self._codes = Tally(database, "codes", "code", Code)
        self._minutes = Tally(database, "minutes", "minute", Calls)
        self._waits: Recent[int] = Recent(_MOST_BATCHES)
        self._costs = _ToolCosts()

    def skip(self, logged: Logged) -> None:
        """Notes an event that is left out of the sums."""
        self._costs.of(logged.event)

    def add(self, logged: Logged) -> None:
        event, time = logged.event, logged.time
        self.first, self.last = min(self.first, time), max(self.last, time)
        if event.principal is None and not isinstance(event, events.RequestRefused):
            return
        run_id = event.run_id or ""
        run = self._runs.at(event.principal or "", "" if run_id.startswith(events.OF_A_SESSION) else run_id)
        # A program is abandoned a day after its run last did anything, and a correction can come at any time.
        if getattr(event, "status", None) != "abandoned" and not (
            run.turns and isinstance(event, events.ResponseAdjusted)
        ):
            run.began, run.ended = min(run.began, time), max(run.ended, time)
        if denial := figures.denial(event):
            self._deny(denial)
        for name, amount in figures.amounts(event).items():
            setattr(run, name, getattr(run, name) + amount)
        run.cost_usd += self._costs.of(event)
        match event:
            case events.CallDecided() | events.CallObserved():
                self._call(event, run, time)
            case events.ResultChecked():
                tool = self._tools.at(event.tool)
                tool.results += 1
                tool.result_bytes += event.result_bytes
            case events.ResponseFinished():
                self._response(event, run, time)
            case events.ResponseAdjusted():
                self._adjust(event)
            case events.ProgramStarted():
                self._program(event)
            case events.ProgramEnded():
                self._end(event, run)
            case events.HoldClosed():
                self._wait(event, run)
            case events.RequestRefused():
                run.failures += event.enforced

    def flush(self) -> None:
        for tally in (self._runs, self._programs, self._tools, self._codes, self._minutes):
            tally.flush()

    def _call(self, event: events.CallDecided | events.CallObserved, run: Run, time: float) -> None:
        outcomes, tool = figures.outcomes(event), self._tools.at(event.tool)
        for row in (tool, self._minutes.at(int(time // 60))):
            for outcome in outcomes:
                setattr(row, outcome, getattr(row, outcome) + 1)
        is_programmatic = event.caller == "programmatic"
        is_made = "released" in outcomes or "hosted" in outcomes
        run.programmatic += is_programmatic
        tool.programmatic += is_programmatic and is_made
        run.failures += isinstance(event, events.CallDecided) and event.verdict == "stop" and event.enforced
        if event.program_sha256:
            program = self._program(event)
            program.released += is_made
            program.denied += "denied" in outcomes

    def _response(self, event: events.ResponseFinished, run: Run, time: float) -> None:
        run.turns += 1
        run.failures += event.status not in _UNFAILED
        run.began = min(run.began, time - event.duration_ms / 1000)

    def _adjust(self, event: events.ResponseAdjusted) -> None:
        if event.program_sha256:
            program = self._program(event)
            program.tokens += event.input_tokens + event.output_tokens
            program.cost_usd += event.cost_usd or 0

    def _end(self, event: events.ProgramEnded, run: Run) -> None:
        program = self._program(event)
        program.completed |= event.status == "completed"
        program.stopped |= event.status == "stopped"
        program.tokens = event.input_tokens + event.output_tokens
        program.cost_usd, program.duration_ms = event.cost_usd, event.duration_ms
        run.programmatic += 1
        run.failures += event.status != "completed"

    def _wait(self, event: events.HoldClosed, run: Run) -> None:
        """The holds of a batch wait side by side, so the run waits as long as the last."""
        run.waited_ms += event.duration_ms - (self._waits.get(event.batch_id) or 0)
        self._waits.put(event.batch_id, event.duration_ms)

    def _program(self, event: events.ProgramEvent) -> Program:
        return self._programs.at(event.program_sha256 or "", event.principal or "", event.program_id or "")

    def _deny(self, denial: figures.Denial) -> None:
        row, field = self._codes.at(denial.code), denial.subject if denial.enforced else "would_be"
        setattr(row, field, getattr(row, field) + 1)
        row.declarations += denial.subject == "tools"


class _ToolCosts:
    """An older log has no `tool_cost_usd`. There a call that ran cost whatever it added to its run's cost so far."""

    def __init__(self) -> None:
        self._so_far: Recent[float] = Recent(_MOST_RUNS)

    def of(self, event: events.Event) -> float:
        """Returns what the event cost and does not state."""
        if isinstance(event, events.SpendEvent):
            self._add(event.run_id, event.cost_usd or 0)
        elif getattr(event, "tool_cost_usd", None) is not None:
            self._add(event.run_id, figures.tool_cost(event))
        elif isinstance(event, events.CallDecided | events.CallObserved) and _RAN.intersection(figures.outcomes(event)):
            cost = max(0, round(event.run_cost_usd - (self._so_far.get(event.run_id) or 0), 10))
            self._add(event.run_id, cost)
            return cost
        return 0

    def _add(self, run_id: str | None, cost: float) -> None:
        self._so_far.put(run_id, (self._so_far.get(run_id) or 0) + cost)
