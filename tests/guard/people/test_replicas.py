"""Blocks and tiers in a fleet, which may still have a replica of the first release."""

from contextlib import nullcontext

import pytest

from tests.guard.people.conftest import POLICY
from tests.state.released import release
from tests.support import pgbouncer, postgres
from tests.support.canned import call
from tests.support.dialogue import Dialogue
from tests.support.gateway import eventually
from tests.support.staff import CONFIG, AdminClient, approver, meanwhile


@pytest.mark.parametrize("pooled", [False, True])
def test_what_is_done_on_one_replica_holds_on_another(serve, puppet, pooled):
    server = postgres.shared()
    with pgbouncer.in_front_of(server, "transaction") if pooled else nullcontext(server.database()) as state:
        here, there = (serve(puppet.url, POLICY, config=CONFIG, state=state) for _ in range(2))
        dialogue, admin = Dialogue(there, puppet, ["mail", "refund"]).add("See to it."), AdminClient(here)
        asking = meanwhile(dialogue.would_call, "refund", amount=5000)
        hold = admin.hold_of(dialogue)
        both = [meanwhile(AdminClient(*each).decide, hold) for each in ((here, "ada"), (there, "bo"))]
        assert (sorted(one.result() for one in both), asking.result().code) == (["approved", "pending"], "allow")

        id = admin.block(tool="mail")
        eventually(lambda: dialogue.would_call("mail").code == "BLOCKED")
        admin.lift(id)
        eventually(lambda: dialogue.would_call("mail").code == "allow")

        asking = meanwhile(dialogue.would_call, "refund", amount=500)
        admin.hold_of(dialogue)
        admin.block(principal=dialogue.principal)
        assert asking.exception().code == "BLOCKED"


def test_a_released_replica_takes_no_decision_on_a_hold_with_tiers(serve, puppet, tmp_path):
    state, config = postgres.shared().database(), {"approvers": [approver("ada", groups=["finance"])]}
    policy = {"tools": {"refund": {"approval": "required"}}}
    old = serve(puppet.url, policy, config=config, state=state, env=release.unpack(tmp_path))
    new = serve(puppet.url, POLICY, config=CONFIG, state=state)
    dialogue = Dialogue(new, puppet, ["refund"]).add("Pay.")
    puppet.play([call("refund", amount=5000)])
    path = f"/responses/{dialogue.post('/responses', dialogue.body() | {'background': True}).json()['id']}"
    dialogue.get(path)
    hold = AdminClient(new).hold_of(dialogue)
    assert [AdminClient(old, "ada").decide(hold, word) for word in ("approve", "reject")] == ["HOLD_CLOSED"] * 2
    assert AdminClient(new, "ada").decide(hold) == "pending"
    assert dialogue.fork(gateway=old).get(path).json()["output"] == []
    assert AdminClient(new, "bo").decide(hold) == "approved"
    assert [item["name"] for item in dialogue.fork(gateway=old).get(path).json()["output"]] == ["refund"]
