"""Conversations, and the search of their events, against what the audit log has."""

import json
import subprocess
import sys
from collections import Counter

import pytest
from playwright.sync_api import expect

from gateway.audit.keys import Keys
from gateway.guard.conversation.naming import conversation_key
from gateway.model.askers import Asker
from gateway.state.transaction import Transaction
from tests.admin.admin_gateway import MARKUP, POLICY, opened_admin_gateway
from tests.admin.browser import launched, sign_in
from tests.support.dialogue import Dialogue, both_apis
from tests.support.gateway import Gateway
from tests.support.puppet import serving_puppet
from tests.support.staff import CONFIG, AdminClient

TOOLS = {"look": {"effect": "read"}, "count": {"arguments": {"n": {"max": 1}}}, "profile": {"redact": ["ssn"]}}


@pytest.fixture(scope="module")
def puppet():
    with serving_puppet() as puppet:
        yield puppet


@pytest.fixture(scope="module")
def gateway(puppet, tmp_path_factory):
    gateway = Gateway(tmp_path_factory.mktemp("talk"), puppet.url, {"tools": TOOLS}, config=CONFIG).start()
    yield gateway
    gateway.kill()


def two_turns(gateway, puppet, *arguments, **options):
    dialogue = Dialogue(gateway, puppet, [*TOOLS, "unlisted"], *arguments, **options)
    dialogue.add("First.").calls("profile", "not JSON")
    dialogue.answers().add("Second.").calls("count", n=2)
    return dialogue


def keys(dialogue):
    return {event["conversation_key"] for event in dialogue.events()}


def shown(gateway, *arguments):
    command = [sys.executable, "-m", "gateway", "audit", "show", *arguments, gateway.audit_file, "--format", "json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@both_apis
def test_turns_with_no_id_are_one_conversation_and_another_is_apart(gateway, puppet, transport):
    dialogue = two_turns(gateway, puppet, transport)
    [key] = keys(dialogue)
    found = AdminClient(gateway)("GET", f"/api/conversations/{key}").json()
    assert (len(found["runs"]), found["totals"]["verdicts"]) == (2, {"allow": 1, "deny": 4})
    two_turns(gateway, puppet, transport, key=dialogue.key)
    assert len(keys(dialogue)) == 2


def test_turns_that_only_talk_are_followed_too(gateway, puppet):
    for transport, memory in ("chat", "replay"), ("json", "previous_response_id"):
        dialogue = Dialogue(gateway, puppet, list(TOOLS), transport, memory)
        dialogue.add("One.").answers().add("Two.").answers().add("Three.").answers()
        assert (len(keys(dialogue)), len({event["run_id"] for event in dialogue.events()})) == (1, 3)


def test_an_id_joins_turns_with_no_history_and_audit_show_follows_them(gateway, puppet):
    dialogue = two_turns(gateway, puppet, headers={"x-ptc-conversation": "ticket-7"})
    dialogue.history = []
    dialogue.add("Third.").answers()
    [key], call_id = keys(dialogue), dialogue.events("call.decided")[0]["call_id"]
    for found in shown(gateway, "ticket-7"), shown(gateway, call_id, "--whole"):
        assert (found["kind"], found["id"], found["totals"]["runs"]) == ("conversation", key, 3)
        assert [event["id"] for event in found["events"]] == [event["id"] for event in dialogue.events()]


def test_a_key_cannot_be_matched_to_a_guessed_id_without_the_secret():
    def key(secret, tenant="acme"):
        tx = Transaction(None, Keys([secret * 16]), 0)
        return conversation_key(tx, "app", Asker(tenant=tenant, conversation_id="ticket-7"), "run_1", None)

    assert key("a") == key("a")
    assert len({key("a"), key("b"), key("a", "globex")}) == 3


def test_a_search_finds_what_the_log_has(gateway, puppet):
    dialogue = two_turns(gateway, puppet, headers={"x-ptc-user": "ann%", "x-ptc-tenant": "globex"})
    admin, last = AdminClient(gateway), dialogue.events("call.decided")[-1]
    log = [
        event
        for event in gateway.events()
        if event["principal"] and (event["event"] != "tool.reviewed" or event["code"])
    ]
    searches = [
        {"verdict": "deny"},
        {"user": "ann%"},
        {"tenant": "globex", "tool": "profile"},
        {"code": "RESULT_INVALID"},
    ]
    searches += [
        {field: last[field]} for field in ("call_id", "run_id", "request_id", "response_id", "conversation_key")
    ]
    for wanted in searches:
        query = "&".join(
            f"{'id' if name.endswith(('_id', '_key')) else name}={value.replace('%', '%25')}"
            for name, value in wanted.items()
        )
        expected = [event for event in log if wanted.items() <= event.items()]
        found, after = [], ""
        while True:
            page = admin("GET", f"/api/events?{query}&limit=3&after={after}").json()
            found += page["data"]
            if not page["has_more"]:
                break
            after = found[-1]["cursor"]
        assert expected
        assert [(one["event"], one["request_id"]) for one in found] == [
            (one["event"], one["request_id"]) for one in reversed(expected)
        ]
        assert page["totals"]["events"] == len(expected)
        assert page["totals"]["codes"] == Counter(event["code"] for event in expected if event.get("code"))
    assert (
        admin.listed("events?user=ann")
        == admin.listed("events?since=2999-01-01")
        == admin.listed("events?id=%00")
        == []
    )
    assert [admin("GET", f"/api/events?{query}").status_code for query in ("verdict=no", "since=soon")] == [400, 400]
    with gateway.store() as store:
        assert not any(name in str(store.execute("SELECT * FROM journal").fetchall()) for name in ("globex", "profile"))


def test_an_approver_finds_and_counts_only_their_tenants(gateway, puppet):
    own, other = (two_turns(gateway, puppet, headers={"x-ptc-tenant": tenant}) for tenant in ("acme", "initech"))
    admin, [own_key], [other_key] = AdminClient(gateway, "acme-desk"), keys(own), keys(other)
    page = admin("GET", "/api/conversations?verdict=deny").json()
    assert ([one["id"] for one in page["data"]], page["totals"]["events"]) == ([own_key], 4)
    assert admin.listed(f"events?id={other_key}") == admin.listed("events?tenant=initech") == []
    for root in "/api", "":
        assert [admin("GET", f"{root}/conversations/{key}").status_code for key in (own_key, other_key)] == [200, 404]


def test_nothing_is_stored_without_a_console(puppet, tmp_path):
    gateway = Gateway(tmp_path, puppet.url, {"tools": TOOLS}).start()
    try:
        assert len(keys(two_turns(gateway, puppet))) == 1
        with gateway.store() as store:
            assert store.execute("SELECT count(*) FROM journal").fetchall() == [(0,)]
    finally:
        gateway.kill()


def test_from_a_search_to_a_conversation_and_its_long_program(tmp_path):
    policy = {"tools": POLICY["tools"] | {"get_order": POLICY["tools"]["get_order"] | {"max_calls": 150}}}
    del policy["tools"]["wire_money"]
    with opened_admin_gateway(tmp_path, policy) as office, launched() as browser:
        note = json.dumps(MARKUP)
        office.ask(
            f"await Promise.all([...Array(151).keys()].map((id) => tools.get_order({{id, note: {note}}})));", 0
        ).answer.result()
        page = sign_in(browser.new_page(), office.gateway.admin)
        page.get_by_role("link", name="Conversations").click()
        page.get_by_label("Code").fill("call_budget_exceeded")
        page.get_by_role("button", name="Search").click()
        expect(page.locator("#totals")).to_contain_text("1 event in 1 conversation")
        expect(page.locator(".cause")).to_contain_text("tools.get_order.max_calls Raise it to 151 or more.")
        page.locator(".found [data-stop]").click()
        expect(page.locator("li:target")).to_contain_text(MARKUP)
        page.locator(".of-program h3 a").first.click()
        expect(page.locator(".timeline .badge.allow")).to_have_count(150)
        expect(page.locator("#cuts")).to_contain_text("tools.wire_money (not set)")

        # A denial is found while the calls beside it still wait.
        office.ask("await Promise.all([tools.issue_refund({amount: 500}), tools.issue_refund('none')]);")
        assert len(office.api.get("/api/programs?verdict=deny").json()["data"]) == 2
