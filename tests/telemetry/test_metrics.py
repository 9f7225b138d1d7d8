import asyncio
import json
import re
import subprocess
import threading
from contextlib import closing
from contextvars import Context

import httpx
import msgspec
import pytest

from gateway.admin.metrics import MOST_CODES, Metrics
from gateway.audit.events import HoldClosed, HoldOpened, RequestRefused
from gateway.audit.keys import Keys
from gateway.audit_settings import Spool
from gateway.delivery.outbox import Outbox
from gateway.exchange.capacity import Capacity, Claim
from gateway.proxy.application import AsgiApplication
from gateway.proxy.egress import Egress, trusted_upstream
from gateway.proxy.upstream import GovernedRoute, UpstreamClient
from gateway.state.store import Store
from gateway.telemetry import stopwatch
from gateway.wire.openai import DIALECT
from tests.guard.holds.refund_gateway import CONFIG, TOOLS, RefundGateway, at_once, refund
from tests.support import needs
from tests.support.canned import Canned, Reply, as_json, new_id, response
from tests.support.gateway import SECRET, eventually
from tests.telemetry.traffic import KEY, POLICY, metric, overflow, samples


@pytest.fixture
def clock(monkeypatch):
    """The stopwatch's clock, which moves only when it is told to."""
    ticks = []
    monkeypatch.setattr(stopwatch, "perf_counter", lambda: sum(ticks))
    return ticks.append


def test_a_spent_budget_counts_once_however_many_calls_it_denies(refunds):
    def counts():
        denied = metric(refunds.gateway, "calls_total", code="CALL_BUDGET_EXCEEDED", enforced="true")
        return denied, metric(refunds.gateway, "budgets_exceeded_total", budget="call", enforced="true")

    denied, spent = counts()
    refunds.ask(at_once(*[("look_up", {})] * 15)).result(60)
    assert counts() == (denied + 3, spent + 1)


def test_would_be_verdicts_and_hosted_calls_are_counted_apart(serve):
    search = {"id": new_id("ws"), "type": "web_search_call", "status": "completed", "action": {"query": "sales"}}
    call = {"type": "function_call", "call_id": new_id("call"), "name": KEY, "arguments": "{}"}
    with Canned() as upstream:
        upstream.play(as_json(response(search, call)))
        gateway = serve(upstream.url, POLICY, "--mode", "observe")
        gateway.post({"model": "gpt-5", "input": "Hello.", "tools": [{"type": "web_search"}]}, api_key=KEY)
    assert metric(gateway, "calls_total", verdict="deny", enforced="false") == metric(gateway, "calls_total") == 1
    assert metric(gateway, "observed_calls_total") == 1
    assert KEY not in str(samples(gateway))


def test_invented_codes_are_capped():
    metrics = Metrics()
    codes = [f"OWN_{number}" for number in (*range(MOST_CODES + 50), 0)]
    metrics.count_events([RequestRefused(route="", http_status=403, code=code, message="") for code in codes])
    found = [one for family in metrics.registry.collect() for one in family.samples]
    counts = {one.labels["code"]: one.value for one in found if one.name == "ptc_gateway_refusals_total"}
    assert (len(counts), counts["other"], counts["OWN_0"]) == (MOST_CODES + 1, 50, 2)


def test_an_approver_s_time_is_not_the_gateway_s(refunds, clock):
    timed = metric(refunds.gateway, "added_seconds_count")
    asking = refunds.ask(at_once(refund(500), refund(600)))
    holds = refunds.waiting(2)
    assert metric(refunds.gateway, "holds_open") == 2
    refunds.approve(*holds)
    asking.result(60)
    eventually(lambda: metric(refunds.gateway, "added_seconds_count") == timed + 2)
    assert metric(refunds.gateway, "holds_open") == 0

    def replay():
        stopwatch.start(timed=True)
        clock(1)
        metrics.count_events([msgspec.convert(event, HoldOpened) for event in refunds.events("hold.opened")])
        for event in refunds.events("hold.closed"):
            clock(100)
            approver = Context()
            approver.run(metrics.count_events, [msgspec.convert(event, HoldClosed)])
        clock(2)
        metrics.count_request("govern", 200, 203)

    metrics = Metrics()
    Context().run(replay)
    assert metrics.registry.get_sample_value("ptc_gateway_added_seconds_sum") == 3


def test_the_clock_runs_again_when_another_replica_closes_the_hold(clock, tmp_path):
    async def hold():
        with closing(Store(tmp_path / "state.db", Keys([SECRET]), "here")) as store:
            metrics = Metrics()
            metrics.watch_store(store, Outbox(store, [], Spool(), enforcing=True, revision=str))
            stopwatch.start(timed=True)
            blank = dict.fromkeys(("batch_id", "call_id", "tool", "arguments", "message", "expires_at"), "")
            metrics.count_events([HoldOpened(hold_id="hold", **blank)])
            clock(100)
            for hear in store.peers.on_news:
                hear({"hold"})
            clock(2)
            return stopwatch.current.get().seconds

    assert asyncio.run(hold()) == 2


def test_neither_is_upstream_s(clock):
    async def fetch(url):
        stopwatch.start(timed=True)
        client = UpstreamClient(lambda target: url + target, 60, Egress(trusted_upstream(None), None))
        async with GovernedRoute(client, "POST", "", "/responses", "", []).send(b"{}") as answer:
            clock(1)
            asyncio.get_running_loop().call_soon(lambda: (clock(100), rest.set()))
            async for _ in answer.chunks():
                pass
        await client.close()
        return stopwatch.current.get().seconds

    with Canned() as upstream:
        rest = threading.Event()
        upstream.play(lambda _: clock(100) or Reply([rest, b"{}"]))
        assert asyncio.run(fetch(upstream.url)) == 1


def test_nor_a_slow_client_s(clock):
    messages = [{"type": "http.request", "more_body": more} for more in (True, False)]

    async def slow_receive():
        clock(100)
        return messages.pop(0)

    async def slow_send(_):
        clock(100)

    async def serve():
        stopwatch.start(timed=True)
        Claim(Capacity(1, 2**20)).begin_request()
        application = AsgiApplication({"type": "http", "headers": []}, slow_receive, slow_send, "req_1", DIALECT)
        clock(1)
        await application.read()
        clock(2)
        await application.write(b"{}")
        return stopwatch.current.get().seconds

    assert asyncio.run(serve()) == 3


def test_a_background_response_s_hold_is_still_open_after_a_restart(serve, simulator):
    refunds = RefundGateway(serve(simulator.url, POLICY, config=CONFIG), simulator)
    client, question = refunds.gateway.client(refunds.key), refunds.question_for(at_once(refund(500)))
    id = client.responses.create(model="gpt-5.6-sol", input=question, tools=TOOLS, background=True).id
    [hold] = eventually(lambda: client.responses.retrieve(id) and refunds.holds())
    refunds.gateway.restart()
    assert metric(refunds.gateway, "holds_open") == 1
    refunds.approve(hold)
    assert metric(refunds.gateway, "holds_open") == 0


def test_a_failing_sink_shows_beside_a_healthy_one(serve, simulator, tmp_path):
    gateway = overflow(serve, simulator.url, tmp_path)
    for name in ("sink_lag_events", "sink_lag_seconds", "sink_failures_total", "sink_dropped_total"):
        eventually(lambda: metric(gateway, name, sink="archive") > 0 == metric(gateway, name, sink="audit_file"))  # noqa: B023
    assert metric(gateway, "spool_bytes") > 0
    assert metric(gateway, "spool_limit_bytes") == 64 * 1024


@pytest.mark.parametrize("file", ["deploy/prometheus/alerts.yml", "deploy/grafana/dashboard.json"])
def test_every_metric_that_is_named_exists(refunds, file):
    refunds.ask(at_once(("look_up", {}))).result(60)
    scraped = httpx.get(f"{refunds.gateway.admin}/metrics", verify=False, timeout=60).text
    exported = {one.name for one in samples(refunds.gateway)} | set(re.findall(r"# TYPE (\w+)", scraped))
    named = set(re.findall(r"ptc_gateway_\w+", (needs.ROOT / file).read_text()))
    assert named and named - exported == set()


@pytest.mark.parametrize("command", ["check rules alerts.yml", "test rules alerts_test.yml"])
def test_promtool_accepts_the_alerts(command):
    promtool(*command.split())


def test_promtool_accepts_the_dashboard_s_queries(tmp_path):
    panels = json.loads((needs.ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    queries = [re.sub(r"\$__\w+", "5m", target["expr"]) for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query_{place}", "expr": query} for place, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(queries)} rules found" in promtool("check", "rules", tmp_path / "rules.yml")


def promtool(*arguments):
    command = [needs.program("promtool"), *arguments]
    done = subprocess.run(command, cwd=needs.ROOT / "deploy/prometheus", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
