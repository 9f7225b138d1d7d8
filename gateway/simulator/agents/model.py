"""The scripted model, as a generator: it yields each move of a turn, and is sent the outputs of its calls."""

import json
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial

from gateway.simulator import sandbox
from gateway.simulator.agents.tools import run_programs
from gateway.simulator.items import Item
from gateway.simulator.script import McpTool, Script, ScriptedCall, Step
from gateway.simulator.tools import Reach

_MCP = "mcp:"


@dataclass(frozen=True)
class Say:
    text: str
    phase: str = "final_answer"


@dataclass(frozen=True)
class AgentCall:
    name: str
    arguments: str
    server: str | None = None
    hosted: McpTool | None = None  # None with a server: the session has no such tool


@dataclass(frozen=True)
class Pause:
    calls: list[AgentCall]
    written: str | None  # what the model wrote to bring it about: nothing, when a program merely goes on


Moves = Generator[Say | Pause, list[str], None]
_Work = Generator[Say | Pause, list[str], str | None]


def play(script: Script, message: str, tools: Callable[[], list[Item]]) -> Moves:
    """Functions and MCP servers are looked up again at each step, but programs are on or off for a whole turn."""
    programs = run_programs(tools()) or script.unruly
    *steps, last = script.steps_for(message)
    output: str | None = ""
    for step in steps:
        if step.say is not None:
            yield Say(step.words(output), "commentary")
        elif step.program is not None and not programs:
            yield Say("I cannot run a program: programmatic_tool_calling is disabled.")
            return
        elif (output := (yield from _StepRunner(script, tools()).work(step))) is None:
            return
    yield Say(last.words(output))


class _StepRunner:
    """Does one step with the tools that the session had when the step began."""

    def __init__(self, script: Script, tools: list[Item]) -> None:
        self._script = script
        self._hosted = {
            f"{_MCP}{tool['server_label']}.{name}": hosted
            for tool in tools
            if tool["type"] == "mcp"
            for name, hosted in script.mcp_servers.get(tool["server_label"], {}).items()
            if tool.get("allowed_tools") is None or name in tool["allowed_tools"]
        }
        functions = {tool["name"]: "function" for tool in tools if tool["type"] == "function"}
        self._reach = Reach(functions | dict.fromkeys(self._hosted, "mcp"), [], script.unruly)

    def work(self, step: Step) -> _Work:
        if step.calls is not None:
            return self._calls(step.calls)
        return self._code(step.program or step.direct or "", is_program=step.program is not None)

    def _calls(self, calls: list[ScriptedCall]) -> _Work:
        if refusal := self._reach.refusal(call.name for call in calls):
            yield Say(refusal)
            return None
        wanted = [self._wanted(call.name, call.text) for call in calls]
        return json.dumps((yield Pause(wanted, _written(wanted))), ensure_ascii=False)

    def _code(self, code: str, is_program: bool) -> _Work:
        answered: list[list[str]] = []
        while True:
            # A QuickJS context cannot move between threads, so each resume is a re-run against the outputs so far.
            recorded = partial(_next_outputs, iter(answered))
            outcome = sandbox.run(code, self._reach, recorded, self._script.program_seconds)
            if isinstance(outcome, sandbox.Ended):
                return outcome.result
            wanted = [self._wanted(self._qualified(call.name), call.payload) for call in outcome.calls]
            written = _written(wanted) if not is_program else None if answered else code
            answered.append((yield Pause(wanted, written)))

    def _qualified(self, name: str) -> str:
        return _MCP + name if name.rpartition(".")[0] in self._script.mcp_servers else name

    def _wanted(self, name: str, arguments: str) -> AgentCall:
        if not name.startswith(_MCP):
            return AgentCall(name, arguments)
        server, _, tool = name.removeprefix(_MCP).partition(".")
        return AgentCall(tool, arguments, server, self._hosted.get(name))


def _next_outputs(answered: Iterator[list[str]], calls: object) -> list[str] | None:
    return next(answered, None)


def _written(calls: list[AgentCall]) -> str:
    return "".join(call.name + call.arguments for call in calls)
