"""One client takes all that it can, and another is still served."""

import json
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

import httpx
import pytest

from tests.proxy.shared_gateway import running
from tests.support.canned import Canned, as_json, message, response
from tests.support.gateway import eventually

MIB = 2**20
POLICY = {"identity": {"tenant": ["header.x-ptc-tenant"]}}
SMALL = {"model": "m", "store": False, "input": "x" * 100_000}


@pytest.fixture(scope="module")
def upstream():
    with Canned() as upstream:
        yield upstream


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, upstream):
    flags = ("--max-connections", "32", "--max-buffered-bytes", "64MiB")
    with running(tmp_path_factory, upstream, POLICY, *flags) as gateway:
        yield gateway


@pytest.fixture
def stack(gateway, upstream):
    with ExitStack() as stack:
        yield stack

    def has_all_its_room():
        upstream.play(as_json(response()))
        return gateway.post(SMALL | {"input": "x" * 11 * MIB}).status_code == 200

    eventually(has_all_its_room)


def dial(stack, gateway, head, source="127.0.0.1"):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port), 30, (source, 0))
    stack.enter_context(connection).sendall(b"POST /v1/responses HTTP/1.1\r\nhost: gateway\r\n" + head)
    return connection


def uploads_until_refused(stack, gateway, size, headers=lambda _: b"api-key: greedy", source="127.0.0.1"):
    """Each waits to be asked for a body that it never sends. Returns how many were asked, and the refusal."""
    for number in range(100):
        head = b"%s\r\nexpect: 100-continue\r\ncontent-length: %d\r\n\r\n" % (headers(number), size)
        connection = dial(stack, gateway, head, source)
        if connection.recv(12, socket.MSG_PEEK) != b"HTTP/1.1 100":
            return number, refusal(connection)
    raise AssertionError("none was refused")


def refusal(connection):
    with HTTPResponse(connection) as reply:
        reply.begin()
        assert (reply.status, reply.getheader("retry-after")) == (503, "1")
        return json.load(reply)["error"]["code"]


def assert_served(gateway, upstream, key="newcomer", headers=None):
    upstream.play(as_json(response()))
    assert gateway.post(SMALL, api_key=key, headers=headers).status_code == 200


@pytest.mark.parametrize(("size", "taken"), [(10, (28, "TOO_MANY_CONNECTIONS")), (MIB, (11, "BUFFERS_FULL"))])
def test_slow_uploads_leave_room_for_another_key(stack, gateway, upstream, size, taken):
    assert uploads_until_refused(stack, gateway, size) == taken
    assert_served(gateway, upstream)


def test_one_tenant_leaves_room_for_another_under_the_same_key(stack, gateway, upstream):
    taken = uploads_until_refused(stack, gateway, 10, lambda _: b"api-key: shared\r\nx-ptc-tenant: greedy")
    assert taken == (24, "TOO_MANY_CONNECTIONS")
    assert_served(gateway, upstream, "shared", {"x-ptc-tenant": "newcomer"})


def test_keys_that_one_address_makes_up_have_one_share(stack, gateway, upstream):
    try:
        taken = uploads_until_refused(stack, gateway, 10, lambda number: b"api-key: %d" % number, "127.0.0.2")
    except OSError:
        pytest.skip("This system has one loopback address.")
    assert taken == (28, "TOO_MANY_CONNECTIONS")
    assert_served(gateway, upstream)


def test_replies_that_are_not_read_count_against_their_client(stack, gateway, upstream):
    body = json.dumps(SMALL).encode()
    head = b"api-key: deaf\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)
    upstream.play(*(as_json(response(message("x" * 10 * MIB))) for _ in range(2)))
    assert dial(stack, gateway, head).recv(12) == b"HTTP/1.1 200"
    assert refusal(dial(stack, gateway, head)) == "BUFFERS_FULL"
    assert_served(gateway, upstream)
