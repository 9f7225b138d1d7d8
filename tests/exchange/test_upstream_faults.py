"""A broken upstream releases no call, and upstream's own errors pass."""

import json
import socket
import threading

import pytest

from tests.proxy.shared_gateway import POLICY, Application, assert_no_trace, failure, request, streamed_or_not
from tests.support.canned import Reply, as_asked, as_json, as_stream, call, events, frame, response

CALL = call("echo")
WHOLE = json.dumps(response(CALL)).encode()
*MOST, LAST = events(response(CALL))

BROKEN_BODIES = {
    "empty": Reply(b""),
    "HTML": Reply(b"<html>" + WHOLE),
    "cut short": Reply(WHOLE[:-1]),
    "a cut connection": Reply(WHOLE, cut=True),
    "a repeated key": Reply(WHOLE[:-1] + b',"output":[]}'),
    "no id": as_json({"output": [CALL]}),
    "output as an object": as_json(response(output=CALL)),
    "arguments as an object": as_json(response(CALL, {**call("echo"), "arguments": {}})),
    "one call id twice": as_json(response(CALL, {**CALL, "name": "wipe"})),
    "negative usage": as_json(response(CALL, usage={"input_tokens": -1})),
    "a coding that was not asked for": Reply(WHOLE, headers={"content-encoding": "br"}),
    "damaged gzip": Reply(WHOLE, headers={"content-encoding": "gzip"}),
    "a stream": as_stream([*MOST, LAST]),
}
BROKEN_STREAMS = {
    "empty": as_stream([]),
    "JSON": Reply(WHOLE + b"\n\n"),
    "no last event": as_stream(MOST),
    "a cut connection": as_stream(MOST, cut=True),
    "cut inside the last event": as_stream([*MOST, frame(LAST)[:-9]], cut=True),
    "an event that is not JSON": as_stream([*MOST[:2], b"data: " + WHOLE[:-1] + b"\n\n", *MOST[2:], LAST]),
    "a line that is no field": as_stream([*MOST[:2], WHOLE + b"\n\n", *MOST[2:], LAST]),
    "an item with no index": as_stream([*MOST[:2], {"type": "response.output_item.done", "item": CALL}, LAST]),
    "no response in the last event": as_stream([*MOST, {"type": "response.completed"}]),
}


@pytest.mark.parametrize("case", BROKEN_BODIES)
def test_a_broken_body_is_a_502(app, upstream, case):
    upstream.play(BROKEN_BODIES[case])
    reply = app.post(request())
    assert (reply.status_code, failure(reply)["type"], app.verdicts()) == (502, "upstream_error", [])
    assert_no_trace(reply, CALL)


@pytest.mark.parametrize("case", BROKEN_STREAMS)
def test_a_broken_stream_is_an_error(app, upstream, case):
    upstream.play(BROKEN_STREAMS[case])
    reply = app.post(request(stream=True))
    assert (failure(reply)["type"], app.verdicts()) == ("upstream_error", [])
    assert_no_trace(reply, CALL)


def test_a_redirect_is_followed_by_nobody(app, upstream):
    upstream.play(Reply(status=307, headers={"location": f"{upstream.url}/elsewhere"}))
    reply = app.post(request())
    assert (reply.status_code, reply.headers.get("location"), len(upstream.requests)) == (502, None, 1)


@streamed_or_not
def test_a_retry_hint_passes(app, upstream, stream):
    hints = {"retry-after": "7", "retry-after-ms": "7000", "x-request-id": "req_9", "x-should-retry": "true"}
    busy = as_json({"error": {"code": "rate_limit_exceeded"}}, 429, hints)
    upstream.play(busy)
    reply = app.post(request(stream=stream))
    assert (reply.status_code, reply.content, len(upstream.requests)) == (429, busy.data, 1)
    assert {name: reply.headers[name] for name in hints} == hints


@streamed_or_not
def test_an_error_on_the_gateway_s_own_request_reaches_the_application(app, upstream, stream):
    denied, error = call("wipe"), {"code": "rate_limit_exceeded", "message": "Slow down."}
    upstream.play(as_asked(response(denied)), as_json({"error": error}, 429))
    reply = app.post(request(stream=stream))
    assert failure(reply) == error
    assert_no_trace(reply, denied)


def test_a_silent_upstream_is_a_504(serve, upstream):
    app, never = Application(serve(upstream.url, POLICY, "--upstream-timeout", "0.3"), upstream), threading.Event()
    upstream.play(Reply([never]), as_stream([*MOST, never]))
    plain, streamed = app.post(request()), app.post(request(stream=True))
    never.set()
    assert (plain.status_code, failure(streamed)["code"]) == (504, "UPSTREAM_TIMEOUT")
    assert_no_trace(streamed, CALL)


def test_an_upstream_that_is_down_is_a_502_that_quotes_no_url(serve):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        gateway = serve(f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", POLICY)
        replies = [gateway.post(request(), f"{path}?token=planted") for path in ("/responses", "/embeddings")]
    assert [reply.status_code for reply in replies] == [502, 502]
    messages = {reply.json()["error"]["message"] for reply in replies}
    assert messages == {"The connection to upstream failed (Connection refused)."}
    assert "planted" not in "".join([gateway.stderr.read_text(), *(reply.text for reply in replies)])
