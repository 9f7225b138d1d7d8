"""A reply's size is checked as soon as it is known."""

import asyncio
import gzip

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
