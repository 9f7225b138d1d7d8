"""A program that must not end well does not, however its last response is asked for."""

import pytest

from tests.guard.mailroom import TOKEN
from tests.support.canned import call, function, message, program, program_output
from tests.support.dialogue import RESPONSES, Refusal, http

pytestmark = pytest.mark.parametrize("transport", RESPONSES)


@pytest.fixture(autouse=True)
def declare(dialogue):
    dialogue.tools = [{"type": "programmatic_tool_calling"}, function("look", "programmatic")]


def paused(dialogue, *before):
    """A program, whose one call has been answered."""
    started = program("text(await tools.look({}));")
    made = call("look", by=started)
    dialogue.send([*before, started, made])
    dialogue.add({"type": "function_call_output", "call_id": made["call_id"], "caller": made["caller"], "output": "{}"})
    return started


@pytest.mark.parametrize("sizes", [(0, 1200), (600, 600)], ids=["alone", "with an earlier program's"])
def test_output_over_the_run_s_budget_is_never_shown(dialogue, sizes):
    first = paused(dialogue.add("Write."))
    second = paused(dialogue, program_output(first, "a" * sizes[0]))
    with pytest.raises(Refusal, match="BYTE_BUDGET_EXCEEDED"):
        dialogue.send([program_output(second, "z" * sizes[1]), message("Done.")])
    assert ("a" * sizes[0] in str(dialogue.seen), "z" * 100 in str(dialogue.seen)) == (True, False)


@pytest.mark.parametrize("memory", ["replay", "previous_response_id", "conversation"])
def test_a_stop_during_the_last_response_withholds_the_answer(dialogue):
    started = paused(dialogue.add("Look."))
    programs, operator = f"{dialogue.gateway.admin}/api/programs", {"authorization": f"Bearer {TOKEN}"}
    [known] = http().get(programs, params={"principal": dialogue.principal}, headers=operator).json()["data"]

    def stopped_meanwhile():
        http().post(f"{programs}/{known['id']}/stop", json={}, headers=operator).raise_for_status()
        return [program_output(started), message("The answer.")]

    with pytest.raises(Refusal) as refusal:
        dialogue.send(stopped_meanwhile)
    assert refusal.value.code == "PROGRAM_STOPPED"
    assert [event.get("api") for event in dialogue.events("program.ended")] == ["responses"]
    if dialogue.transport in ("json", "background"):  # A stream's text flows at once.
        assert "The answer." not in str(dialogue.seen)
