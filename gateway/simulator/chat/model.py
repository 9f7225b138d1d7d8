"""The scripted model. It walks the turn's steps from the top on every request, passing those the messages have done."""

import json
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from gateway.simulator import sandbox
from gateway.simulator.chat.messages import History
from gateway.simulator.chat.request import Offer
from gateway.simulator.items import Call
from gateway.simulator.kinds import TOOL_KINDS
from gateway.simulator.script import Script, Step
from gateway.simulator.tools import Reach

# The hosted API cannot tell that a call was cut from the messages along with its result, so that is not refused.
_NO_RESULT = "(no result)"
# Without a limit, code that loops until it gets a real result would never return.
_MOST_SKIPPED = 100


@dataclass(frozen=True)
class Answer:
    text: str | None
    calls: list[Call]


def next_answer(script: Script, history: History, offer: Offer) -> Answer:
    return _Walk(script, history, offer).to_next_pause()


class _Walk:
    """Each step returns its output, or None when the completion must end there."""

    def __init__(self, script: Script, history: History, offer: Offer) -> None:
        self._script = script
        self._steps = script.steps_for(history.message)
        self._rounds = deque(history.rounds)
        self._parallel = offer.parallel
        self._reach = Reach({} if offer.switched_off and not script.unruly else offer.kinds, [], script.unruly)
        self._skipped = 0
        self._said: list[str] = []
        self._issued: list[Call] = []

    def to_next_pause(self) -> Answer:
        output: str | None = ""
        for step in self._steps:
            if step.say is not None:
                self._said.append(step.words(output))
            elif (output := self._work(step)) is None:
                break
        return Answer("\n".join(self._said) if self._said else None, self._issued)

    def _work(self, step: Step) -> str | None:
        if step.direct is not None:
            outcome = sandbox.run(step.direct, self._reach, self._answer, self._script.program_seconds)
            return outcome.result if isinstance(outcome, sandbox.Ended) else None
        if step.calls is None:
            self._said.append("I cannot run a program: Chat Completions has no programmatic tool calling.")
            return None
        batch = [self._reach.call(call.name, call.text) for call in step.calls]
        outputs = self._answer(batch)
        if outputs is not None:
            return json.dumps(outputs, ensure_ascii=False)
        if refusal := self._reach.refusal(call.name for call in self._issued):
            self._said.append(refusal)
            self._issued = []
        return None

    def _answer(self, batch: list[Call]) -> list[str] | None:
        # An unruly model may name a built-in or MCP tool, but here it can only write a function call.
        batch = [call if call.kind in TOOL_KINDS.values() else Call(call.name, call.payload) for call in batch]
        outputs: list[str] = []
        for calls in [batch] if self._parallel else [[call] for call in batch]:
            if not self._rounds or self._skipped > _MOST_SKIPPED:
                self._issued = calls
                return None
            outputs += self._recorded(calls)
            self._said.clear()
        return outputs

    def _recorded(self, calls: list[Call]) -> list[str]:
        unused = dict(self._rounds[0].calls)
        outputs = []
        for call in calls:
            key = next((key for key, made in unused.items() if _meaning(made) == _meaning(call)), None)
            outputs.append(_NO_RESULT if key is None else self._rounds[0].outputs[key])
            if key is not None:
                del unused[key]
        if len(unused) < len(self._rounds[0].calls):
            self._rounds.popleft()
        else:
            self._skipped += 1
        return outputs


def _meaning(call: Call) -> tuple[str, object]:
    """A framework such as LangChain parses a function's arguments, and writes them out again in its own way."""
    if call.kind == TOOL_KINDS["function"]:
        with suppress(ValueError, RecursionError):
            return call.name, json.loads(call.payload or "{}")
    return call.name, call.payload
