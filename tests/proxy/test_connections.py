"""The listener's HTTP and WebSocket over real sockets, in front of an application that echoes."""

import asyncio
import random
import re
import socket
import ssl
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import trustme
import uvloop
from websockets import ConnectionClosed
from websockets.asyncio.client import connect

from gateway.exchange.capacity import Capacity, Claim
from gateway.proxy import application_socket
from gateway.proxy.application import AsgiApplication, Departed
from gateway.proxy.application_socket import ApplicationSocket
from gateway.proxy.connections import Connection, Host
from gateway.proxy.server import Server
from gateway.wire.openai import DIALECT

GET = b"GET /a HTTP/1.1\r\nhost: gateway\r\n\r\n"
LAST = b"GET /last HTTP/1.1\r\nconnection: close\r\n\r\n"


class Echo:
    def __init__(self):
        self.capacity, self.scopes, self.writers = Capacity(100, 2**30), [], []

    async def __call__(self, scope, receive, send):
        self.scopes.append(scope)
        (claim := Claim(self.capacity)).begin_request()
        with suppress(Departed):
            await self.answer(scope, AsgiApplication(scope, receive, send, "req", DIALECT))
        claim.release()

    async def answer(self, scope, application):
        if scope["method"] == "WS":
            await (websocket := ApplicationSocket(application)).accept([])
            while (message := await websocket.receive()) is not None:
                await websocket.send(b"%d" % len(message))
            return await websocket.close(1000, "")
        body = b"<%s %s>" % (scope["raw_path"], await application.read())
        if scope["path"] == "/streamed":
            await application.start(200, [])
            return await application.write(body, last=True)
        headers = [(b"a", b"b\r\nset-cookie: c")] if scope["path"] == "/forged" else []
        return await application.respond(200, headers, body * 2**22 if scope["path"] == "/large" else body)

    async def dial(self, data=b"", source="127.0.0.1", tls=None):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port, local_addr=(source, 0), ssl=tls)
        self.writers.append(writer)
        writer.write(data)
        return reader, writer

    async def ask(self, data):
        reader, _ = await self.dial(data)
        return await reader.read()

    def connect(self):
        return connect(f"ws://127.0.0.1:{self.port}/", proxy=None)


@asynccontextmanager
async def serving(max_requests=100, certificate=None):
    listening, echo = socket.create_server(("127.0.0.1", 0)), Echo()
    server, echo.port = Server(echo, max_requests, 60), listening.getsockname()[1]
    echo.stop_accepting = server.stop_accepting
    await server.start(listening, certificate)
    try:
        async with asyncio.timeout(30):
            yield echo
    finally:
        for writer in echo.writers:
            writer.transport.abort()
        server.stop_accepting()
        server.close()


def run(play, **options):
    async def main():
        async with serving(**options) as echo:
            return await play(echo)

    return uvloop.run(main())


async def until(probe):
    while not probe():  # noqa: ASYNC110
        await asyncio.sleep(0.005)


async def is_cut_off(reader):
    with suppress(ConnectionError):
        return await reader.read() == b""
    return True


@pytest.mark.parametrize("seed", range(20))
def test_requests_are_answered_in_order_however_they_are_cut_up(seed):
    chance = random.Random(seed)
    kinds = [
        (GET, b"</a >"),
        (b"POST /b HTTP/1.1\r\ncontent-length: 3\r\n\r\none", b"</b one>"),
        (b"POST /c HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n1\r\nt\r\n2\r\nwo\r\n0\r\n\r\n", b"</c two>"),
        (b"POST /d HTTP/1.1\r\nconnection: upgrade\r\nupgrade: h2c\r\ncontent-length: 1\r\n\r\n3", b"</d 3>"),
        (b"GET /streamed HTTP/1.1\r\n\r\n", b"</streamed >"),
    ]
    sent, expected = zip(*chance.choices(kinds, k=8), (LAST, b"</last >"), strict=True)

    async def play(echo):
        (reader, writer), data = await echo.dial(), b"".join(sent)
        while data:
            cut = chance.choice([1, 7, 60, 1000])
            writer.write(data[:cut])
            data = data[cut:]
            await asyncio.sleep(0.001)
        return await reader.read()

    assert tuple(re.findall(rb"<.*?>", run(play))) == expected


@pytest.mark.parametrize(
    "head",
    [
        b"POST /a HTTP/1.1\r\ncontent-length: 3\r\ntransfer-encoding: chunked",
        b"POST /a HTTP/1.1\r\ncontent-length: 3\r\ncontent-length: 4",
        b"POST /a HTTP/1.1\r\ncontent-length : 3",
        pytest.param(b"POST /a HTTP/1.1\r\ncontent-length: " + b"0" * 5000 + b"3", id="a padded length"),
        b"POST /a HTTP/1.1\r\ntransfer-encoding: gzip, chunked",
        b"GET /a HTTP/1.1\r\na: b\nc: d",
        b"GET /caf\xe9 HTTP/1.1",
        b"WS /a HTTP/1.1",
        b"\x16\x03\x01",
    ],
)
def test_a_head_with_two_readings_or_none_is_refused_with_all_that_follows_it(head):
    answer, scopes = run(lambda echo: gathered(echo.ask(head + b"\r\n\r\n" + GET), echo.scopes))
    assert (answer[:12], answer.count(b"HTTP/1.1"), scopes) == (b"HTTP/1.1 400", 1, [])


async def gathered(asking, other):
    return await asking, other


def test_a_trailer_is_no_header():
    data = b"POST /a HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n0\r\nx-ptc-tenant: other\r\n\r\n"
    _, scopes = run(lambda echo: gathered(echo.ask(data + LAST), echo.scopes))
    assert scopes[0]["headers"] == [(b"transfer-encoding", b"chunked")]


def test_http_1_0_gets_no_chunks_and_head_no_body():
    assert run(lambda echo: echo.ask(b"GET /streamed HTTP/1.0\r\n\r\n")).endswith(b"close\r\n\r\n</streamed >")
    assert re.findall(rb"<.*?>", run(lambda echo: echo.ask(b"HEAD /a HTTP/1.1\r\n\r\n" + LAST))) == [b"</last >"]


def test_a_header_cannot_forge_another():
    answer = run(lambda echo: echo.ask(b"GET /forged HTTP/1.1\r\n\r\n"))
    assert (answer[:12], b"set-cookie" in answer) == (b"HTTP/1.1 500", False)


def test_only_so_many_requests_can_be_sent_ahead():
    assert run(lambda echo: echo.ask(GET * 40 + LAST)).count(b"200 OK") == 17


def both_ends_of_tls():
    authority, theirs = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(theirs)
    authority.issue_cert("127.0.0.1").configure_cert(own := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    return SimpleNamespace(context=own), theirs


@pytest.mark.parametrize("over_tls", [False, True])
def test_an_answer_that_is_not_read_stays_its_request_s(over_tls):
    certificate, theirs = both_ends_of_tls() if over_tls else (None, None)

    async def play(echo):
        reader, _ = await echo.dial(b"GET /large HTTP/1.1\r\nconnection: close\r\n\r\n", tls=theirs)
        await reader.readexactly(12)
        await (await echo.dial(LAST, tls=theirs))[0].read()
        held = echo.capacity.requests
        return held, (await reader.read()).count(b"</large >"), echo.capacity.requests

    assert run(play, certificate=certificate) == (1, 2**22, 0)


def test_a_reader_that_keeps_up_slowly_is_not_taken_for_one_that_has_stopped():
    """Parts of one size leave as much unread at every tick."""

    async def main():
        transport = Mock(get_extra_info=lambda _: None, get_write_buffer_size=lambda: 2**18)
        (connection := Connection(Host(None, 1, 10))).connection_made(transport)
        for _ in range(20):
            connection.resume_writing()
            connection.pause_writing()
            connection.tick(1)
        assert not transport.abort.called
        for _ in range(20):
            connection.tick(1)
        assert transport.abort.called

    asyncio.run(main())


@pytest.mark.parametrize("start", [b"", b"GET /a HT", GET], ids=["silent", "slow", "answered"])
def test_idle_connections_give_way_to_a_newcomer_and_a_busy_one_does_not(start):
    async def play(echo):
        busy, finishing = await echo.dial(b"POST /b HTTP/1.1\r\ncontent-length: 2\r\nconnection: close\r\n\r\n1")
        idle = []
        for _ in range(100):
            idle.append(reader := (await echo.dial(start))[0])
            if start == GET:
                await reader.readuntil(b">")
        assert (await echo.ask(LAST)).endswith(b"</last >")
        assert await is_cut_off(idle[0])
        finishing.write(b"2")
        assert (await busy.read()).endswith(b"</b 12>")

    run(play, max_requests=1)


def test_the_address_with_the_most_idle_connections_loses_them():
    async def play(echo):
        try:
            reader, writer = await echo.dial(source="127.0.0.2")
        except OSError:
            pytest.skip("This system has one loopback address.")
        others = [await echo.dial() for _ in range(100)]
        assert await is_cut_off(others[0][0])
        writer.write(LAST)
        assert (await reader.read()).endswith(b"</last >")

    run(play, max_requests=1)


def test_handshakes_that_never_end_give_way_too():
    certificate, theirs = both_ends_of_tls()

    async def play(echo):
        first, *_ = [await echo.dial() for _ in range(100)]
        assert await is_cut_off(first[0])
        reader, writer = await echo.dial(LAST, tls=theirs)
        assert (await reader.read()).endswith(b"</last >")
        assert writer.get_extra_info("sockname")[0] == echo.scopes[0]["client"][0]
        echo.stop_accepting()
        await asyncio.sleep(0.01)
        with pytest.raises(ConnectionRefusedError):
            await echo.dial()

    run(play, max_requests=1, certificate=certificate)


def test_unfinished_heads_have_a_limit_between_them():
    async def play(echo):
        first, *_ = [await echo.dial(b"GET /a HTTP/1.1\r\na: " + b"x" * 60_000) for _ in range(80)]
        assert await is_cut_off(first[0])
        assert (await echo.ask(LAST)).endswith(b"</last >")

    run(play)


def test_a_socket_counts_a_message_only_while_it_arrives():
    async def play(echo):
        async with echo.connect() as client:
            idle = echo.capacity.used
            for message in ("", "x" * 125, "x" * 126, "x" * 70_000, b"\xff", ["a", "b" * 200, "c"]):
                await client.send(message)
                await (await client.ping())
                assert int(await client.recv()) == len("".join(message) if isinstance(message, list) else message)
            assert echo.capacity.used == idle
            client.transport.write(b"\x81\xff" + (2**21).to_bytes(8) + bytes(4) + b"x" * 2**20)
            await until(lambda: echo.capacity.used > 2**21)
            client.transport.abort()
        await until(lambda: echo.capacity.used == 0)

    run(play)


@pytest.mark.parametrize(
    ("data", "code", "reason"),
    [
        (b"\x81\xff" + (2**26 + 1).to_bytes(8) + bytes(4), 1009, str(2**26)),
        (b"\x81\x81" + bytes(4) + b"\xff", 1007, "UTF-8"),
        (b"\x81\x01x", 1002, "mask"),
    ],
    ids=["too long, by its head alone", "not UTF-8", "not masked"],
)
def test_a_bad_frame_closes_its_socket_with_the_cause(data, code, reason):
    async def play(echo):
        async with echo.connect() as client:
            client.transport.write(data)
            with pytest.raises(ConnectionClosed) as closed:
                await client.recv()
        return closed.value.rcvd

    closed = run(play)
    assert (closed.code, reason in closed.reason) == (code, True)


def test_a_socket_that_answers_no_ping_is_closed(monkeypatch):
    monkeypatch.setattr(application_socket, "_SILENCE", 0.01)
    handshake = b"GET / HTTP/1.1\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\n"
    answer = run(lambda echo: echo.ask(handshake + b"sec-websocket-key: %s==\r\n\r\n" % (b"A" * 22)))
    assert answer.endswith(b"\r\n\r\n\x89\x00\x88\x18\x03\xf3keepalive ping timeout")


@pytest.mark.parametrize(
    "rest", [b"}\r\n\r\n", b"POST /c HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n"], ids=["head", "body"]
)
def test_a_whole_request_is_answered_whatever_follows_it(rest):
    """A length that counts characters, and not bytes, leaves such a rest."""
    answer = run(lambda echo: echo.ask(b"POST /b HTTP/1.1\r\ncontent-length: 1\r\n\r\n{" + rest + GET))
    assert (answer.count(b"HTTP/1.1"), answer.endswith(b"connection: close\r\n\r\n</b {>")) == (1, True)


def test_http_1_0_is_not_told_to_continue():
    async def play(echo):
        reader, writer = await echo.dial(b"POST /b HTTP/1.0\r\nexpect: 100-continue\r\ncontent-length: 1\r\n\r\n")
        await until(lambda: echo.scopes)
        writer.write(b"1")
        return await reader.read()

    assert run(play).startswith(b"HTTP/1.1 200")
