"""The scripted model. It walks the turn's steps from the top on every request, passing those the history has done."""

import json

from gateway.simulator import items, programs, sandbox
from gateway.simulator.history import UserTurn, read_turns
from gateway.simulator.hosted import HostedTools
from gateway.simulator.issuing import Issuer
from gateway.simulator.items import Item
from gateway.simulator.replay import Replay
from gateway.simulator.script import Script, ScriptedCall
from gateway.simulator.tools import Toolbox


def next_items(script: Script, history: list[Item], toolbox: Toolbox) -> list[Item]:
    host = HostedTools(script, toolbox)
    opening = [*toolbox.new_listings, *host.run_approved(history)]
    *earlier, turn = read_turns(history + opening, toolbox)
    # Programs that ended long ago are re-run too, so a history must stay whole on every later turn.
    for program in (program for past in earlier for program in past.programs):
        programs.resume(program, script.program_seconds)
    resumed = {p.item["call_id"]: programs.resume(p, script.program_seconds, host) for p in turn.programs}
    return opening + _Walk(script, turn, toolbox, host, resumed).to_next_pause()


class _Walk:
    """Each step returns its output, or None when the response must end there."""

    def __init__(
        self, script: Script, turn: UserTurn, toolbox: Toolbox, host: HostedTools, resumed: dict[str, list[Item]]
    ) -> None:
        self._script = script
        self._turn = turn
        self._toolbox = toolbox
        self._host = host
        self._resumed = resumed
        self._programs = iter(turn.programs)
        self._messages = turn.messages
        self._replay = Replay(turn.direct_calls, "the model")
        self._direct = Issuer(self._replay, host, self._write)
        self._items: list[Item] = []

    def to_next_pause(self) -> list[Item]:
        *steps, last = self._script.steps_for(self._turn.message)
        output: str | None = ""
        for step in steps:
            if step.program is not None:
                output = self._program(step.program)
            elif step.direct is not None:
                output = self._direct_work(step.direct)
            elif step.calls is not None:
                output = self._calls(step.calls)
            else:
                self._comment(step.words(output))
            if output is None:
                return self._items
        self._write([items.message(last.words(output))])
        return self._items

    def _program(self, code: str) -> str | None:
        program = next(self._programs, None)
        if program and program.output:
            return str(program.output["result"])
        if program:
            self._items += self._resumed[program.item["call_id"]]
        elif self._toolbox.runs_programs or self._script.unruly:
            reach = self._toolbox.reach("programmatic", self._script.unruly)
            self._write(programs.start(code, reach, self._script.program_seconds, self._host))
        else:
            self._write([items.message("I cannot run a program: the programmatic_tool_calling tool is not available.")])
        return self._items[-1]["result"] if self._items[-1]["type"] == "program_output" else None

    def _direct_work(self, code: str) -> str | None:
        reach = self._toolbox.reach("direct", self._script.unruly)
        outcome = sandbox.run(code, reach, self._direct.answer, self._script.program_seconds)
        return outcome.result if isinstance(outcome, sandbox.Ended) else None

    def _calls(self, scripted: list[ScriptedCall]) -> str | None:
        reach = self._toolbox.reach("direct", self._script.unruly)
        batch = [reach.call(call.name, call.text) for call in scripted]
        outputs = self._replay.answer(batch)
        if outputs is None:
            if refusal := reach.refusal(call.name for call in scripted):
                self._write([items.message(refusal)])
                return None
            outputs = self._direct.issue(batch)
        return None if outputs is None else json.dumps(outputs, ensure_ascii=False)

    def _comment(self, text: str) -> None:
        if self._messages:
            self._messages -= 1
        else:
            self._write([items.message(text, "commentary")])

    def _write(self, written: list[Item]) -> None:
        self._items += items.after_reasoning(written) if self._script.reasoning else written
