"""Each client's share of the requests, the memory and the threads."""

import asyncio
import contextvars
import random
import threading

import pytest

from gateway.exchange.capacity import Capacity, Claim, Overloaded, Scales, weight
from gateway.exchange.threads import FairThreads

MIB = 2**20


def begun(share, size=0):
    claim = Claim(share)
    try:
        contextvars.copy_context().run(claim.begin_request)
        claim.admit(size)
    except Overloaded:
        claim.release()
        return None
    return claim


def filled(share, size=0):
    return list(iter(lambda: begun(share, size), None))


def test_a_client_that_is_alone_gets_most_of_the_default_capacity():
    assert len(filled(Capacity(4096, 512 * MIB).share("only"))) == 3584
    assert Capacity(4096, 512 * MIB).share("only").room_for_new_work() == 384 * MIB


@pytest.mark.parametrize("size", [0, MIB], ids=["requests", "bytes"])
def test_clients_that_want_everything_end_with_equal_shares(size):
    whole, chance = Capacity(400, 512 * MIB), random.Random(0)
    held = {name: filled(whole.share(name), size) for name in "abc"}
    for _ in range(3000):
        if claims := held[chance.choice("abc")]:
            claims.pop().release()
        for name in chance.sample("abc", 3):
            held[name] += filter(None, [begun(whole.share(name), size)])
    assert max(map(len, held.values())) < 1.2 * min(map(len, held.values()))
    assert begun(whole.share("newcomer"), size)
    for claims in held.values():
        for claim in claims:
            claim.release()
    assert (whole.requests, whole.share("a").used) == (1, 0)


def test_replies_leave_room_for_another_client_s_request():
    whole = Capacity(4096, 512 * MIB)
    claim = begun(whole.share("greedy"))
    with pytest.raises(Overloaded):
        while True:
            claim.take(MIB)
    assert claim.size > 440 * MIB
    assert begun(whole.share("newcomer"), 8 * MIB)


def test_a_client_gains_nothing_by_naming_many_tenants():
    whole = Capacity(400, 512 * MIB)
    client = whole.share("greedy")
    assert sum(len(filled(client.share(str(tenant)))) for tenant in range(50)) == 350


def test_the_weight_of_parts_is_that_of_the_whole():
    chance = random.Random(0)
    for text in (b'{"a":[1,2,"\\u00e9"]}', b'{"a":[1,2,"u"]}', '["é"]'.encode()):
        for _ in range(30):
            scales, cut = Scales(), chance.randrange(1, len(text))
            scales.add(text[:cut])
            assert scales.add(text[cut:]) == weight(text)


def test_long_jobs_do_not_queue_ahead_of_a_small_request_s_another_client_s_or_the_gateway_s_own():
    whole, gate = Capacity(1000, 512 * MIB), threading.Event()

    async def job(share, work, size=0):
        (claim := Claim(share)).begin_request()
        claim.admit(size)
        return await asyncio.to_thread(work)

    async def main():
        asyncio.get_running_loop().set_default_executor(FairThreads(9))
        client = whole.share("busy")
        long = [asyncio.create_task(job(client, gate.wait, 5 * MIB)) for _ in range(10)]
        try:
            async with asyncio.timeout(20):
                assert await asyncio.create_task(job(client, lambda: "small")) == "small"
                long += [asyncio.create_task(job(client.share("a"), gate.wait)) for _ in range(20)]
                assert await asyncio.create_task(job(client.share("b"), lambda: "tenant")) == "tenant"
                long += [asyncio.create_task(job(client.share(str(n)), gate.wait)) for n in range(20)]
                assert await asyncio.create_task(job(whole.share("other"), lambda: "client")) == "client"
                long += [asyncio.create_task(job(whole.share(str(n)), gate.wait)) for n in range(20)]
                await asyncio.sleep(0.01)
                assert await asyncio.to_thread(lambda: "own") == "own"
        finally:
            gate.set()
        assert all(await asyncio.gather(*long))

    asyncio.run(main())


@pytest.mark.parametrize("names", [["key"], ["key", "tenant"], ["address", "key", "tenant"]])
def test_30_mib_that_is_not_all_ascii_fits_any_share_by_default_and_leaves_room_beside_it(names):
    share = Capacity(4096, 512 * MIB)
    for name in names:
        share = share.share(name)
    claim, before = Claim(share), share.room_for_new_work()
    for size in (4 * 30 * MIB, 8 * 30 * MIB):  # By its length, and then by its text.
        claim.admit(size)
    with pytest.raises(Overloaded):
        Claim(share).admit(30 * MIB)
    for beside in (Claim(share), Claim(share.within.share("another"))):
        beside.admit(5 * MIB)
        beside.release()
    claim.release()
    assert share.room_for_new_work() == before
