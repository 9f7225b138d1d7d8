"""A request can be cancelled between two transactions of a large response, as when its key is revoked."""

import asyncio
import json
from contextlib import closing

import pytest

from gateway.audit.events import CallDecided
from gateway.audit.keys import Keys
from gateway.guard.guard import Guard
from gateway.policy.live import LivePolicy
from gateway.state.store import Store
from gateway.wire.responses.request import ResponsesRequest
from tests.support.canned import call, function, response, user


@pytest.mark.parametrize("enforcing", [True, False])
def test_the_log_gets_every_verdict_that_was_settled(tmp_path, enforcing):
    (folder := tmp_path / "policy").mkdir()
    (folder / "policy.yaml").write_text(
        json.dumps({"version": 1, "tools": {"look": {}}, "budgets": {"run": {"calls": 999}}})
    )
    policy, keys, verdicts = LivePolicy(folder, None, lambda _: None), Keys(["k" * 16]), []
    body = {"model": "gpt-5", "input": [user("Go")], "tools": [function("look")]}
    request = ResponsesRequest(json.dumps(body).encode())
    answer = request.merger().read(response(*(call("look", page=page) for page in range(250)), call("absent")))

    async def play():
        with closing(Store(tmp_path / "store", keys, "test", lease=10)) as store:
            guard = Guard(
                policy, store, keys, enforcing=enforcing, log_source=False, log_arguments="sanitised", console=True
            )
            enforcer = guard.enforcer(guard.audit("app"), request.request)
            await enforcer.admit()
            judging = asyncio.create_task(enforcer.judge(answer.response, 0))

            def revoke(events):
                verdicts.extend(event.verdict for event in events if isinstance(event, CallDecided))
                judging.cancel()

            store.listeners.append(revoke)
            with pytest.raises(asyncio.CancelledError):
                await judging

    asyncio.run(play())
    assert verdicts == ["allow"] * 250 + ["deny"]
