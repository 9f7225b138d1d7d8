"""The programs and calls of one upstream response, with what policy says of each."""

import time
from collections.abc import Sequence
from typing import Self

from msgspec.structs import replace

from gateway.facts.arguments import size_of
from gateway.facts.digests import ready_for_digests
from gateway.facts.offloading import SLICE, run_by_size
from gateway.guard import programs
from gateway.guard.admission.tools import ToolReview
from gateway.guard.conversation.stored import find_program
from gateway.guard.judging import carried, doubt, origins
from gateway.guard.judging.hosted import Hosted
from gateway.guard.judging.pending import Pending, read_call
from gateway.guard.request_state import RequestState
from gateway.model.items import Call, Item, Observed, Program, ProgramOutput, Response
from gateway.model.rulings import Answers
from gateway.model.verdicts import CallDecision, Finding
from gateway.policy.client_programs import UNPROVED
from gateway.state.records import ProgramRecord, new_id

_ITEM_BYTES = 100
"""An item with nothing in it costs about as much as reading this much."""
_NOT_HOSTED = "the call says that upstream ran it, but its tool is one that the application runs"


class Batch:
    @classmethod
    async def of(cls, state: RequestState, response: Response, duration: float = 0) -> Self:
        size = sum(map(_size, response.output))
        return await run_by_size(size, lambda: cls(state, response, duration, size))

    def __init__(self, state: RequestState, response: Response, duration: float, size: int) -> None:
        self.size = size
        output = tuple(ready_for_digests(item) if isinstance(item, Call) else item for item in response.output)
        self.response = replace(response, output=output)
        self.duration = duration
        self.started: list[programs.Started] = []
        self.outputs: list[ProgramOutput] = []
        self.calls: list[Pending] = []
        self.hosted = Hosted(state, response.id, size)
        self.strays: set[str] = set()
        """The call ids of the programs that it names, and that the request did not lead to."""
        self.review: ToolReview | None = None
        """Of the MCP tools that upstream listed. It puts their hashes on the record, for a policy to pin."""
        self._state = state
        state.toolbox.learn(response.late_tools)
        running = dict.fromkeys(state.programs)
        for index, item in enumerate(output):
            if isinstance(item, Call):
                self.calls.append(read_call(index, self._attributed(item, running)))
            elif isinstance(item, Observed) and state.toolbox.is_local(item.call):
                call = replace(item.call, flaw=_NOT_HOSTED, answerable=False)
                self.calls.append(read_call(index, call if call.program_id else replace(call, caller="direct")))
            elif isinstance(item, Observed):
                self.hosted.add(read_call(index, self._attributed(item.call, running)), item.approval_id)
            elif isinstance(item, Program):
                running.pop(item.call_id, None)
                running[item.call_id] = None
            elif isinstance(item, ProgramOutput):
                self.outputs.append(item)
                running.pop(item.call_id, None)

    async def judge(self) -> None:
        await self._state.renew_policy()
        await self._sight([item for item in self.response.output if isinstance(item, Program)])
        await self._find_strays()
        await self._sight_client_programs()
        if listed := [tool for tool in self.response.late_tools if tool.kind == "mcp_tool"]:
            self.review = await ToolReview.of(self._state, listed)
        await self.hosted.judge()
        judged = await self.judge_calls([one.program for one in self.started])
        unproved = {
            pending.call.call_id: [found]
            for pending in self.calls
            for found in pending.decision.findings
            if found.rule == UNPROVED and found.verdict == "deny"
        }
        for (program, *_), findings in zip(self.started, judged, strict=True):
            programs.note_findings(program, [*findings, *unproved.get(program.call_id, ())])

    async def judge_calls(self, new: list[ProgramRecord]) -> tuple[tuple[Finding, ...], ...]:
        if not new and not self.calls:
            return ()
        state = self._state
        await state.renew_policy()
        await origins.trace(state, self.calls, self.size)
        facts = {call_id: programs.facts(program) for call_id, program in state.programs.items()}
        cases = [pending.case(state.toolbox, facts.get(pending.call.program_id or "")) for pending in self.calls]
        judgement = await doubt.judge(state.policy, state.scene(), [facts[program.call_id] for program in new], cases)

        def decide() -> None:
            # Equal decisions become one object, which the settlement works on once.
            alike: dict[CallDecision, CallDecision] = {}
            for pending, decision in zip(self.calls, judgement.calls, strict=True):
                pending.decide(state, alike.setdefault(decision, decision))

        await run_by_size(self.size, decide)
        # Blocks come last, so that one which was added meanwhile counts.
        for pending in self.calls:
            if block := state.blocks.on_call(state.audit, pending.call):
                pending.decision = replace(pending.decision, findings=(block, *pending.decision.findings))
        return judgement.programs

    def answers(self) -> Answers:
        calls = (pending for pending in self.calls if not pending.carrier)
        return {call.index: call.finding for call in calls if call.finding or call.is_unasked}

    @property
    def is_large(self) -> bool:
        return max(len(self.calls), len(self.response.output)) > SLICE

    def programs(self) -> list[ProgramRecord]:
        """Returns those that made or are carried by its calls."""
        known, named = self._state.programs, dict.fromkeys(pending.program_id for pending in self.calls)
        return [known[call_id] for call_id in named if call_id in known]

    def _attributed(self, call: Call, running: dict[str, None]) -> Call:
        """A call that names no caller counts against the program that may have made it."""
        state = self._state
        if call.caller == "unknown" and (tool := state.toolbox.declaration(call)):
            hosted = tool.kind == "builtin" and tool.hosted and not tool.fixed_callers
            callers = (hosted and state.enforcing and state.toolbox.offered.get(tool.name)) or tool.callers
            if running and "programmatic" in callers:
                caller = "programmatic" if hosted and "direct" not in callers else call.caller
                return replace(call, caller=caller, program_id=next(reversed(running)))
            if hosted:
                return replace(call, caller="direct")
        return call

    async def _sight_client_programs(self) -> None:
        state = self._state
        self.calls = await carried.with_inner_calls(state, self.calls, len(self.response.output))
        self.size += sum(_size(pending.call) for pending in self.calls if pending.carrier)
        # Of two calls with one id, the first has the source.
        sources: dict[str, str] = {}
        for pending in self.calls:
            if pending.carries:
                sources.setdefault(pending.call.call_id, pending.carries.source)
        await self._sight([Program(call_id=id, source=source) for id, source in sources.items()], by_client=True)
        carriers = ((pending.call.call_id, pending.carries) for pending in self.calls if pending.carries)
        state.carried = {call_id: (state.programs[call_id].id, program.tools) for call_id, program in carriers}

    async def _sight(self, items: Sequence[Program], *, by_client: bool = False) -> None:
        state, new = self._state, []
        for item in items:
            program = programs.sight(new_id("program"), item, state, time.time())
            program.by_client = by_client
            paused = state.programs.get(item.call_id)
            # A paused program that upstream shows again keeps its budget.
            if paused is None or paused.sha256 != program.sha256:
                state.programs[item.call_id] = program
                new.append((program, item.source))
        if new:
            self.started += await programs.read(state, new)

    async def _find_strays(self) -> None:
        state = self._state
        named = {pending.call.program_id for pending in self.calls} | {output.call_id for output in self.outputs}
        if strays := [call_id for call_id in named if call_id and call_id not in state.programs]:
            found = await state.store.run(lambda tx: [find_program(tx, state.principal, stray) for stray in strays])
            self.strays = set(strays)
            own = (program for program in found if program and not state.asker.is_foreign_to(program.asker))
            state.programs |= {program.call_id: program for program in own}


def _size(item: Item) -> int:
    if isinstance(call := item.call if isinstance(item, Observed) else item, Call):
        return _ITEM_BYTES + len(call.tool) + len(call.call_id) + size_of(call)
    return _ITEM_BYTES + len(item.source) if isinstance(item, Program) else 0
