"""Blocks and tiers on the Agents API."""

import json

import pytest

from tests.exchange.agents.agents_gateway import GOOD, WRITE, AgentsGateway, calls, in_background, refused
from tests.guard.people.conftest import TIERS
from tests.simulator.agents_application import CANCEL
from tests.support.gateway import Gateway, eventually
from tests.support.staff import CONFIG, AdminClient

PAY = ("refund", {"amount": 5000})
POLICY = {"tools": {"*": WRITE, "refund": {**WRITE, "approval": TIERS}}}


@pytest.fixture(scope="module")
def gateway(upstream, tmp_path_factory):
    gateway = Gateway(tmp_path_factory.mktemp("gateway"), upstream.url, POLICY, config=CONFIG).start()
    yield gateway
    gateway.kill()


@pytest.fixture
def client(upstream, gateway):
    upstream.reset()
    client = AgentsGateway(upstream, gateway)
    yield client
    client.close()


def test_a_hold_needs_two_people(client, gateway):
    client.play(calls(PAY), {"say": "Done."})
    asking = in_background(client.stream().get_final_result)
    hold = AdminClient(gateway).hold_of(client)
    assert (AdminClient(gateway, "ada").decide(hold), client.ran) == ("pending", [])
    assert AdminClient(gateway, "bo").decide(hold) == "approved"
    assert (asking.result(30).output_text, client.ran) == ("Done.", [PAY])


def test_a_blocked_tool_is_denied(client, gateway):
    client.play(calls(PAY), calls(PAY, GOOD), {"say": "Done."})
    asking = in_background(client.stream().get_final_result)
    AdminClient(gateway).hold_of(client)
    AdminClient(gateway).block(principal=client.principal, tool="refund")
    asking.result(30)
    assert (client.ran, sorted(client.told())) == ([GOOD], ["BLOCKED", "BLOCKED", "ok"])


def test_a_block_cancels_the_turn_of_an_open_stream(client, gateway):
    client.play(calls(PAY, GOOD), {"say": "Done."})
    asking = in_background(client.stream(extra_headers={"x-ptc-tenant": client.key}).get_final_result)
    AdminClient(gateway).hold_of(client)
    AdminClient(gateway).block(tenant=client.key)
    asking.exception(30)
    eventually(lambda: CANCEL in client.held().events)
    assert (client.ran, client.codes()[-1]) == ([], "BLOCKED")


def test_a_blocked_tenant_s_session_can_only_be_cancelled(client, gateway):
    client.play(calls(GOOD))
    session = client.start(extra_headers={"x-ptc-tenant": client.key})
    AdminClient(gateway).block(tenant=client.key)
    [action] = client.held().required_actions
    answer = {"type": "agent.session.input.tool_result", "success": True, "output": "ok"}
    answer |= {key: action[key] for key in ("call_id", "turn_id")}
    with refused("BLOCKED"):
        client.agents.sessions.retrieve(session.id)
    with refused("BLOCKED"):
        client.agents.sessions.events.create(session.id, events=[answer])
    client.agents.sessions.events.create(session.id, events=[CANCEL])
    assert client.held().events[-1] == CANCEL


def test_a_key_that_is_no_longer_admitted_loses_its_stream(upstream, serve, request):
    client = AgentsGateway(upstream, gateway := serve(upstream.url, POLICY, config=CONFIG))
    request.addfinalizer(client.close)
    client.play(calls(PAY))
    asking = in_background(client.stream().get_final_result)
    AdminClient(gateway).hold_of(client)
    others = [{"name": "other", "key_sha256": "a" * 64}]
    (gateway.folder / "gateway.yaml").write_text(json.dumps(CONFIG | {"clients": others}))
    assert asking.exception(30)
    assert eventually(lambda: client.codes("request.refused")) == ["invalid_api_key"]
