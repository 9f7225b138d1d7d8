"""What a replay knows of a run and of a program, as it would stand under the new policy."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from gateway.guard.judging.doubt import run_facts
from gateway.model.askers import NOBODY, Asker
from gateway.model.items import Request
from gateway.model.tools import Tool
from gateway.model.verdicts import Counters, ProgramFacts, Scene
from gateway.policy.policy import Policy
from gateway.policy.rego.reading import Keys
from gateway.state.records import ProgramRecord, Run
from gateway.workbench.obscured import is_obscured
from gateway.workbench.replay.books import Booked, Programs
from gateway.workbench.replay.judge import ALWAYS_UNKNOWN, COUNTERS, DEFINITION, HAD_DENIAL, LABELS
from gateway.workbench.replay.labels import Labels
from gateway.workbench.replay.outcome import Outcome
from gateway.workbench.replay.reads import Unknown

_NEVER_LOGGED: Unknown = {
    **ALWAYS_UNKNOWN,
    **DEFINITION,
    **{("request", name): f"the request's `{name}`" for name in ("metadata", "user", "stream")},
    **{(scope, "used", "denied_rounds"): "what the model would do after a denial" for scope in ("run", "program")},
}
_REQUEST: Unknown = {("request", name): f"the request's `{name}`" for name in ("model", "store")}
_RUN = Run(id="", started_at=0)
_PROGRAM = ProgramRecord(id="", call_id="", principal="", run_id="", sha256="", size=0, started_at=0)
"""A replay fills no collection of these two but `used`, so its many copies share the others."""

Round = tuple[str | None, str]
"""A request's id and a response's."""


def run_records(id: str, now: float) -> tuple[Run, Run]:
    return replace(_RUN, id=id, started_at=now, used={}), replace(_RUN, id=id, started_at=now, used={})


@dataclass(slots=True)
class ProgramState:
    facts: ProgramFacts
    records: Programs
    lacks: Unknown
    outcome: Outcome = field(default_factory=Outcome)
    """What applies to each of its calls."""
    denied_in: Round | None = None
    doubted_in: Round | None = None
    """A denial counts from the response after its own."""

    @classmethod
    def of(cls, facts: ProgramFacts, run_id: str, now: float, lacks: Unknown) -> "ProgramState":
        record = replace(_PROGRAM, id=f"{run_id} {facts.id}", call_id=facts.id, run_id=run_id, started_at=now)
        return cls(facts, (replace(record, used={}), replace(record, used={})), lacks)

    def note(self, round: Round, released: bool | None) -> None:
        if released is False:
            self.denied_in = self.denied_in or round
        elif released is None:
            self.doubted_in = self.doubted_in or round

    def as_of(self, round: Round | None) -> tuple[ProgramFacts, Unknown]:
        denied = self.denied_in not in (None, round)
        lacks = self.lacks
        if not denied and self.doubted_in not in (None, round):
            lacks = {**lacks, HAD_DENIAL: "the verdict on an earlier call or result of its program"}
        least = self.records[0]
        return replace(self.facts, had_denial=denied, used=dict(least.used) if least else {}), lacks


@dataclass(slots=True)
class RunState:
    id: str
    principal: str
    policy: Policy
    records: tuple[Run, Run]
    labels: Labels
    asker: Asker = NOBODY
    """As the run's latest event has it."""
    request: Request | None = None
    """The first one's model and `store`. They stand for the run's, until another model answers."""
    answered_by: str | None = None
    tools: dict[str, Tool | None] = field(default_factory=dict)
    """None for one that the log does not describe whole."""
    refusal: Outcome = field(default_factory=Outcome)
    """Why the run would have ended by now, or may have."""
    throttled: Outcome = field(default_factory=Outcome)
    """Why its latest request would have been refused for the time being, or may have been."""
    booked: tuple[Counters, Booked] = ({}, ((), ()))
    """What its responses have spent, and where the limits have that."""
    round: Round | None = None
    waited: tuple[str, int] = ("", 0)
    """The latest batch of holds, and how much of its wait has been taken off the clocks."""

    def scene(self, now: float, *, priced: bool = True) -> Scene:
        request = self.request or Request(model=None, store=False, generates=False)
        run = run_facts(self.policy, self.id, self.labels.sure.keys(), self.records[0].used)
        return Scene(principal=self.principal, asker=self.asker, request=request, priced=priced, now=now, run=run)

    def possible_labels(self) -> frozenset[str]:
        """Returns those that it may have, beside those that policy is shown."""
        return self.labels.possible and self.labels.possible.difference(self.scene(0).run.labels)

    def unknown(self) -> dict[Keys, str]:
        unknown = dict(_NEVER_LOGGED)
        for name in Asker.__struct_fields__:
            # A log that keeps no ids, or is older than they are, reads like one of requests that named nobody.
            if not self.asker or is_obscured(getattr(self.asker, name) or ""):
                unknown[name,] = f"the request's `{name}`"
        if self.request is None:
            unknown |= _REQUEST
        if self.possible_labels():
            unknown[LABELS] = "the conversation's labels"
        least, most = self.records
        # A refund leaves a zero behind.
        if least.used != most.used and any(least.used.get(name, 0) != used for name, used in most.used.items()):
            unknown |= COUNTERS
        return unknown
