"""What a socket's lanes have claimed goes back with the socket."""

import asyncio
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

from gateway.exchange.capacity import Capacity, Claim
from gateway.exchange.socket import Connection


def test_steering_for_a_lane_that_has_ended_is_not_counted_for_ever():
    class Lanes(Connection):
        async def _serve(self, lane):
            lane.upstream = SimpleNamespace(ids=[lane.name])
            if lane.name == "busy":
                await steered.wait()

    async def receive():
        for _ in range(5):
            await asyncio.sleep(0)
        return json.dumps(frames.pop(0)).encode() if frames else await asyncio.Future()

    async def send(_):
        steered.set()

    async def main():
        (claim := Claim(whole)).begin_request()
        guard = SimpleNamespace(approvals=SimpleNamespace(stopping=asyncio.Future()))
        upstream = SimpleNamespace(receive=asyncio.Future, send=send)
        async with asyncio.timeout(30):
            await Lanes(guard, AsyncMock, SimpleNamespace(receive=receive), upstream, 60, asyncio.Future()).run()
        claim.release()

    whole, steered = Capacity(10, 2**30), asyncio.Event()
    frames = [{"type": "response.create", "stream_id": name} for name in ("busy", "ended")]
    frames.append({"type": "response.steer", "previous_response_id": "ended", "input": "More."})
    asyncio.run(main())
    assert whole.used == 0
