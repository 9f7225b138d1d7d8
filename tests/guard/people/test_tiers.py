"""Holds that need several people."""

import pytest

from tests.guard.people.conftest import POLICY, TIERS
from tests.support.dialogue import Dialogue, every_transport
from tests.support.gateway import eventually
from tests.support.staff import CONFIG, AdminClient, meanwhile


@pytest.fixture
def decide(gateway, admin):
    return lambda name, hold, word="approve": AdminClient(gateway, name).decide(hold, word)


@every_transport
def test_every_tier_must_be_met_by_different_people(dialogue, admin, decide):
    asking = meanwhile(dialogue.calls, "refund", amount=5000)
    hold = admin.hold_of(dialogue)
    assert hold["needs"] == "2 approvals from group:finance"
    said = [decide(name, hold) for name in ("on-call", "acme-desk", "ada", "ada", "Ada")]
    assert said == ["pending", "APPROVER_NOT_ALLOWED", "pending", "ALREADY_APPROVED", "ALREADY_APPROVED"]
    assert not asking.done()
    assert (decide("bo", hold), asking.result().code) == ("approved", "allow")
    assert [event["approver"] for event in dialogue.events("hold.endorsed")] == ["on-call", "ada"]
    assert dialogue.events("hold.closed")[0]["approved_by"] == ["on-call", "ada", "bo"]


@pytest.mark.parametrize(("amount", "names"), [(500, ["on-call"]), (5000, ["ada", "bo"])])
def test_an_approval_counts_for_each_tier_that_holds(dialogue, admin, decide, amount, names):
    asking = meanwhile(dialogue.calls, "refund", amount=amount)
    hold = admin.hold_of(dialogue)
    assert [decide(name, hold) for name in names][-1] == "approved"
    assert asking.result().code == "allow"


def test_one_rejection_rejects(dialogue, admin, decide):
    asking = meanwhile(dialogue.calls, "refund", amount=5000)
    hold = admin.hold_of(dialogue)
    said = [decide("ada", hold), decide("on-call", hold, "reject"), decide("bo", hold)]
    assert (said, asking.result().code) == (["pending", "rejected", "HOLD_CLOSED"], "APPROVAL_REJECTED")


def test_nobody_approves_their_own_request(begin, gateway, admin, decide):
    dialogue = begin(user="ADA")
    asking = meanwhile(dialogue.calls, "refund", amount=500)
    hold = AdminClient(gateway, "ada").hold_of(dialogue)
    assert (hold["can_decide"], hold["can_reject"]) == (False, True)
    assert [decide("ada", hold), decide("bo", hold)] == ["APPROVER_NOT_ALLOWED", "approved"]
    assert asking.result().code == "allow"
    refusal = gateway.events("admin.refused")[-1]
    assert (refusal["approver"], refusal["route"]) == ("ada", f"POST /api/holds/{hold['id']}/approve")


def test_a_tier_that_is_added_during_the_wait_holds_the_call_again(serve, puppet):
    gateway = serve(puppet.url, {"tools": {"refund": {"approval": TIERS[:1]}}}, config=CONFIG)
    dialogue, admin = Dialogue(gateway, puppet, ["refund"]).add("Pay."), AdminClient(gateway)
    asking = meanwhile(dialogue.calls, "refund", amount=5000)
    first = admin.hold_of(dialogue)
    gateway.write_policy(POLICY)
    eventually(lambda: len(gateway.events("policy.loaded")) == 2)
    assert admin.decide(first) == "approved"
    second = admin.hold_of(dialogue)
    assert [AdminClient(gateway, name).decide(second) for name in ("ada", "bo")] == ["pending", "approved"]
    assert asking.result().code == "allow"
