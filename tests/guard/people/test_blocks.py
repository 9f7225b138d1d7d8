"""Blocks, on every transport."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve as websockets_server

from gateway.facts.times import timestamp
from tests.support.canned import call, function, program, result
from tests.support.dialogue import Refusal, every_transport, http
from tests.support.gateway import eventually
from tests.support.staff import CONFIG, AdminClient, meanwhile, token


@contextmanager
def blocked():
    with pytest.raises(Refusal) as caught:
        yield
    assert (caught.value.code, "Incident" in caught.value.message) == ("BLOCKED", False)


@every_transport
def test_a_request_with_no_tools_is_refused_until_the_block_is_lifted(begin, admin):
    dialogue, id = begin(tools=[], user="eve"), admin.block(user="eve")
    with blocked():
        dialogue.send()
    assert dialogue.puppet.received == []
    assert dialogue.codes("request.refused") == ["BLOCKED"]
    assert begin().send()
    admin.lift(id)
    assert dialogue.send()


def test_a_blocked_client_reaches_no_route(dialogue, admin):
    admin.block(principal=dialogue.principal)
    for path in ("/embeddings", "/conversations"):
        with blocked():
            dialogue.post(path, {})
    with pytest.raises(Exception, match="403"), dialogue.socket():
        pass


def test_a_block_needs_all_its_names(begin, admin):
    admin.block(tenant="acme", user=42)
    assert begin(user="42", tenant="globex").send()
    assert begin(user="43").send()
    with blocked():
        begin(user=" 42").send()


@every_transport
def test_a_blocked_tool_is_denied_and_the_others_pass(begin, dialogue, admin):
    admin.block(tool="ma*", tenant="acme")
    assert [dialogue.calls(name).code for name in ("mail", "look")] == ["BLOCKED", "allow"]
    assert begin(tenant="globex").calls("mail").code == "allow"


def test_what_upstream_runs_is_removed_or_made_to_ask(begin, admin):
    server = {"type": "mcp", "server_label": "tickets", "server_url": "https://t.invalid", "require_approval": "never"}

    def sent():
        (dialogue := begin([{"type": "web_search"}, server])).send()
        return [(tool["type"], tool.get("require_approval")) for tool in dialogue.puppet.received[0]["tools"]]

    assert sent() == [("web_search", None), ("mcp", "never")]
    admin.block(tool="builtin:web_search"), admin.block(tool="mcp:tickets.search")
    assert sent() == [("mcp", "always")]


@every_transport
def test_a_response_that_is_under_way_releases_nothing(dialogue, admin):
    with blocked():
        dialogue.send(lambda: admin.block(user=dialogue.user) and [call("look")])
    assert [*dialogue.codes(), *dialogue.codes("request.refused")] == ["BLOCKED"]


def test_a_running_program_is_not_resumed(begin, admin):
    dialogue, source = begin([{"type": "programmatic_tool_calling"}, function("look", "programmatic")]), program()
    *_, made = dialogue.send([source, call("look", by=source)])
    admin.block(user=dialogue.fields.pop("user"))
    with blocked():
        dialogue.add(result(made)).send()


def test_an_open_socket_is_refused_its_next_request(dialogue, admin):
    dialogue.puppet.play()
    with dialogue.socket() as socket:
        socket.send("create", **dialogue.body())
        socket.response()
        admin.block(principal=dialogue.principal)
        socket.send("create", **dialogue.body())
        with blocked():
            socket.response()
    assert len(dialogue.puppet.received) == 1


def test_a_socket_that_passes_unread_is_closed(serve):
    with websockets_server(lambda socket: [socket.send(frame) for frame in socket], "127.0.0.1", 0) as echo:
        meanwhile(echo.serve_forever)
        upstream = f"http://127.0.0.1:{echo.socket.getsockname()[1]}/v1"
        gateway = serve(upstream, {}, config=CONFIG | {"pass_routes": ["/v1/realtime"]})
        url = gateway.url.replace("http", "ws", 1) + "/realtime"
        with (
            connect(url, additional_headers={"x-ptc-user": "eve"}, proxy=None) as eve,
            connect(url, additional_headers={"x-ptc-user": "ann"}, proxy=None) as ann,
        ):
            AdminClient(gateway).block(user="eve")
            with pytest.raises(ConnectionClosed, match=r"1008.*BLOCKED"):
                eve.recv(20)
            ann.send("Hello.")
            assert ann.recv(20) == "Hello."


@every_transport
@pytest.mark.parametrize("name", ["user", "tool"])
def test_a_pending_hold_closes(dialogue, admin, name):
    asking = meanwhile(dialogue.calls, "refund", amount=500)
    hold = admin.hold_of(dialogue)
    admin.block(**{name: dialogue.user if name == "user" else "refund"})
    assert admin.decide(hold) == "HOLD_CLOSED"
    if name == "tool":
        assert asking.result().code == "BLOCKED"
    else:
        with blocked():
            asking.result()


def test_a_block_outlasts_a_crash_and_ends_on_time(dialogue, gateway, admin):
    admin.block(tool="mail")
    gateway.kill()
    gateway.start()
    assert dialogue.would_call("mail").code == "BLOCKED"
    admin.block(tool="look", expires_at=timestamp(time.time() + 2))
    eventually(lambda: len(admin.listed("blocks")) == 1)
    assert dialogue.would_call("look").code == "allow"


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"user": "eve", "reason": " "},
        {"user": "eve", "tennant": "acme"},
        {"user": "eve", "tenant": ""},
        {"user": ["eve"]},
        {"user": True},
        {"user": "e" * 513},
        *({"user": "eve", "expires_at": bad} for bad in ("soon", 5, "2999-01-01T00:00", "2001-01-01T00:00Z")),
        {"user": "eve", "expires_at": "9999-12-31T23:59:59-12:00"},
    ],
)
def test_a_doubtful_block_is_refused(admin, body):
    assert admin("POST", "/api/blocks", **{"reason": "Why."} | body).json()["error"]["code"] == "BODY_INVALID"
    assert admin.listed("blocks") == []


def test_a_stranger_cannot_fill_the_log(gateway):
    for _ in range(30):
        assert http().post(f"{gateway.admin}/api/blocks").status_code == 401
    assert 1 <= len([event for event in gateway.events("admin.refused") if event["approver"] is None]) <= 20


def test_the_command_adds_lists_and_removes(gateway, admin):
    def run(*words):
        env = {"PTC_GATEWAY_TOKEN": token("ada"), "PTC_GATEWAY_ADMIN_URL": gateway.admin}
        return subprocess.check_output([sys.executable, "-m", "gateway", "blocks", *words], env=env, text=True)

    id = json.loads(run("add", "--tenant", "acme", "--tool", "mail", "--reason", "Spam\x1b[2J", "--json"))["id"]
    assert run("list").startswith(f"{id}  tenant=acme tool=mail  until lifted  added by ada: Spam\\")
    assert "  lifted  added by ada: Spam" in run("remove", id, "--reason", "Over.")
    added, removed = (event for event in gateway.events() if event.get("block_id") == id)
    assert (added["event"], added["tenant"], added["tool"], added["approver"]) == ("block.added", "acme", "mail", "ada")
    assert (removed["event"], removed["reason"], admin.listed("blocks")) == ("block.removed", "Over.", [])
