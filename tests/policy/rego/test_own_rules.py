"""Own rules, asked directly, on both engines."""

import asyncio
import json
import re

import jsonschema_rs
import pytest
from msgspec.structs import replace

from gateway.facts.javascript import outline
from gateway.model.verdicts import RunFacts
from gateway.policy import inputs
from gateway.policy.engines.engine import encode
from gateway.policy.loading import OpaServer
from gateway.policy.policy import load_policy
from gateway.policy.rego import own
from gateway.policy.rego.subjects import Subjects
from tests.policy.cases import call, check, granted, judge, outcome, program, result, scene, tool
from tests.policy.pack.test_mcp import server
from tests.support.needs import ROOT
from tests.support.opa import Opa, opa_on_path, write_folder

pytestmark = pytest.mark.usefixtures(opa_on_path.__name__)

FILES = {
    "policy.yaml": """
        version: 1
        mcp_servers: {tickets: {hosts: [mcp.example.com]}}
        tools:
          "t*": {callers: [direct, programmatic], effect: read}
          pay: {arguments: {amount: {max: 50, max_total: 1000}}}
          trial: {mode: observe, arguments: {a: {max: 1}}}
          mcp:tickets.search: {effect: read}
    """,
    "data.yaml": "closed: [south]\nlimit: 0.3",
    "lib/regions.rego": "package lib.regions\n\nis_closed(region) if region in data.closed",
    "call.rego": """
        package rules.call

        import data.lib.regions

        deny contains {"code": "CLOSED", "message": sprintf("%s is closed.", [region])} if {
            region := input.call.arguments.region
            regions.is_closed(region)
        }

        deny contains {"code": "THIRD"} if {
            input.call.tool == "twice"
            input.run.tool_calls.twice >= 2
        }

        deny contains {"code": "SUM"} if input.run.totals.pay.amount + input.call.arguments.amount > 100

        deny contains {"code": "AFTER_TRIAL"} if input.run.tool_calls.trial > 0

        deny contains {"code": "LONG"} if input.program.used.calls >= 2

        deny contains {"code": "EXACT"} if input.call.arguments.share > data.limit

        deny contains input.call.arguments.deny

        deny contains {"code": "MANY"} if to_number(input.call.arguments.count) > 100

        deny contains {"code": "WORD"} if {
            some number in numbers.range(10, 39)
            regex.match(sprintf("secret%d", [number]), input.call.arguments.text)
        }

        hold contains input.call.arguments.held

        hold contains "Ask." if input.call.arguments.hold

        stop contains "No." if input.call.arguments.stop
    """,
    "tool.rego": 'package rules.tool\n\ndeny contains "Vague." if input.tool.description == ""',
    "program.rego": 'package rules.program\n\nstop contains "No." if "other.test" in input.program.hosts',
    "result.rego": 'package rules.result\n\ndeny contains "Secret." if input.result.value.secret',
}


@pytest.fixture(scope="module", params=["embedded", "server"])
def policy(request, tmp_path_factory):
    folder = write_folder(tmp_path_factory.mktemp("own"), FILES)
    if request.param == "embedded":
        yield load_policy(folder)
    else:
        with Opa(folder) as opa:
            yield load_policy(folder, OpaServer(opa.url))


def outcomes(policy, *calls):
    return [outcome(decision) for decision in judge(policy, *calls)]


def test_a_rule_reads_data_and_helpers(policy):
    allowed, denied = judge(policy, call("t", {"region": "north"}), call("t", {"region": "south"}))
    assert allowed.findings == ()
    assert [(one.message, one.rule) for one in denied.findings] == [("south is closed.", "rules.call.CLOSED")]


def test_the_strictest_verdict_wins(policy):
    asked = [{"hold": True}, {"hold": True, "deny": "a"}, {"deny": "a", "stop": True}]
    found = outcomes(policy, *(call("t", arguments) for arguments in asked), call("unlisted"))
    assert found == ["hold APPROVAL_REQUIRED", "deny RULE_DENIED", "stop RULE_DENIED", "deny TOOL_NOT_ALLOWED"]


@pytest.mark.parametrize("member", [1, None, False, [], {}, {"code": "a b\n", "message": 1}, {"mode": "off"}])
def test_any_member_of_a_set_denies(policy, member):
    assert outcomes(policy, call("t", {"deny": member})) == ["deny RULE_DENIED"]


def test_a_verdict_with_an_unknown_key_denies(policy):
    asked = [{"deny": {"code": "A", "aprovers": ["ann"]}}, {"held": {"aprovers": ["ann"]}}, {"held": {"msg": "Ask."}}]
    found = outcomes(policy, *(call("t", arguments) for arguments in asked))
    assert found == ["deny POLICY_ERROR", "deny POLICY_ERROR", "hold APPROVAL_REQUIRED"]


def test_a_call_with_no_sure_answer_is_denied_alone(policy):
    found = outcomes(policy, *(call("t", {"count": count}) for count in ("1", "0x1p9", "+500", "2")))
    unsure = "deny MANY" if policy.engines.server else "deny POLICY_ERROR"
    assert found == ["allow", unsure, "deny MANY", "allow"]


def test_many_patterns_can_read_one_large_argument(policy):
    assert outcomes(policy, call("t", {"text": "a\n" * 10**6 + "secret39"})) == ["deny WORD"]


def test_a_member_can_only_observe(policy):
    [decision] = judge(policy, call("t", {"deny": {"code": "NEW", "mode": "observe"}}))
    assert (outcome(decision), [one.code for one in decision.findings]) == ("allow", ["NEW"])


def test_counters_include_the_earlier_calls_of_the_batch(policy):
    assert outcomes(policy, *[call("twice")] * 3) == ["allow", "allow", "deny THIRD"]
    payments = [call("pay", {"amount": amount}) for amount in (50, 99, 50, 1)]
    assert outcomes(policy, *payments) == ["allow", "deny ARGUMENT_NOT_ALLOWED", "allow", "deny SUM"]
    mine, other = program(), replace(program(), id="program_2")
    made = [call("t", caller="programmatic", program=by) for by in (mine, mine, other, mine)]
    assert outcomes(policy, *made) == ["allow", "allow", "allow", "deny LONG"]


def test_a_call_that_is_only_observed_counts(policy):
    assert outcomes(policy, call("trial", {"a": 2}), call("t")) == ["allow", "deny AFTER_TRIAL"]


def test_numbers_are_not_rounded(policy):
    shares = [call("t", f'{{"share": {share}}}') for share in ("0.30", "0.30000000000000001")]
    assert outcomes(policy, *shares) == ["allow", "deny EXACT"]


def test_a_tool_that_a_rule_removes_cannot_be_called(policy):
    vague = tool("t", description="")
    assert granted(policy, vague) == "deny RULE_DENIED"
    assert outcomes(policy, call(vague)) == ["deny RULE_DENIED"]
    assert granted(policy, tool("t", description="Reads."))[1] == []


def test_programs_and_results(policy):
    programs = [program(outline=outline(f"go('https://{host}/')")) for host in ("example.com", "other.test")]
    judged = asyncio.run(policy.judge(scene(), programs, [])).programs
    assert [[one.verdict for one in findings] for findings in judged] == [[], ["stop"]]
    results = [result(tool("t"), text) for text in ('{"secret": 1}', "{}", "secret", '{"secret": 1e999999}')]
    assert list(map(outcome, check(policy, *results))) == ["deny RULE_DENIED", "allow", "allow", "allow"]


def test_a_subject_too_large_for_the_rules_is_denied_alone(policy):
    calls = [call("t", {"a": "a" * size}) for size in (own.MAX_INPUT, own.MAX_INPUT - 2000, 1)]
    assert outcomes(policy, *calls) == ["deny POLICY_ERROR", "allow", "allow"]


def test_call_rules_make_an_mcp_server_ask(policy, load):
    plain = load("mcp_servers: {tickets: {hosts: [mcp.example.com]}}\ntools: {mcp:tickets.search: {effect: read}}")
    assert [granted(one, server("search"))[0].ask for one in (plain, policy)] == [False, True]


def test_every_input_fits_its_published_schema(policy):
    subjects, running = Subjects(policy.spec), program(outline=outline("tools.t('https://example.com')"))
    spent = RunFacts(id="run_1", labels=("web",), used={"calls": 1, "calls:t": 1, "total:pay:amount": 2, "once:a": 1})
    documents = []
    for facts in (scene(model=None), replace(scene(metadata={"a": "b"}, user="ann"), run=spent)):
        cases = [call("t", {"a": 1}), call("unlisted", caller="programmatic", program=running)]
        documents += subjects.calls(facts, cases, judge(policy, *cases))
        documents += [subjects.tool(facts, one) for one in (tool("t", description="a", parameters={}), server())]
        documents += [subjects.program(facts, running), subjects.result(facts, result(tool("t"), "plain"))]
        documents += [subjects.result(facts, replace(result(tool("t"), "[1]"), program=running))]
        documents += [subjects.request(facts, [tool("t"), server()])]
    assert {phase for phase, _ in documents} == set(inputs.PHASES)
    for phase, document in documents:
        schema = inputs.schema(phase)
        for part in (schema, *schema["$defs"].values()):
            part["additionalProperties"] = False
        jsonschema_rs.validate(schema, json.loads(encode(document)))


def test_the_example_in_the_docs(tmp_path):
    rule, data = re.findall(r"```(?:rego|yaml)\n(.*?)```", (ROOT / "docs/reference/rego.md").read_text(), re.DOTALL)
    listed = "version: 1\ntools: {get_sales: {callers: [programmatic], effect: read}}"
    policy = load_policy(write_folder(tmp_path, {"policy.yaml": listed, "own.rego": rule, "data.yaml": data}))
    calls = [call("get_sales", {"region": region}, "programmatic", program()) for region in ("north", "south")]
    assert outcomes(policy, *calls) == ["allow", "deny REGION_CLOSED"]
