"""What a request kept in memory goes when it ends, without waiting for the garbage collector."""

import asyncio
import gc
import json

import httpx
import pytest
import uvloop

from gateway import app
from gateway.facts.offloading import SLICE
from gateway.model.items import Request
from gateway.settings import Settings
from tests.proxy.shared_gateway import POLICY, request
from tests.support.canned import Reply, as_asked, call, message, response


def scripts():
    """Each has new ids, because a response that is served again takes a shorter way."""
    return [
        [as_asked(response(message("Hello.")))],
        [as_asked(response(call("echo")))],
        [as_asked(response(call("wipe"))), as_asked(response(message("No.")))],
        [as_asked(response(*(call("echo", number=number) for number in range(SLICE + 1))))],
        [Reply(b"{}", 429)],
        [Reply(b"{", cut=True)],
    ]


def requests_in_memory():
    return sum(type(each) is Request for each in gc.get_objects())


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_no_request_is_left_in_a_cycle(mode, canned, tmp_path):
    (policy := tmp_path / "policy").mkdir()
    (policy / "policy.yaml").write_text(json.dumps({"version": 1, **POLICY}))
    places = {"listen": "127.0.0.1:0", "admin_listen": "127.0.0.1:0", "state": tmp_path / "state.db"}
    settings = Settings(policy=policy, mode=mode, upstream=canned.url, audit_file=tmp_path / "audit.jsonl", **places)

    async def main():
        async with app.running(settings) as gateway, httpx.AsyncClient(trust_env=False, timeout=60) as client:
            gc.collect()
            before = requests_in_memory()
            for stream in (False, True) * 3:
                for replies in scripts():
                    canned.play(*replies)
                    async with client.stream("POST", f"{gateway.url}/v1/responses", json=request(stream=stream)) as got:
                        await asyncio.gather(got.aread(), return_exceptions=True)
            gateway.stop()
            await gateway.until_stopped()
            return requests_in_memory() - before

    gc.disable()
    try:
        assert uvloop.run(main()) <= 2  # A worker thread may still refer to its last job.
    finally:
        gc.enable()
