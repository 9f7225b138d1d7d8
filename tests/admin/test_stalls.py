"""An approver's large reads and decisions leave the event loop and the store to applications.

The gateway runs in this process, so that its work can be counted.
"""

import asyncio
import json
import socket
import sys
import threading
from contextlib import asynccontextmanager

import httpx
import pytest

from gateway.admin.console.display.templates import TEMPLATES
from gateway.app import running
from gateway.facts import jsontext
from gateway.notify.slack import Slack
from gateway.settings import Settings
from gateway.state.sqlite.backend import Sqlite
from tests.admin.admin_gateway import bearer, csrf_token
from tests.support.canned import Canned, as_json, call, function, message, response
from tests.support.staff import CONFIG, token

HOLDS = 100


@pytest.fixture
def canned():
    with Canned() as upstream:
        yield upstream


@asynccontextmanager
async def with_holds(folder, canned, **settings):
    """Yields an approver's client and the pending holds."""
    (folder / "policy.yaml").write_text(json.dumps({"version": 1, "tools": {"refund": {"approval": "required"}}}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    places = {"policy": folder, "state": folder / "state.db", "audit_file": folder / "audit.jsonl"}
    settings |= {"upstream": canned.url, "listen": "127.0.0.1:0", "admin_listen": address}
    canned.play(as_json(response(*(call("refund", order=n) for n in range(HOLDS)))), as_json(response(message("Ok."))))
    async with (
        running(Settings.model_validate(CONFIG | places | settings)) as gateway,
        httpx.AsyncClient(base_url=f"http://{address}", headers=bearer(token("on-call")), verify=False) as client,
    ):
        body = {"model": "gpt-5", "input": "Refund them.", "tools": [function("refund")]}
        asking = asyncio.create_task(client.post(f"{gateway.url}/v1/responses", json=body, timeout=60))
        while not (holds := (await client.get("/api/holds", timeout=60)).json()["data"]):
            assert not asking.done(), asking.result().text
            await asyncio.sleep(0.05)
        client.timeout = 60
        try:
            yield client, holds
        finally:
            asking.cancel()
            gateway.stop()
            await gateway.until_stopped()


def test_a_list_of_holds_is_built_off_the_loop_and_no_arguments_are_parsed(tmp_path, canned, monkeypatch):
    own_calls, parsed, loads = [], [], jsontext.loads

    def count(frame, event, _):
        if event == "call" and frame.f_globals.get("__name__", "").startswith("gateway.admin"):
            own_calls.append(frame.f_code.co_name)

    async def scenario():
        async with with_holds(tmp_path, canned) as (client, _):
            monkeypatch.setattr(jsontext, "loads", lambda data: parsed.append(data) or loads(data))
            sys.setprofile(count)  # It sees only this thread, which is the loop's.
            try:
                return (await client.get("/api/holds")).json()["data"]
            finally:
                sys.setprofile(None)

    assert sorted(hold["arguments"]["order"] for hold in asyncio.run(scenario())) == list(range(HOLDS))
    assert (0 < len(own_calls) < HOLDS, parsed) == (True, [])


def test_however_many_pages_are_asked_for_two_threads_render_them(tmp_path, canned, monkeypatch):
    threads, get_template = set(), TEMPLATES.get_template
    monkeypatch.setattr(
        TEMPLATES, "get_template", lambda *name: threads.add(threading.get_ident()) or get_template(*name)
    )

    async def scenario():
        async with with_holds(tmp_path, canned) as (client, holds):
            return await asyncio.gather(*(client.get(f"/holds/{holds[0]['id']}") for _ in range(12)))

    assert {page.status_code for page in asyncio.run(scenario())} == {200}
    assert len(threads) <= 2 and threading.get_ident() not in threads


def test_a_decision_does_not_lock_other_clients_out_of_the_store(tmp_path, canned, monkeypatch):
    kinds, run = set(), Sqlite.run

    async def scenario():
        async with with_holds(tmp_path, canned) as (client, holds):
            form = {"hold": [hold["id"] for hold in holds[1:]], "decision": "approve"}
            form["csrf"] = csrf_token(await client.get("/"))
            with monkeypatch.context() as patch:
                patch.setattr(Sqlite, "run", lambda *given: kinds.add(given[2].kind) or run(*given))
                return await client.post("/decide", data=form)

    assert asyncio.run(scenario()).status_code == 303
    assert kinds & {"scoped", "exclusive"} == {"scoped"}


def test_notifications_are_written_off_the_loop(tmp_path, canned, monkeypatch):
    threads, render = [], Slack.render
    monkeypatch.setattr(Slack, "render", lambda *given: threads.append(threading.get_ident()) or render(*given))

    async def scenario():
        async with with_holds(tmp_path, canned, webhooks=[{"url": canned.url, "format": "slack"}]):
            canned.replies.extend([as_json({})] * 2)

    asyncio.run(scenario())
    assert threads and threading.get_ident() not in threads
