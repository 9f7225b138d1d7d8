"""Starts and resumes programs. Nothing is kept between requests: a resume is a re-run against recorded outputs."""

from dataclasses import asdict

from gateway.simulator import sandbox
from gateway.simulator.errors import Rejected
from gateway.simulator.history import Program
from gateway.simulator.hosted import HostedTools
from gateway.simulator.issuing import Issuer
from gateway.simulator.items import Item, new_id
from gateway.simulator.replay import Replay
from gateway.simulator.seals import new_call_id, seal, unseal
from gateway.simulator.tools import Reach


def start(code: str, reach: Reach, seconds: float, host: HostedTools) -> list[Item]:
    """The program's item, then its calls up to the first pause, or up to its output."""
    call_id = new_call_id()
    # The fingerprint carries the tools, so a re-run sees what the first run saw even if the request's list changes.
    fingerprint = seal({"call_id": call_id, "code": code, "reach": asdict(reach)})
    item = {"id": new_id("cm"), "type": "program", "call_id": call_id, "code": code, "fingerprint": fingerprint}
    written = [item]
    issuer = Issuer(Replay([], f"program {call_id}"), host, written.extend, call_id)
    outcome = sandbox.run(code, reach, issuer.answer, seconds)
    return written + _ending(call_id, outcome)


def resume(program: Program, seconds: float, host: HostedTools | None = None) -> list[Item]:
    """The program's next calls or its output, once the history has proved to be what the program really did."""
    call_id, code = program.item["call_id"], program.item["code"]
    sealed = unseal(program.item["fingerprint"])
    if not isinstance(sealed, dict) or (sealed.get("call_id"), sealed.get("code")) != (call_id, code):
        raise Rejected(f"The fingerprint of program {call_id} does not match its code.", code="invalid_value")
    replay = Replay(program.calls, f"program {call_id}")
    written: list[Item] = []
    # A program's first calls came in the same response as the program, so no honest history has one without the other.
    may_go_on = program.calls and not program.output
    answer = Issuer(replay, host, written.extend, call_id).answer if may_go_on else replay.answer
    outcome = sandbox.run(code, Reach(**sealed["reach"]), answer, seconds)
    replay.check_used_up()
    if isinstance(outcome, sandbox.Paused) and not may_go_on:
        raise replay.missing(outcome.calls[0])
    return written + _ending(call_id, outcome)


def _ending(call_id: str, outcome: sandbox.Paused | sandbox.Ended) -> list[Item]:
    if isinstance(outcome, sandbox.Paused):
        return []
    status, result = outcome.status, outcome.result
    return [{"id": new_id("cmo"), "type": "program_output", "status": status, "call_id": call_id, "result": result}]
