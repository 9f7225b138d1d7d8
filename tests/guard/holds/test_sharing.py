"""How the tenants or users behind one key share its `approvals.max_open`, which is 3 here."""

import pytest

from tests.guard.holds.refund_gateway import at_once, outcomes, refund
from tests.support.gateway import eventually


def ask(refunds, who, *amounts):
    headers = {f"x-ptc-{field}": name for field, name in who.items()}
    return refunds.ask(at_once(*map(refund, amounts)), fields={"extra_headers": headers})


def held(refunds, *amounts):
    """Waits until just these refunds are held."""

    def found():
        holds = refunds.holds()
        return sorted(hold["arguments"]["amount"] for hold in holds) == list(amounts) and holds

    return eventually(found, 15)


@pytest.mark.parametrize("field", ["tenant", "user"])
def test_whoever_has_taken_every_place_gives_up_the_newest(refunds, field):
    greedy = ask(refunds, {field: "acme"}, 201, 202, 203)
    held(refunds, 201, 202, 203)
    other = ask(refunds, {field: "globex"}, 301, 302)
    holds = held(refunds, 201, 202, 301)
    assert outcomes(ask(refunds, {field: "acme"}, 204)) == ["TOO_MANY_HOLDS"]
    refunds.approve(*holds)
    assert (outcomes(greedy), outcomes(other)) == (["done", "done", "TOO_MANY_HOLDS"], ["done", "TOO_MANY_HOLDS"])
    assert refunds.closed() == ["expired", "approved", "approved", "approved"]


def test_a_tenant_gains_no_places_by_having_many_users(refunds):
    first = ask(refunds, {"tenant": "acme", "user": "ann"}, 201, 202, 203)
    holds = held(refunds, 201, 202, 203)
    assert outcomes(ask(refunds, {"tenant": "acme", "user": "bo"}, 301)) == ["TOO_MANY_HOLDS"]
    refunds.approve(*holds)
    assert outcomes(first) == ["done"] * 3
