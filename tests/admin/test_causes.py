"""Each denial, hold and cut names its place and its remedy, alike in the log, the API, the console and `audit show`."""

import html
import re
import signal
import subprocess
import sys

import pytest
from msgspec.structs import replace

from gateway.guard.causes import cause_of, told
from gateway.model.verdicts import Finding
from gateway.policy.policy import load_policy
from tests.support.canned import call, function
from tests.support.dialogue import Dialogue, Refusal, every_transport
from tests.support.gateway import Gateway, eventually
from tests.support.opa import path_with_opa
from tests.support.puppet import serving_puppet
from tests.support.staff import CONFIG, AdminClient, meanwhile

POLICY = """\
version: 1
tools:
  "crm_list_*":
    arguments:
      limit:
        min: 1
        max: 500
  fetch:
    arguments:
      url: {hosts: [example.com]}
    labels: [untrusted]
  pick:
    arguments:
      region: {enum: [north]}
      pin_code: {max: 5, optional: true}
      word: {not: {enum: [bad]}, optional: true}
    mask: [pin_code]
  send:
    after:
      untrusted:
        else: deny
        unless:
          to:
            pattern: ".*"
            from: [user]
  publish: {after: {untrusted: deny}}
  twice: {max_calls: 1}
  single: {once: true}
  pay:
    arguments:
      amount: {max_total: 100}
  wire:
    approval:
      - unless: {amount: {max: 100}}
      - unless: {amount: {max: 1000}}
        approvers: ["group:finance"]
  ping: {}
  export:
    - {principals: [analytics]}
    - {arguments: {rows: {max: 10}}}
  closed: {callers: [programmatic], effect: read}
  profile: {redact: [ssn]}
limits:
  pings:
    tools: [ping]
    per: [principal]
    window: 1h
    calls: 1
requests: {models: [free]}
"""
TOOLS = [
    "crm_list_users",
    "fetch",
    "pick",
    "send",
    "publish",
    "twice",
    "single",
    "pay",
    "wire",
    "ping",
    "export",
    "profile",
]


def at(text, key):
    [line] = [number for number, line in enumerate(POLICY.splitlines(), 1) if text in line]
    return f"policy.yaml:{line} {key}"


@pytest.fixture(scope="module")
def puppet():
    with serving_puppet() as puppet:
        yield puppet


@pytest.fixture(scope="module")
def gateway(puppet, tmp_path_factory):
    gateway = Gateway(tmp_path_factory.mktemp("causes"), puppet.url, POLICY, config=CONFIG).start()
    yield gateway
    gateway.kill()


@pytest.fixture
def dialogue(gateway, puppet):
    return Dialogue(gateway, puppet, list(TOOLS)).add("Go on.")


def causes(dialogue, name="call.decided"):
    event = [one for one in dialogue.events(name) if one["code"]][-1]
    return dict(zip(event["places"], event["remedies"], strict=True))


PAGE = ("fetch", {"url": "https://example.com/"})
DENIALS = [
    (
        [("crm_list_users", {"limit": 900})],
        at("max: 500", 'tools."crm_list_*".arguments.limit.max'),
        "Raise it to 900.",
    ),
    ([("crm_list_users", {"limit": 0})], at("min: 1", 'tools."crm_list_*".arguments.limit.min'), "Lower it to 0."),
    ([("crm_list_users", {})], at("  limit:", 'tools."crm_list_*".arguments.limit.optional (not set)'), "`true`"),
    ([("fetch", {"url": "https://b.example/x"})], at("url:", "tools.fetch.arguments.url.hosts"), 'Add `"b.example"`'),
    ([("pick", {"region": "south"})], at("region:", "tools.pick.arguments.region.enum"), 'Add `"south"`'),
    ([("pick", {"region": "north", "pin_code": 7})], at("pin_code:", "tools.pick.arguments.pin_code.max"), "hides"),
    ([("pick", {"region": "north", "word": "bad"})], at("word:", "tools.pick.arguments.word.not.enum"), "Take out"),
    ([PAGE, ("send", {"to": "eve"})], at("from:", "tools.send.after.untrusted.unless.to.from"), "Add a source"),
    ([PAGE, ("publish", {})], at("publish", "tools.publish.after.untrusted"), "`hold`"),
    ([("twice", {})] * 2, at("twice", "tools.twice.max_calls"), "Raise it to 2 or more."),
    ([("single", {})] * 2, at("single", "tools.single.once"), "Remove it."),
    ([("pay", {"amount": 60})] * 2, at("max_total", "tools.pay.arguments.amount.max_total"), "to 120 or more."),
    ([("ping", {})] * 2, at("    calls: 1", "limits.pings.calls"), "Raise it to 2 or more."),
    ([("export", {"rows": 11})], at("rows:", "tools.export[1].arguments.rows.max"), "Raise it to 11."),
    ([("invented", {})], "built-in tools.declared", "declare the tool"),
]


@pytest.mark.parametrize(("calls", "place", "remedy"), DENIALS, ids=[place for _, place, _ in DENIALS])
def test_a_denial_names_its_place_and_its_remedy(dialogue, calls, place, remedy):
    for tool, arguments in calls:
        dialogue.calls(tool, **arguments)
    found = causes(dialogue)
    assert list(found) == [place]
    assert remedy in found[place]


@every_transport
def test_neither_the_model_nor_the_application_is_told(gateway, puppet, transport):
    dialogue = Dialogue(gateway, puppet, TOOLS, transport).add("Go on.")
    assert dialogue.calls("crm_list_users", limit=900).code == "ARGUMENT_NOT_ALLOWED"
    assert list(causes(dialogue).values()) == ["Raise it to 900."]
    assert not re.search(r"policy\.yaml|Raise it", dialogue.sent_upstream() + "".join(dialogue.seen))


def test_every_objection_is_listed_and_doubt_has_its_own(dialogue):
    dialogue.calls("pick", region="south", word="bad")
    assert [place.rpartition(".")[2] for place in causes(dialogue)] == ["enum", "enum"]
    summary = {"role": "assistant", "content": "A summary that the gateway has never relayed to anyone."}
    other = Dialogue(dialogue.gateway, dialogue.puppet, TOOLS).add(summary, "Publish.")
    other.calls("publish")
    assert list(causes(other)) == [
        at("publish", "tools.publish.after.untrusted"),
        "policy.yaml history.unknown (not set)",
    ]


def test_cuts_results_refusals_defaults_and_blocks(gateway, dialogue):
    dialogue.tools += ["unlisted", function("closed")]
    dialogue.calls("profile", "not JSON")
    dialogue.answers()
    cuts = {event["tool"]: event["places"] for event in dialogue.events("tool.reviewed") if event["code"]}
    assert cuts == {
        "unlisted": ["policy.yaml:2 tools.unlisted (not set)"],
        "closed": [at("closed", "tools.closed.callers")],
    }
    assert list(causes(dialogue, "result.checked")) == [at("profile", "tools.profile.redact")]

    with pytest.raises(Refusal):
        dialogue.add("Again.").send(*([call("invented")] for _ in range(4)))
    assert next(iter(causes(dialogue))) == "policy.yaml max_denied_rounds.direct (not set)"

    dialogue.fields["model"] = "other"
    with pytest.raises(Refusal):
        dialogue.add("Once more.").answers()
    assert list(causes(dialogue, "request.refused")) == [at("models", "requests.models")]

    block = AdminClient(gateway).block(principal=dialogue.principal)
    with pytest.raises(Refusal):
        dialogue.answers()
    assert causes(dialogue, "request.refused") == {f"block {block}": "Lift this block."}


def test_a_hold_names_each_tier_alike_everywhere(gateway, dialogue):
    admin, answer = AdminClient(gateway), meanwhile(dialogue.calls, "wire", amount=5000)
    hold = admin.hold_of(dialogue)
    assert (
        dict(zip(hold["places"], hold["remedies"], strict=True))
        == causes(dialogue)
        == {
            at("max: 100}}", "tools.wire.approval[0].unless.amount.max"): "Raise it to 5000.",
            at("max: 1000", "tools.wire.approval[1].unless.amount.max"): "Raise it to 5000.",
        }
    )
    card = admin("GET", f"/holds/{hold['id']}").text
    admin.decide(hold, "reject")
    answer.result()
    [opened] = dialogue.events("hold.opened")
    command = [sys.executable, "-m", "gateway", "audit", "show", hold["id"], gateway.audit_file]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for text in card, admin("GET", f"/conversations/{opened['conversation_key']}").text, shown:
        assert all(
            words in html.unescape(text) for words in (*hold["places"], *hold["remedies"], hold["policy_revision"])
        )


RULES = """\
package rules.call

deny contains {"code": "NO", "message": "Not a."} if input.call.arguments.name == "a"

deny contains {"code": "NO", "message": sprintf("Not %s, ever.", ["b"])} if input.call.arguments.name == "b"

deny contains "Never." if input.call.tool == "first"

deny contains "Never." if input.call.tool == "second"
"""


def test_own_rules_and_reloads(puppet, tmp_path):
    policy = "version: 1\ntools:\n  '*': {}\n  count: {arguments: {n: {max: 1}}}\n"
    gateway = Gateway(tmp_path, puppet.url, policy, config=CONFIG, env={"PATH": path_with_opa()})
    (tmp_path / "policy/own.rego").write_text(RULES)
    gateway.start()

    def places(tool, **arguments):
        dialogue = Dialogue(gateway, puppet, [tool]).add("Go on.")
        dialogue.makes(call(tool) | {"arguments": str(arguments).replace("'", '"')})
        return list(causes(dialogue))

    try:
        found = [places("any", name="a"), places("any", name="b"), places("first"), places("second")]
        assert found == [[f"own.rego:{line} rules.call.deny"] for line in (3, 5, 7, 9)]
        assert places("count", n=2) == ["policy.yaml:4 tools.count.arguments.n.max"]
        gateway.write_policy("# A comment moves the lines, and leaves the revision as it is.\n" + policy)
        gateway.process.send_signal(signal.SIGHUP)
        eventually(lambda: any(line["event"] == "policy.unchanged" for line in gateway.diagnostics()))
        assert places("count", n=2) == ["policy.yaml:5 tools.count.arguments.n.max"]
        events = AdminClient(gateway).listed("events?tool=count&verdict=deny")
        assert [event["places"][0].split()[0] for event in events] == ["policy.yaml:5", "policy.yaml:4"]
    finally:
        gateway.kill()


def test_a_stored_stop_keeps_the_line_and_revision_that_it_was_made_under(tmp_path):
    def loaded(text):
        (tmp_path / "policy.yaml").write_text(f"version: 1\n{text}\n")
        return load_policy(tmp_path)

    before, after = loaded("budgets: {run: {calls: 1}}"), loaded("tools: {}")
    stop = Finding("stop", "CALL_BUDGET_EXCEEDED", "This run has used its 1 calls.", "budgets.run.calls")
    stored = replace(stop, cause=cause_of(before, stop, "app"))
    assert told(after, [stored], "app", "", "")[0] == (
        f"policy.yaml:2 budgets.run.calls (in revision {before.revision})",
    )


def test_a_bundle_has_the_lines_of_its_rules(tmp_path):
    (folder := tmp_path / "policy").mkdir()
    (folder / "policy.yaml").write_text("version: 1\n")
    (folder / "own.rego").write_text(RULES)
    command = [sys.executable, "-m", "gateway", "policy", "build", folder, "-o", tmp_path / "policy.tar.gz"]
    subprocess.run(command, env={"PATH": path_with_opa()}, check=True)
    found = Finding("deny", "RULE_DENIED", "Never.", "rules.call.RULE_DENIED")
    assert (
        cause_of(load_policy(tmp_path / "policy.tar.gz"), found, "app", "second").place == "own.rego:9 rules.call.deny"
    )
