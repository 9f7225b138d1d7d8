"""An upstream that says too much, says it badly, or stops."""

import asyncio
import gzip
from contextlib import closing

import pytest

from gateway.exchange.capacity import Capacity, Claim
from gateway.model.errors import UpstreamFault
from gateway.proxy.egress import Egress, trusted_upstream
from gateway.proxy.upstream import DecodedAnswer, GovernedRoute, RawAnswer, UpstreamClient
from tests.support.canned import Reply

LIMIT = 64 * 2**20


def test_a_reply_that_declares_too_much_is_not_read():
    async def main():
        Claim(Capacity(1, 2**40)).begin_request()
        await DecodedAnswer(RawAnswer(200, [(b"Content-Length", b"%d" % (LIMIT + 1))], pytest.fail)).read()

    with pytest.raises(UpstreamFault, match="over 64 MiB"):
        asyncio.run(main())


def test_a_reply_that_inflates_past_the_limit_lets_others_run_meanwhile(upstream):
    upstream.play(Reply(gzip.compress(b" " * (LIMIT + 1)), headers={"content-encoding": "gzip"}))
    claim, sizes = Claim(Capacity(1, 2**40)), set()

    async def other():
        while True:
            sizes.add(claim.size)
            await asyncio.sleep(0)

    async def main():
        claim.begin_request()
        client = UpstreamClient(lambda target: upstream.url + target, 60, Egress(trusted_upstream(None), None))
        async with GovernedRoute(client, "POST", "", "/responses", "", []).send(b"{}") as answer:
            running = asyncio.create_task(other())
            with pytest.raises(UpstreamFault, match="over 64 MiB"):
                await answer.read()
        running.cancel()
        await client.close()

    asyncio.run(main())
    assert len(sizes) > 100


def exchange(reply, body=b"", timeout=60):
    """Upstream reads only a head, and sends the second part of its reply once the first has been taken for one."""
    writers = []

    async def answer(reader, writer):
        writers.append(writer)
        await reader.readuntil(b"\r\n\r\n")
        writer.write(reply[0])

    async def main():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server, asyncio.timeout(10):
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            client = UpstreamClient(lambda target: url + target, timeout, Egress(trusted_upstream(None), None))
            try:
                with closing(await client.open("POST", "/files", [], body, inflate=False)) as got:
                    writers[0].writelines(reply[1:] or [b""])
                    return [chunk async for chunk in got.chunks()]
            finally:
                await client.close()
                for writer in writers:
                    writer.transport.abort()

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ([b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\n{\r\n", b"zz\r\n"], "UPSTREAM_ERROR"),
        ([b"HTTP/1.1 200 OK\r\na: b\x01c\r\ncontent-length: 0\r\n\r\n"], "UPSTREAM_INVALID"),
        ([b"HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\n"], "UPSTREAM_INVALID"),
    ],
    ids=["a broken chunk", "a control character", "another protocol"],
)
def test_a_reply_that_cannot_be_passed_on_is_upstream_s_fault_without_a_time_out(reply, code):
    with pytest.raises(UpstreamFault) as fault:
        exchange(reply)
    assert fault.value.code == code


def test_an_upload_that_upstream_stops_reading_times_out():
    async def endless():
        while True:
            yield bytes(2**20)

    with pytest.raises(UpstreamFault) as fault:
        exchange([b""], endless(), timeout=0.5)
    assert fault.value.code == "UPSTREAM_TIMEOUT"


def test_the_wait_for_an_application_s_upload_is_not_upstream_s_silence(upstream):
    upstream.play(Reply(b"{}"))

    async def slowly():
        yield b"a"
        await asyncio.sleep(1.2)
        yield b"b"

    async def main():
        client = UpstreamClient(lambda target: upstream.url + target, 1, Egress(trusted_upstream(None), None))
        (await client.open("POST", "/files", [], slowly(), inflate=False)).close()
        await client.close()

    asyncio.run(main())
    assert upstream.requests[0].body == b"ab"
