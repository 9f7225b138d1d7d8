import openai
import pytest

from gateway.simulator import Script, Simulator, serving
from tests.simulator.agents_application import LOOKUP, result, send, start

SCRIPT = Script.model_validate({"turns": [{"steps": [{"calls": [{"name": "lookup"}]}]}]})


def chat(client):
    request = {"model": "m", "tools": [{"type": "function", "function": {"name": "lookup"}}]}
    messages = [{"role": "user", "content": "Go."}]
    asked = client.chat.completions.create(**request, messages=messages)
    message = asked.choices[0].message
    messages += [message.to_dict(), {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "ok"}]
    return (
        asked.usage.completion_tokens
        + client.chat.completions.create(**request, messages=messages).usage.completion_tokens
    )


def agents(client):
    session = start(client.beta.agents, LOOKUP)
    return send(client.beta.agents, session, result(session.required_actions[0])).usage.output_tokens


@pytest.mark.parametrize("converse", [chat, agents])
def test_the_other_apis_are_counted_and_their_records_are_bounded(converse):
    sim = Simulator(SCRIPT, keep=2)
    with serving(sim) as url, openai.OpenAI(base_url=url, api_key="test", max_retries=0) as client:
        written = sum(converse(client) for _ in range(3))
    assert [len(sim.requests), len(sim.calls), len(sim.results)] == [2, 2, 2]
    assert (sim.totals.responses, sim.totals.calls, sim.totals.output_tokens) == (6, 3, written)


def test_the_tools_of_a_chat_completion_are_recorded(sim, client):
    sim.script = SCRIPT
    chat(client)
    assert sim.offered == {"lookup": {"type": "function", "function": {"name": "lookup"}}}


def test_conversations_that_no_response_uses_are_bounded_too():
    with serving(Simulator(SCRIPT, keep=2)) as url, openai.OpenAI(base_url=url, api_key="test") as client:
        first, *_ = (client.conversations.create() for _ in range(3))
        with pytest.raises(openai.NotFoundError):
            client.conversations.retrieve(first.id)
