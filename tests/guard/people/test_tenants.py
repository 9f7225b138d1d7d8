"""What an approver with `tenants` sees and does."""

import pytest

from tests.admin.issuer import issuing
from tests.support.canned import call, program
from tests.support.dialogue import Dialogue, http
from tests.support.staff import CONFIG, AdminClient, meanwhile, token


@pytest.fixture
def acme(gateway):
    return AdminClient(gateway, "acme-desk")


@pytest.fixture
def holds(begin, admin):
    """A program's pending call for each of three tenants, and for none."""
    found, tools = {}, [{"type": "programmatic_tool_calling"}]
    tools.append({"type": "function", "name": "refund", "allowed_callers": ["programmatic"], "parameters": {}})
    for tenant in ("acme", "7", "globex", None):
        dialogue, source = begin(tools, tenant), program("await tools.refund({amount: 500});")
        dialogue.puppet.play([source, call("refund", by=source, amount=500)])
        id = dialogue.post("/responses", dialogue.body() | {"background": True}).json()["id"]
        dialogue.get(f"/responses/{id}")
        found[tenant] = admin.hold_of(dialogue)
    return found


def test_another_tenant_s_holds_and_programs_are_nowhere(holds, acme, admin):
    admin.decide(holds[None], "reject")
    own, others = [holds["acme"], holds["7"]], [holds["globex"], holds[None]]
    assert [hold["id"] for hold in acme.listed("holds")] == [hold["id"] for hold in own]
    assert acme.listed("holds?tenant=globex") == acme.listed("programs?tenant=globex") == []
    paths = ("/", "/programs", "/api/holds?status=all", "/api/programs")
    seen = "".join(acme("GET", path).raise_for_status().text for path in paths)
    for key in ("id", "program", "principal", "batch_id"):
        assert [hold[key] in seen for hold in own + others] == [True, True, False, False]
    for hold in others:
        pages = [f"/holds/{hold['id']}", f"/programs/{hold['program']}"]
        actions = [f"{pages[0]}/{word}" for word in ("approve", "reject", "unfold")] + [f"{pages[1]}/stop"]
        replies = [acme("GET", prefix + page) for page in pages for prefix in ("", "/api")]
        assert {reply.status_code for reply in replies + [acme("POST", f"/api{one}") for one in actions]} == {404}
    assert acme.decide(holds["7"]) == "approved"


def test_the_count_of_waiting_calls_is_the_approver_s_own(holds, acme):
    headers = {"authorization": f"Bearer {token(acme.name)}"}
    with http().stream("GET", f"{acme.gateway.admin}/events", headers=headers) as stream:
        assert next(stream.iter_lines()) == "data: 2"
    assert '<span id="count">2</span>' in acme("GET", "/").text


def test_an_approver_with_tenants_is_no_operator_and_sees_only_their_blocks(acme, admin):
    own, _, _ = admin.block(tenant="acme"), admin.block(tenant="globex"), admin.block(user="eve")
    assert [block["id"] for block in acme.listed("blocks")] == [own]
    assert "globex" not in acme("GET", "/blocks").text
    replies = [acme("POST", "/api/blocks", tenant="acme", reason="Mine."), acme("DELETE", f"/api/blocks/{own}")]
    assert [reply.json()["error"]["code"] for reply in replies] == ["OPERATOR_REQUIRED"] * 2
    assert [event["approver"] for event in acme.gateway.events("admin.refused")[-2:]] == ["acme-desk"] * 2


def test_an_approver_sees_only_their_own_tenants_limits(serve, puppet):
    keys = {"each": ["tenant"], "people": ["user"], "fleet": []}
    limits = {name: {"per": per, "window": "1h", "calls": 9} for name, per in keys.items()}
    gateway = serve(puppet.url, {"tools": {"mail": {}}, "limits": limits}, config=CONFIG)
    for tenant in ("acme", "7", "globex"):
        headers = {"x-ptc-tenant": tenant, "x-ptc-user": f"user-of-{tenant}"}
        assert Dialogue(gateway, puppet, ["mail"], headers=headers).add("Go.").calls("mail").code == "allow"
    acme = AdminClient(gateway, "acme-desk")
    assert len(AdminClient(gateway).listed("limits")) == 7
    assert sorted((one["name"], one["tenant"]) for one in acme.listed("limits")) == [("each", "7"), ("each", "acme")]
    assert acme.listed("limits?tenant=globex") == acme.listed("limits?name=people") == []
    page = acme("GET", "/limits").raise_for_status().text
    assert ("acme" in page.replace("acme-desk", ""), "globex" in page) == (True, False)


def test_a_closed_hold_stays_hidden(begin, acme, admin):
    dialogue = begin(tenant="globex")
    asking = meanwhile(dialogue.calls, "refund", amount=500)
    admin.decide(hold := admin.hold_of(dialogue))
    assert asking.result().code == "allow"
    assert [hold["id"] in person("GET", "/").text for person in (admin, acme)] == [True, False]


def test_a_sign_on_token_brings_its_tenants(serve, puppet):
    with issuing() as issuer:
        gateway = serve(puppet.url, {}, config=CONFIG | {"oidc": issuer.settings | {"tenants_claim": "orgs"}})
        for tenant in ("acme", "7", "globex"):
            AdminClient(gateway).block(tenant=tenant)

        def seen(**claims):
            headers = {"authorization": f"Bearer {issuer.token(**claims)}"}
            return [one["tenant"] for one in http().get(f"{gateway.admin}/api/blocks", headers=headers).json()["data"]]

        assert [seen(orgs=["acme", 7]), seen(), seen(orgs="*")] == [["7", "acme"], [], ["globex", "7", "acme"]]
