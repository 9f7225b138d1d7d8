"""A gateway that is asked for more than it has."""

import gzip
import json
import resource
import select
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import psutil
import pytest
from websockets import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.exchange.agents.agents_gateway import in_background
from tests.exchange.responses.responses_client import TOOLS
from tests.proxy.shared_gateway import failure
from tests.support.canned import Reply, as_json, as_stream, call, events, message, response, user
from tests.support.gateway import eventually

MIB = 2**20
HEAD = b"POST /v1/responses HTTP/1.1\r\nhost: gateway\r\n"
SMALL = {"max_buffered_bytes": "8MiB", "max_connections": 3}


def asking(size, **fields):
    return {"model": "m", "store": False, "input": "x" * size, **fields}


def dial(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), 30)


def open_socket(gateway):
    return connect(f"ws{gateway.url[4:]}/responses", additional_headers={"api-key": "key"}, proxy=None)


def assert_told_to_retry(answer, code):
    assert (answer.status_code, answer.headers["retry-after"], answer.json()["error"]["code"]) == (503, "1", code)


def assert_has_all_its_room(gateway, canned):
    """This body takes all but a few percent of what `SMALL` lets requests have."""

    def fits():
        canned.play(as_json(response()))
        return gateway.post(asking(1_500_000)).status_code == 200

    eventually(fits)


@pytest.fixture
def small(client_of, canned):
    gateway = client_of(upstream=canned, **SMALL).gateway
    yield gateway
    assert_has_all_its_room(gateway, canned)


def occupy(gateway, canned, *bodies):
    """Requests that stay in flight until the result is called."""
    gate = threading.Event()
    canned.play(*(Reply([gate, json.dumps(response()).encode()]) for _ in bodies))
    keys = ["test-key", *(f"key-{number}" for number in range(1, len(bodies)))]
    asked = [in_background(partial(gateway.post, body, api_key=key)) for body, key in zip(bodies, keys, strict=True)]
    eventually(lambda: len(canned.requests) == len(bodies))
    return lambda: gate.set() or [each.result(30).status_code for each in asked]


def test_past_max_connections_it_says_to_retry_and_stays_healthy(small, canned):
    finish = occupy(small, canned, *[asking(1)] * 3)
    assert_told_to_retry(small.post(asking(1), api_key="a-fourth"), "TOO_MANY_CONNECTIONS")
    assert httpx.get(f"{small.admin}/readyz", verify=False, timeout=60).status_code == 200
    assert finish() == [200] * 3


@pytest.mark.parametrize("how", ["plain", "chunked", "gzip", "many values"])
def test_past_max_buffered_bytes_it_says_to_retry(small, canned, how):
    finish = occupy(small, canned, asking(MIB))
    body = json.dumps(asking(1, padding=[{}] * 8000) if how == "many values" else asking(MIB)).encode()
    content = {"chunked": iter([body]), "gzip": gzip.compress(body)}.get(how, body)
    headers = {"content-encoding": "gzip"} if how == "gzip" else {}
    answer = httpx.post(f"{small.url}/responses", content=content, headers=headers, verify=False, timeout=60)
    assert_told_to_retry(answer, "BUFFERS_FULL")
    assert finish() == [200]


def test_a_body_that_could_never_fit_is_not_worth_a_retry(small):
    assert small.post(asking(2 * MIB)).status_code == 413


def test_a_reply_counts(small, canned):
    canned.play(as_json(response(message("x" * 3 * MIB))))
    assert_told_to_retry(small.post(asking(1)), "BUFFERS_FULL")


def test_gated_events_count_and_those_that_pass_do_not(small, canned):
    for item, ending in ((message("Hi."), "response.completed"), (call("look"), "BUFFERS_FULL")):
        steps = events(response(item))
        at = next(index for index, event in enumerate(steps) if "delta" in event)
        canned.play(as_stream([*steps[:at], *[steps[at] | {"delta": "x" * 2000}] * 1500, *steps[at:]]))
        answer = small.post(asking(1, stream=True, tools=TOOLS))
        assert ending in answer.text
    assert (failure(answer)["code"], item["call_id"] in answer.text) == ("BUFFERS_FULL", False)


HEAVY = "," * 15_000
"""Parsed, three of these fit in `SMALL` and four do not. They take next to no room while they arrive."""


@pytest.fixture
def on_sockets(client_of):
    app = client_of(**SMALL)
    app.play({"say": "Hello."})
    yield app
    app.simulator.paused = False
    app.open.close()
    eventually(lambda: app.gateway.post(asking(1_500_000)).status_code == 200)


def filled(app):
    """A socket with one request under way and two in its queue, and the error that a fourth got."""
    app.simulator.paused = True
    queued = app.connect()
    for _ in range(4):
        queued.create(input=HEAVY)
    return queued, queued.until("error")


def test_a_socket_s_queue_counts_and_a_request_past_it_gets_an_error_frame(on_sockets):
    queued, error = filled(on_sockets)
    assert (error["status"], error["error"]["code"]) == (503, "BUFFERS_FULL")
    on_sockets.simulator.paused = False
    for _ in range(3):
        queued.until("response.completed")
    assert queued.response(input=HEAVY * 2)["status"] == "completed"
    assert on_sockets.simulator.totals.responses == 4


def test_a_socket_s_unfinished_frame_counts_and_one_past_the_room_closes_it(on_sockets):
    filled(on_sockets)
    # The head of a masked text frame of 2 MiB, and half of it: too much only beside the other socket's queue.
    start = b"\x81\xff" + (2 * MIB).to_bytes(8) + bytes(4) + b"x" * MIB
    with open_socket(on_sockets.gateway) as unfinished:
        with suppress(OSError):
            unfinished.socket.sendall(start)
        with pytest.raises(ConnectionClosed) as closed:
            unfinished.recv()
    assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (1013, "BUFFERS_FULL")


def test_one_client_s_sockets_leave_room_for_another_s(on_sockets):
    with open_socket(on_sockets.gateway), open_socket(on_sockets.gateway):
        with pytest.raises(InvalidStatus, match="503"):
            open_socket(on_sockets.gateway)
        assert on_sockets.connect().response(input="Hello.")["status"] == "completed"


def test_a_message_of_endless_fragments_closes_its_socket(on_sockets):
    with open_socket(on_sockets.gateway) as endless, pytest.raises(ConnectionClosed):
        endless.send("x" * MIB for _ in range(60))


@pytest.mark.parametrize("listener", ["url", "admin"])
@pytest.mark.parametrize("start", [b"", HEAD, HEAD + b"content-length: 9999\r\n\r\n"], ids=["silent", "head", "body"])
def test_a_slow_client_times_out_though_it_keeps_sending(client_of, canned, listener, start):
    gateway = client_of(upstream=canned, client_timeout=0.4).gateway
    with dial(getattr(gateway, listener)) as slow:
        slow.sendall(start.replace(b"/v1/responses", b"/login") if listener == "admin" else start)
        with suppress(ConnectionError):
            eventually(lambda: select.select([slow], [], [], 0.05)[0] or (start and slow.sendall(b"x")))
        assert slow.recv(12) == b"HTTP/1.1 408"


def test_a_slow_upstream_is_not_held_against_the_client(client_of, canned):
    gateway = client_of(upstream=canned, client_timeout=0.4).gateway
    finish = occupy(gateway, canned, asking(1))
    with dial(gateway.url) as clock:
        assert clock.recv(12) == b"HTTP/1.1 408"
    assert finish() == [200]


def test_a_client_that_never_reads_is_dropped(client_of, canned):
    gateway = client_of(upstream=canned, client_timeout=0.4).gateway
    canned.play(Reply([b"x" * MIB] * 64))
    with dial(gateway.url) as deaf:
        deaf.sendall(b"GET /v1/files/f/content HTTP/1.1\r\nhost: gateway\r\n\r\n")
        eventually(lambda: canned.requests)
        process = psutil.Process(gateway.process.pid)
        eventually(lambda: deaf.getsockname() not in [each.raddr for each in process.net_connections()])


@pytest.mark.parametrize("rest", [b"a: " + b"x" * 70_000, b"a: b\r\n" * 300 + b"\r\n"], ids=["long", "many"])
def test_a_head_has_a_limit(small, rest):
    with dial(small.url) as connection:
        connection.sendall(HEAD + rest)
        assert connection.recv(12) == b"HTTP/1.1 431"


SHAPES = {
    "text": lambda: asking(8 * MIB),
    "wide text": lambda: {**asking(0), "input": "x" * 4 * MIB + "\N{ROCKET}"},
    "messages": lambda: {**asking(0), "input": [user("x")] * 40_000},
    "empty items": lambda: {**asking(0), "input": [{}] * 50_000},
    "numbers": lambda: asking(1, padding=[0.5] * 200_000),
}


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc.")
@pytest.mark.parametrize("shape", SHAPES)
def test_resident_memory_grows_by_less_than_the_limit(serve, canned, shape):
    gateway = serve(canned.url, {}, "--max-buffered-bytes", "128MiB")
    status, body = Path(f"/proc/{gateway.process.pid}/status"), json.dumps(SHAPES[shape]()).encode()

    def peak():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024

    canned.play(as_json(response()))
    gateway.post(asking(1))
    before, gate = peak(), threading.Event()
    canned.play(*(Reply([gate, json.dumps(response()).encode()]) for _ in range(32)))
    with ThreadPoolExecutor(32) as pool:
        asked = [pool.submit(gateway.post, body) for _ in range(32)]
        eventually(lambda: len(canned.requests) + sum(each.done() for each in asked) == 32, 90)
        gate.set()
    assert {each.result().status_code for each in asked} == {200, 503}
    print(shape, len(canned.requests), (peak() - before) // MIB, before // MIB)
    assert peak() - before < 128 * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="It reads another process's limit.")
def test_the_descriptor_limit_is_raised(serve, canned):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, hard))
    try:
        gateway = serve(canned.url, {})
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE) == (hard, hard)
