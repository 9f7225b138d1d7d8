"""What the gateway would remember under the new policy: its runs and programs, with their budgets and labels."""

from gateway.audit import events
from gateway.facts.recent import Recent
from gateway.guard import identity
from gateway.model.askers import Asker
from gateway.model.meters import OF_REQUESTS
from gateway.model.verdicts import ProgramFacts, Verdict
from gateway.workbench.events import Logged
from gateway.workbench.replay import declared
from gateway.workbench.replay.books import NO_PROGRAM, Books, Excess, Memory
from gateway.workbench.replay.judge import Judge
from gateway.workbench.replay.labels import Sources
from gateway.workbench.replay.limits import unknown_id
from gateway.workbench.replay.outcome import Doubt, Outcome
from gateway.workbench.replay.runs import ProgramState, RunState, run_records

MOST_RUNS = 10_000
"""And as many programs. The one that has been idle longest is forgotten, and what follows in it is undecidable."""

_MOST_IDS = 100_000


class World:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._policy = judge, judge.policy
        self._sources = Sources(self._policy)
        self._stores = Memory(), Memory()
        self._books: tuple[RunState, Books] | None = None
        self._runs: Recent[RunState] = Recent(MOST_RUNS)
        self._programs: Recent[ProgramState] = Recent(MOST_RUNS)
        self._released: Recent[tuple[bool | None]] = Recent(_MOST_IDS)

    def run(self, logged: Logged) -> RunState:
        event = logged.event
        id = event.run_id or ""
        if (run := self._runs.get(id)) is None:
            principal = event.principal or ""
            records = run_records(id, logged.time)
            run = RunState(id, principal, self._policy.of(principal), records, self._sources.begin(logged))
            self._runs.put(id, run)
        run.asker = Asker(user=event.user, tenant=event.tenant, conversation_id=event.conversation_id)
        return run

    def recall(self, logged: Logged) -> None:
        self._sources.recall(self.run(logged).labels, logged)

    def release(self, run: RunState, call_id: str, released: bool | None) -> None:
        for owner in (run.id, run.principal):
            self._released.put((owner, call_id), (released,))

    def released(self, run: RunState, call_id: str) -> bool | None:
        """Returns None if the call may have been released. A late result comes in a later run than its call."""
        return (self._released.get((run.id, call_id)) or self._released.get((run.principal, call_id)) or (True,))[0]

    def program(self, logged: Logged, event: events.ProgramEvent) -> ProgramState | None:
        if event.program_id is None:
            return None
        key = event.principal, event.program_id, event.program_sha256
        if (program := self._programs.get(key)) is None:
            facts = ProgramFacts(id=event.program_id, sha256=event.program_sha256 or "", outline=declared.ASSUMED)
            program = self._programs.put(
                key, ProgramState.of(facts, event.run_id or "", logged.time, declared.NO_START)
            )
            program.outcome = self.doubt("deny", "budgets.program", "the start of the program")
        return program

    def start(self, event: events.ProgramStarted, program: ProgramState) -> None:
        self._programs.put((event.principal, event.program_id, event.program_sha256), program)

    def open(self, run: RunState, program: ProgramState | None, now: float) -> Books:
        if self._books is None or self._books[0] is not run or self._books[1].now != now:
            if self._books:
                self._books[1].close()
            self._books = run, Books(self._stores, self._policy.limits, run.principal, run.records, now)
        if program:
            self._books[1].open(program.records)
        return self._books[1]

    def doubt(self, verdict: Verdict, rule: str, needs: str) -> Outcome:
        return Outcome((), [Doubt(verdict, rule, needs, self._judge.file.where(*rule.split(".")))])

    def excess(self, excess: Excess, tool: str = "") -> Outcome:
        sure = [excess.sure] if excess.sure else ()
        if found := excess.possible:
            needs = (
                "the verdict on an earlier call"
                if found.rule.startswith(("budgets", "limits"))
                else "what the run's calls held"
            )
            return Outcome(sure, [Doubt(found.verdict, found.rule, needs, self._judge.where(found, tool) or "")])
        return Outcome(sure)

    def link(self, run: RunState, id: str) -> None:
        self._sources.link(run.principal, id, run.labels)

    def begin(self, logged: Logged, event: events.SpendEvent | events.CallObserved) -> RunState:
        """Whether upstream would have been asked for this response at all."""
        run, program = self.run(logged), self.program(logged, event)
        if run.round != (event.request_id, event.response_id):
            is_new = run.round is None or run.round[0] != event.request_id
            run.round = event.request_id, event.response_id
            if not run.refusal.refused:
                hosted = any(tool and tool.hosted for tool in run.tools.values())
                books = self.open(run, program, logged.time)
                excess = self.excess(books.overspent(program.records if program else NO_PROGRAM, hosted=hosted))
                if not set(excess.doubts) & set(run.refusal.doubts):
                    run.refusal = run.refusal.plus(excess)
                if not run.refusal.refused:
                    self._admit(run, books, is_new=is_new)
        return run

    def _admit(self, run: RunState, books: Books, *, is_new: bool) -> None:
        """Puts the request to `identity.required` and to the limits. The refusal of one request is not the next's."""
        places, every = self._policy.spec.identity, self._policy.limits.meters
        meters = [meter for meter in every if meter.counter in OF_REQUESTS and meter.covers(run.principal)]
        if not (meters or places.required):
            return
        scene, unknown = run.scene(books.now), run.unknown()
        keys = {"identity.required": tuple(places.required)} | {meter.rule: meter.per for meter in meters}
        if lacking := [(rule, needs) for rule, per in keys.items() if (needs := unknown_id(per, scene, unknown))]:
            run.throttled = self.doubt("stop", *lacking[0])
        elif missing := identity.missing(places, run.asker):
            run.throttled = Outcome([missing])
        else:
            excess = self.excess(books.admit(run.asker, is_new=is_new))
            run.throttled = excess if is_new or not run.throttled.refused else run.throttled

    def wait(self, logged: Logged, event: events.HoldClosed) -> None:
        """Takes a wait for approval off the clocks."""
        run, program = self.run(logged), self.program(logged, event)
        counted = run.waited[1] if run.waited[0] == event.batch_id else 0
        for record in (*run.records, *(program.records if program else ())):
            if record:
                record.waited += max(0, event.duration_ms - counted) / 1000
        run.waited, self._books = (event.batch_id, max(counted, event.duration_ms)), None
