"""The doctor names the assumption that an upstream breaks, and blames no other."""

import json

import pytest

from gateway.simulator import Script
from tests.doctor.faulty import cutting_streams, refusing, without

DENIAL = "ARGUMENT_NOT_ALLOWED"
each_vendor = pytest.mark.parametrize("vendor", ["openai", "anthropic"])
# Each fault comes with the assumptions that it breaks, and those that then cannot be settled.
FAULTS = {
    "the key is refused": (refusing(status=401), {"access"}, set()),
    "a denied round cannot be answered": (refusing("look_up once", DENIAL), {"denied"}, set()),
    "a mixed batch cannot be answered": (refusing("heron", '"stream":false', unless="two rounds"), {"mixed"}, set()),
    "a replay is refused": (refusing("two rounds", "heron"), {"replay"}, {"signatures"}),
    "a signature is refused": (
        refusing("two rounds", "heron", message="Invalid `signature`"),
        {"replay", "signatures"},
        set(),
    ),
    "a stream is cut": (cutting_streams, {"stream"}, set()),
    "the model has no programs": (refusing("read_value"), {"programs"}, {"errors"}),
    "a call does not name its program": (without("caller"), {"programs"}, {"errors"}),
    "a program cannot be given an error": (refusing("read_value", DENIAL), {"errors"}, set()),
    "usage is missing": (without("usage"), {"usage"}, set()),
    "upstream is overloaded from the start": (refusing(status=529), set(), {"access"}),
    "upstream is overloaded": (refusing("two rounds", status=529), set(), {"replay", "signatures"}),
}


def rewrite(upstream, when, *steps):
    turns = [{"when": when, "steps": list(steps)}, *upstream.script.turns]
    upstream.script = Script.model_validate({"turns": turns})


@each_vendor
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(doctor, upstream, vendor, fault):
    upstream.app.fault, failed, unsettled = FAULTS[fault]
    printed = doctor("--yes", "--vendor", vendor)
    assert (printed.named("failed"), printed.named("unsettled")) == (failed, unsettled), printed.text
    assert printed.code == (1 if failed else 3)
    if failed == {"access"}:
        assert (len(upstream.requests), printed.says("Upstream answered 401: Not so. Check the key")) == (1, True)


@each_vendor
@pytest.mark.parametrize(
    ("on_error", "words"), [("throw new Error(value)", "ended with an error"), ("continue", "did not get the denial")]
)
def test_a_program_that_does_not_read_its_denial_is_noticed(doctor, upstream, vendor, on_error, words):
    each = f"const value = await tools.read_value({{key}}); if (value.includes('error')) {on_error}; text(value);"
    rewrite(upstream, "read_value", {"program": f"for (const key of ['alpha', 'omega', 'beta']) {{ {each} }}"})
    printed = doctor("--yes", "--vendor", vendor)
    assert (printed.named("failed"), printed.says(words), printed.says("catch errors")) == ({"errors"}, True, True)


@each_vendor
def test_a_model_that_does_not_do_as_asked_settles_nothing(doctor, upstream, vendor):
    rewrite(upstream, "", {"say": f"I would rather not. {DENIAL}"})
    printed = doctor("--yes", "--vendor", vendor)
    assert (printed.code, printed.named("ok")) == (3, {"policy", "store", "sink", "access", "usage"})


@pytest.mark.parametrize(("code", "status"), [("rate_limit_exceeded", "unsettled"), ("insufficient_quota", "failed")])
def test_a_rate_limit_is_told_from_a_key_with_no_credit(doctor, upstream, code, status):
    upstream.app.fault = lambda *_: (429, json.dumps({"error": {"code": code, "message": "Not now."}}))
    assert doctor("--yes", "--vendor", "openai").named(status) == {"access"}


def test_a_model_that_keeps_trying_is_stopped_and_not_taken_for_a_fault(doctor, upstream):
    rewrite(upstream, "look_up once", {"direct": "while (true) await tools.look_up({key: 'omega'});"})
    printed = doctor("--yes", "--vendor", "openai")
    assert (printed.code, printed.named("unsettled")) == (3, {"denied"}), printed.text
    assert len(upstream.requests) < 20


def test_a_gateway_that_lets_a_denied_call_through_fails(doctor, tmp_path, monkeypatch):
    (tmp_path / "policy.yaml").write_text("{version: 1, tools: {look_up: {callers: [direct]}}}")
    monkeypatch.setattr("gateway.doctor.examination.POLICY", tmp_path)
    printed = doctor("--yes", "--vendor", "openai")
    assert printed.named("failed") == {"denied", "mixed", "replay", "stream"}
    assert printed.says("A denied call's id reached the application.")
