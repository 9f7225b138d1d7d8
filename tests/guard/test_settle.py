"""`settle` by example, and on seeded random batches."""

import copy
import random
from collections import Counter
from decimal import Decimal
from unittest.mock import ANY

import pytest

from gateway.guard.settle import Ask, Charge, HoldRoom, settle
from gateway.model.verdicts import Finding


def finding(verdict, rule="rule", *, enforced=True):
    return Finding(verdict, rule.upper(), f"Because of {rule}.", rule, enforced)


HOLD, DENY, STOP = finding("hold", "ask"), finding("deny", "no"), finding("stop", "halt")
OVER, FULL = finding("deny", "over"), finding("deny", "full")
NOTHING = {"run": {}, "other": {}}


def charge(amount=1, limit=None, counter="calls", account="run", over=OVER):
    return Charge("run", account, counter, Decimal(amount), None if limit is None else Decimal(limit), over)


def denied_round(limit, account="run", amount=1):
    return charge(amount, limit, "denied_rounds", account, None)


def verdicts(settled):
    return [one.finding.verdict if one.finding else "allow" for one in settled.outcomes]


def charged(settled):
    return [one.charged for one in settled.outcomes]


def test_the_first_of_the_strictest_findings_decides():
    asks = [Ask(), Ask([HOLD]), Ask([HOLD, DENY, OVER])]
    assert [one.finding for one in settle(asks, NOTHING).outcomes] == [None, HOLD, DENY]


def test_calls_pass_in_order_until_what_is_left_is_used():
    settled = settle([Ask(charges=[charge(limit=50)])] * 100, {"run": {"calls": Decimal(10)}})
    assert verdicts(settled) == ["allow"] * 40 + ["deny"] * 60
    assert charged(settled) == [True] * 40 + [False] * 60


def test_a_smaller_amount_may_fit_after_a_larger_has_not():
    asks = [Ask(charges=[charge(amount, "0.3")]) for amount in ("0.1", "0.25", "0.2", "0.01")]
    assert verdicts(settle(asks, NOTHING)) == ["allow", "deny", "allow", "deny"]


def test_accounts_and_counters_are_counted_apart():
    asks = [Ask(charges=[charge(limit=1, **where)]) for where in ({}, {"account": "other"}, {"counter": "cost"}, {})]
    assert verdicts(settle(asks, NOTHING)) == ["allow", "allow", "allow", "deny"]


def test_a_call_makes_all_its_charges_or_none():
    one = charge(limit=1)
    asks = [Ask(charges=[one, charge(9, 5, "cost")]), Ask([DENY], [one]), Ask(charges=[one])]
    assert charged(settle(asks, NOTHING)) == [False, False, True]


def test_a_charge_of_nothing_fails_only_past_its_limit():
    ask = Ask(charges=[charge(0, 5)])
    assert [verdicts(settle([ask], {"run": {"calls": Decimal(used)}})) for used in (5, 6)] == [["allow"], ["deny"]]


def test_a_held_call_keeps_its_share_and_nobody_is_asked_about_one_that_has_none():
    one = [charge(limit=1)]
    settled = settle([Ask([HOLD], one), Ask(charges=one), Ask([HOLD], one)], NOTHING)
    assert (verdicts(settled), charged(settled)) == (["hold", "deny", "deny"], [True, False, False])


def test_holds_past_the_room_are_denied_and_take_no_share():
    two = [charge(limit=2)]
    asks = [Ask([HOLD, DENY]), Ask([HOLD], two), Ask([HOLD], two), Ask([HOLD], two, approved=True)]
    settled = settle(asks, NOTHING, holds=HoldRoom(1, FULL))
    assert [one.finding for one in settled.outcomes] == [DENY, HOLD, FULL, None]


def test_a_limit_that_holds_needs_room_too():
    asks = [Ask(charges=[charge(limit=1, over=HOLD)])] * 3
    assert [one.finding for one in settle(asks, NOTHING, holds=HoldRoom(1, FULL)).outcomes] == [None, HOLD, FULL]


def test_an_approval_answers_holds_and_nothing_else():
    asks = [Ask([HOLD]), Ask(charges=[charge(2, 1, over=HOLD)]), Ask([HOLD, DENY]), Ask([HOLD], [charge(2, 1)])]
    settled = settle([ask._replace(approved=True) for ask in asks], NOTHING)
    assert verdicts(settled) == ["allow", "allow", "deny", "deny"]


@pytest.mark.parametrize("verdict", ["hold", "deny", "stop"])
def test_a_finding_that_only_observes_is_noted_and_changes_nothing(verdict):
    noted = finding(verdict, enforced=False)
    asks = [Ask([noted], answerable=False, denied_round=denied_round(0)), Ask(charges=[charge(2, 1, over=noted)])]
    assert settle(asks, NOTHING, holds=HoldRoom(0, FULL)) == ([(None, True, noted, ANY, False)] * 2, None, [])


@pytest.mark.parametrize("ask", [Ask([DENY]), Ask(charges=[charge(2, 1)])])
def test_a_denial_that_upstream_cannot_be_told_of_is_a_stop_with_its_code(ask):
    settled = settle([Ask(), ask._replace(answerable=False), Ask()], NOTHING)
    assert verdicts(settled) == ["stop"] * 3 and settled.stop.code in (DENY.code, OVER.code)
    assert verdicts(settle([Ask(answerable=False), Ask([HOLD], answerable=False)], NOTHING)) == ["allow", "hold"]


def test_a_stop_covers_its_batch_and_charges_nothing():
    other, ask = finding("stop", "other"), Ask(charges=[charge()])
    settled = settle([ask, Ask([DENY]), Ask([STOP]), Ask([other]), ask], NOTHING)
    assert [one.finding for one in settled.outcomes] == [STOP, STOP, STOP, other, STOP]
    assert (settled.stop, any(charged(settled))) == (STOP, False)
    assert settle([ask], NOTHING, STOP) == ([(STOP, False, None, (), False)], STOP, [])
    assert settle([], NOTHING, STOP).stop == STOP


def test_a_batch_is_one_denied_round_for_each_account_with_a_denial():
    mine, other = denied_round(1), denied_round(1, "other")
    asks = [Ask([DENY], denied_round=mine)] * 3 + [Ask([HOLD], denied_round=other), Ask(denied_round=other)]
    settled = settle(asks, NOTHING)
    assert (settled.stop, settled.denied_rounds) == (None, [mine])


def test_one_denied_round_too_many_is_a_stop_that_quotes_the_last_denial():
    used = {"run": {"denied_rounds": Decimal(2)}}
    asks = [Ask(charges=[charge()]), *(Ask([found], denied_round=denied_round(2)) for found in (DENY, OVER))]
    settled = settle(asks, used)
    assert (settled.stop.rule, settled.stop.code) == ("max_denied_rounds", OVER.code)
    assert settled.stop.message.endswith(OVER.message)
    assert (verdicts(settled), any(charged(settled))) == (["stop"] * 3, False)
    assert settle([Ask([DENY], denied_round=denied_round(2, amount=0))], used).stop is None


def random_batch(seed):
    """Each counter has one limit, which denies."""
    rng = random.Random(seed)
    limits = {(account, counter): rng.randint(0, 12) for account in NOTHING for counter in ("calls", "cost")}
    used = {account: {"calls": Decimal(rng.randint(0, 4)), "denied_rounds": rng.randint(0, 2)} for account in NOTHING}
    findings = [HOLD, DENY, STOP, finding("deny", enforced=False), finding("stop", enforced=False)]
    asks = [
        Ask(
            findings=rng.choices(findings, [12, 6, 1, 4, 4], k=rng.choice([0, 0, 1, 2])),
            charges=[charge(rng.randint(0, 4), limits[key], key[1], key[0]) for key in rng.sample(list(limits), 2)],
            approved=rng.random() < 0.2,
            answerable=rng.random() < 0.97,
            denied_round=denied_round(2, rng.choice(list(NOTHING))) if rng.random() < 0.3 else None,
        )
        for _ in range(rng.randint(1, 10))
    ]
    return asks, used, HoldRoom(rng.randint(0, 3), FULL)


BATCHES = [random_batch(seed) for seed in range(1000)]


def test_no_batch_gets_past_a_finding_a_limit_or_the_room_for_holds():
    seen = Counter()
    for asks, used, room in BATCHES:
        settled = settle(asks, used, holds=room)
        seen.update(verdicts(settled))
        assert verdicts(settled).count("stop") == (len(asks) if settled.stop else 0)
        assert verdicts(settled).count("hold") <= room.places
        totals = {account: Counter(counters) for account, counters in used.items()}
        for ask, verdict, outcome in zip(asks, verdicts(settled), settled.outcomes, strict=True):
            fits = all(totals[one.account][one.counter] + one.amount <= one.limit for one in ask.charges)
            objects, waits = DENY in ask.findings or STOP in ask.findings, HOLD in ask.findings and not ask.approved
            assert outcome.charged == (verdict in ("allow", "hold"))
            if outcome.charged:
                assert fits and not objects and waits == (verdict == "hold")
                for one in ask.charges:
                    totals[one.account][one.counter] += one.amount
            elif verdict == "deny":
                assert ask.answerable and (objects or not fits or (waits and outcome.finding == FULL))
    assert min(seen[verdict] for verdict in ("allow", "hold", "deny", "stop")) > 100


def test_a_later_call_changes_an_earlier_verdict_only_by_a_stop():
    for asks, used, room in BATCHES:
        whole = settle(asks, used, holds=room)
        for length in range(len(asks)):
            part = settle(asks[:length], used, holds=room)
            assert whole.stop or (part.stop is None and part.outcomes == whole.outcomes[:length])


def test_findings_that_only_observe_never_change_a_verdict():
    for asks, used, room in BATCHES:
        bare = [ask._replace(findings=[found for found in ask.findings if found.enforced]) for ask in asks]
        noted, plain = settle(asks, used, holds=room), settle(bare, used, holds=room)
        assert [one[:2] for one in noted.outcomes] == [one[:2] for one in plain.outcomes]
        assert noted[1:] == plain[1:]


def test_it_changes_nothing_that_it_is_given_and_answers_alike_each_time():
    for asks, used, room in BATCHES[:200]:
        before = copy.deepcopy((asks, used))
        assert settle(asks, used, holds=room) == settle(asks, used, holds=room)
        assert (asks, used) == before


def test_a_reason_with_no_full_stop_does_not_run_into_the_next_sentence():
    for reason in ("Not yet", "Not yet."):
        asks = [Ask(carries=1), Ask([Finding("deny", "APPROVAL_REJECTED", reason, "approval")], name="Call 1")]
        carrier, _ = settle(asks, NOTHING).outcomes
        assert carrier.finding.message == "Call 1: Not yet. None of the program's calls ran."
