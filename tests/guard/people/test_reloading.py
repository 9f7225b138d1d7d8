"""Clients, approvers and operators change with no restart."""

import json
from hashlib import sha256

import pytest
from websockets.exceptions import ConnectionClosed

from tests.guard.people.conftest import POLICY
from tests.support.canned import new_id
from tests.support.dialogue import Dialogue, Refusal, http
from tests.support.gateway import Gateway, eventually
from tests.support.staff import AdminClient, approver, meanwhile, token

STAFF = [approver("on-call"), approver("acme-desk", tenants=["acme"])]


def client(key):
    return {"name": key, "key_sha256": sha256(key.encode()).hexdigest()}


@pytest.fixture(scope="module")
def gateway(puppet, tmp_path_factory):
    config = {"approvers": STAFF}
    gateway = Gateway(tmp_path_factory.mktemp("gateway"), puppet.url, POLICY, config=config).start()
    yield gateway
    gateway.kill()


@pytest.fixture
def rewrite(gateway):
    def rewrite(event="settings.loaded", **config):
        count = len(gateway.events(event))
        (gateway.folder / "gateway.yaml").write_text(json.dumps({"approvers": STAFF, **config}))
        return eventually(lambda: gateway.events(event)[count:])[0]

    return rewrite


def test_revoking_the_last_key_ends_what_it_has_open_and_admits_nobody(gateway, puppet, rewrite):
    key = new_id("app")
    assert rewrite(clients=[client(key)])["changes"] == [f"clients.{key} added"]
    dialogue = Dialogue(gateway, puppet, ["refund"], key=key).add("Pay.")
    with dialogue.socket() as socket:
        asking = meanwhile(dialogue.calls, "refund", amount=500)
        eventually(lambda: AdminClient(gateway).listed("holds"))
        assert rewrite()["changes"] == [f"clients.{key} removed"]
        with pytest.raises(ConnectionClosed) as closed:
            socket.response()
    assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (1008, "invalid_api_key")
    assert asking.exception().code == "invalid_api_key"
    assert gateway.events("hold.closed")[-1]["outcome"] == "abandoned"
    with pytest.raises(Refusal, match="invalid_api_key"):
        dialogue.fork(key="any").send()


def test_a_key_file_is_followed_and_a_bad_edit_changes_nothing(gateway, puppet, rewrite):
    clients = [{"name": "app", "key_file": "app.key"}]
    assert "app.key" in rewrite("settings.rejected", clients=clients)["message"]
    assert AdminClient(gateway).listed("holds") == []
    for key in ("first-key", "second-key"):
        (gateway.folder / "app.key").write_text(key)
        eventually(lambda key=key: gateway.post({"model": "m", "input": "Hi"}, api_key=key).is_success)
    assert gateway.post({"model": "m", "input": "Hi"}, api_key="first-key").status_code == 401


def test_an_empty_file_revokes_nobody(gateway, rewrite):
    rewrite(approvers=[*STAFF, approver("stays")])
    (gateway.folder / "gateway.yaml").write_text("")
    eventually(lambda: any("is empty" in event["message"] for event in gateway.events("settings.rejected")))
    assert AdminClient(gateway, "stays").listed("holds") == []


def test_a_revoked_approver_loses_the_api_and_an_open_page(gateway, rewrite):
    rewrite(approvers=[*STAFF, approver("temp")])
    with http().stream("GET", f"{gateway.admin}/events", headers={"authorization": f"Bearer {token('temp')}"}) as page:
        lines = page.iter_lines()
        assert next(lines) == "data: 0"
        rewrite()
        assert len(list(lines)) < 5
    assert AdminClient(gateway, "temp")("GET", "/api/holds").status_code == 401


def test_operators_are_those_named_and_keep_to_their_tenants(gateway, rewrite):
    rewrite(operators=["acme-desk"])

    def status(name, **names):
        return AdminClient(gateway, name)("POST", "/api/blocks", reason="Why.", **names).status_code

    assert [status("on-call", user="eve"), status("acme-desk", user="eve")] == [403, 403]
    assert [status("acme-desk", tenant="globex"), status("acme-desk", tenant="acme", user="eve")] == [403, 201]
