"""The path from observing to enforcing, on a real gateway, and a replay held against the guard that it stands for."""

import json

from tests.guard.holds import refund_gateway
from tests.support.applications import Python
from tests.support.canned import function
from tests.workbench.traffic import BOTH, calls, folder, groups, report, run

PROGRAMS = {"type": "programmatic_tool_calling"}
TOOLS = [PROGRAMS, *(function(name, *BOTH) for name in ("get_sales", "fetch_page", "refund", "wipe"))]
NETWORK = {"type": "allowlist", "allowed_domains": ["pypi.example.com"]}
HOSTED = [
    {"type": "mcp", "server_label": "desk", "server_url": "https://mcp.example.com/k3y", "require_approval": "never"},
    {"type": "code_interpreter", "container": {"type": "auto", "network_policy": NETWORK}},
    {"type": "web_search", "filters": {"allowed_domains": ["example.com"]}},
]
SERVERS = {"desk": {"search": {"output": "none"}, "close": {"output": "done"}}}
CASES = """
cases:
  - {name: usual sales, call: get_sales, caller: programmatic, arguments: {region: north}, expect: allow}
  - {name: a new tool, call: wipe, expect: {code: TOOL_NOT_ALLOWED}}
  - {name: a new caller, call: refund, caller: programmatic, expect: {code: CALLER_NOT_ALLOWED}}
  - name: a new host
    call: fetch_page
    arguments: {url: "https://other.test/"}
    caller: programmatic
    expect: {code: DESTINATION_NOT_ALLOWED}
"""


def direct(*made):
    return {"calls": [{"name": name, "arguments": arguments} for name, arguments in made]}


def in_program(*made):
    return {"program": refund_gateway.at_once(*made)}


class Application(Python):
    def results_for(self, response):
        return super().results_for({"output": [item for item in response["output"] if item["type"] == "function_call"]})


def application(gateway, tools, **options):
    functions = {tool["name"]: lambda **_: {"ok": True} for tool in tools if "name" in tool}
    return Application(gateway.url, tools, functions, **options)


def decided(gateway):
    return [(event["tool"], event["code"]) for event in gateway.events("call.decided") if event["enforced"]]


def test_observe_learn_check_test_replay_enforce(simulator, serve, tmp_path):
    sales = [("get_sales", {"region": region}) for region in ("north", "south") * 3]
    usual = [
        in_program(*sales, ("fetch_page", {"url": "https://docs.example.com/a"})),
        direct(("refund", {"amount": 20, "password": "hunter2"})),
        direct(("mcp:desk.search", {"query": "late"}), ("builtin:code_interpreter", {"code": "1"})),
        direct(("builtin:web_search", {"query": "rates"})),
    ]
    simulator.play(*usual, mcp_servers=SERVERS)
    observer = serve(simulator.url, None, "--mode", "observe")
    observed = application(observer, TOOLS + HOSTED)
    observed.ask("Go")
    assert "k3y" not in json.dumps(observer.events())

    policy = tmp_path / "learned"
    draft = report("learn", observer.audit_file, "--output", policy)
    hosted = {"mcp:desk.search", "builtin:code_interpreter", "builtin:web_search"}
    assert draft["tools"].keys() == {"get_sales", "fetch_page", "refund", *hosted}
    for line in ("desk: {hosts: [mcp.example.com]}", "network: [pypi.example.com]", "network: [example.com]"):
        assert line in draft["policy"]
    assert any("`serve` needs `approvers`" in warning for warning in draft["warnings"])
    assert run("check", policy).exit_code == 0
    (policy / "policy_test.yaml").write_text(CASES)
    tested = run("test", policy)
    assert tested.exit_code == 0, tested.output
    assert (
        run("replay", policy, observer.audit_file, "--fail-on", "stricter", "--fail-on", "undecidable").exit_code == 0
    )

    enforcer = serve(simulator.url, draft["policy"], config=refund_gateway.CONFIG)
    enforced = application(enforcer, TOOLS + HOSTED)
    enforced.ask("Go")
    assert enforced.calls == observed.calls and len(enforced.calls) == 8
    assert {code for _, code in decided(enforcer)} == {None}
    assert {event["tool"] for event in enforcer.events("call.observed")} == hosted

    novel = in_program(("wipe", {}), ("refund", {"amount": 20}), ("fetch_page", {"url": "https://other.test/"}))
    simulator.play(novel, unruly=True)
    unruly = application(enforcer, TOOLS)
    unruly.ask("Go")
    assert unruly.calls == []
    assert decided(enforcer)[-3:] == [
        ("wipe", "TOOL_NOT_ALLOWED"),
        ("refund", "CALLER_NOT_ALLOWED"),
        ("fetch_page", "DESTINATION_NOT_ALLOWED"),
    ]
    assert report("replay", policy, enforcer.audit_file)["groups"] == []


def test_a_replay_foretells_what_the_guard_then_does(simulator, serve, tmp_path):
    read, write = {"callers": BOTH, "effect": "read"}, {"callers": BOTH, "effect": "write"}
    tools = {
        "get_sales": {**read, "max_calls": 3, "once": True},
        "fetch_page": {**read, "labels": ["web"]},
        "refund": {**write, "arguments": {"amount": {"max_total": 50}}},
        "wipe": {**write, "after": {"web": "deny"}},
    }
    policy = {"tools": tools, "budgets": {"program": {"calls": 5}}}
    first = refund_gateway.at_once(
        *(("get_sales", {"n": n}) for n in (1, 1, 2, 3, 4)), *[("refund", {"amount": 30})] * 2
    )
    second = refund_gateway.at_once(("refund", {"amount": 1}), ("fetch_page", {}), ("fetch_page", {}))
    simulator.play(direct(("wipe", {})), {"program": first + second})
    gateways = serve(simulator.url, None, "--mode", "observe"), serve(simulator.url, policy)
    for gateway in gateways:
        for stored in (False, True):
            asking = application(gateway, TOOLS, stored=stored)
            asking.ask("Go")
            asking.ask("Again")
        gateway.events()
    actual = [event["rules"][0] for event in gateways[1].events("call.decided") if event["rules"]]
    foretold = groups(report("replay", folder(tmp_path / "p", policy), gateways[0].audit_file))
    assert foretold == {(rule, "deny"): actual.count(rule) for rule in actual}
    assert len(foretold) == 6
    assert report("replay", tmp_path / "p", gateways[1].audit_file)["groups"] == []


def test_a_held_call_counts_once_and_its_approvers_decision_stands(tmp_path):
    with refund_gateway.opened(tmp_path / "shop") as (gateway, simulator):
        client = refund_gateway.RefundGateway(gateway, simulator)
        asking = client.ask(
            refund_gateway.at_once(refund_gateway.refund(200), refund_gateway.refund(300), refund_gateway.refund(5))
        )
        approved, rejected = client.waiting(2)
        client.approve(approved)
        client.decide(rejected, "reject")
        asking.result(60)
        assert client.ask(refund_gateway.at_once(*[("look_up", {})] * 5)).result(60)
        gateway.events()
    changes = report("replay", gateway.folder / "policy", gateway.audit_file)
    assert (calls(changes), changes["groups"]) == ({"unchanged": 8}, [])
    told = report("explain", gateway.folder / "policy", "--call-id", rejected["call_id"], "--audit", gateway.audit_file)
    assert (told["verdict"], told["logged"]["verdict"]) == ("hold", "hold")
    assert report("learn", gateway.audit_file)["tools"]["refund"]["calls"] == 2
