"""One call on its way to a verdict."""

from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from gateway.audit.sanitise import Folded, clean, fold_arguments, sanitise
from gateway.facts.arguments import read_arguments
from gateway.facts.jsontext import Unreadable
from gateway.guard.admission.toolbox import Toolbox
from gateway.guard.request_state import RequestState
from gateway.model.items import Call, Json
from gateway.model.sources import Traces
from gateway.model.verdicts import CallCase, CallDecision, Finding, ProgramFacts
from gateway.policy.client_programs import ClientProgram, declaration
from gateway.state.records import Used, Vote


class Origins(NamedTuple):
    """Where a call's values were seen: for its approver, and then as the fields of its events."""

    shown: str | None = None
    logged: str | None = None
    sources: str | None = None
    labelled_destination: bool | None = None


_UNTRACED = Origins()


@dataclass
class Pending:
    index: int
    call: Call
    arguments: Json
    problem: str | None
    decision: CallDecision = field(default_factory=CallDecision)
    logged_arguments: str = ""
    logged_tool: str = ""
    logged_id: str = ""
    explained: dict[Finding, Finding] = field(default_factory=dict)
    """Each of the decision's findings, with its cause."""
    folded: Folded | None = None
    """The arguments as an approver reads them."""
    traces: Traces | None = None
    origins: Origins = _UNTRACED
    finding: Finding | None = None
    denial: Finding | None = None
    """From before a wait, or from an approver. Asking policy again cannot lift it."""
    logged: bool = False
    """Whether that denial is on the record."""
    approved: bool = False
    votes: list[Vote] = field(default_factory=list)
    """The approvals that it has had."""
    approved_holds: list[str] = field(default_factory=list)
    noted: Finding | None = None
    """What would have decided, had its tool or rule not only been observing."""
    is_unasked: bool = False
    """It is a request for leave that the application did not want, so the gateway answers it."""
    over: tuple[Finding, ...] = ()
    """The limits that it went past, each with its cause."""
    used: Used = (None, 0, 0)
    carries: ClientProgram | None = None
    carrier: Call | None = None
    """It was read from the program that this call carries, and is itself no item of the response."""
    is_shared: bool = False
    """Its finding is that of another call of the same program."""

    @property
    def held(self) -> bool:
        return self.finding is not None and self.finding.verdict == "hold" and not self.is_shared

    @property
    def program_id(self) -> str | None:
        """The program that it is logged under is the one that made it, or else the one that it carries."""
        return self.call.program_id or (self.call.call_id if self.carries else None)

    def case(self, toolbox: Toolbox, program: ProgramFacts | None) -> CallCase:
        tool = toolbox.declaration(self.call)
        case = CallCase(
            call=self.call,
            arguments=None if self.problem else self.arguments,
            problem=self.problem,
            tool=declaration(self.call, toolbox.declaration(self.carrier), tool) if self.carrier else tool,
            member=toolbox.member(self.call),
            program=program,
            traces=self.traces,
        )
        return self.carries.marked(case) if self.carries else case

    def decide(self, state: RequestState, decision: CallDecision) -> None:
        """Takes policy's decision, and works out all that the record will say, so that no transaction has to."""
        self.decision, call = decision, self.call
        self.is_unasked = self._is_unasked(state.toolbox)
        # A source holds its calls' arguments, masked or not. It is logged only as any program's is.
        mask = [*self.arguments] if self.carries and isinstance(self.arguments, dict) else decision.mask
        self.logged_arguments = logged = sanitise(self.arguments, mask, state.keys, state.log_arguments)
        self.logged_tool, self.logged_id = clean(call.tool), clean(call.call_id)
        self.explained = {found: state.audit.explained(found, self.logged_tool, logged) for found in decision.findings}
        may_hold = [*(found.verdict for found in decision.findings), *(share.meter.over for share in decision.shares)]
        if "hold" in may_hold and state.enforcing:
            self.fold()

    def fold(self) -> Folded:
        self.folded = self.folded or fold_arguments(self.arguments)
        return self.folded

    def _is_unasked(self, toolbox: Toolbox) -> bool:
        tool, member = toolbox.declaration(self.call), toolbox.member(self.call)
        if tool is None or tool.server is None:
            return False
        name = unquote(self.call.tool.rpartition(".")[2])
        return not tool.server.asks_application(name, member.read_only if member else None)


def read_call(index: int, call: Call) -> Pending:
    try:
        return Pending(index, call, read_arguments(call.arguments), call.flaw)
    except Unreadable as error:
        return Pending(index, call, call.arguments, str(error))
