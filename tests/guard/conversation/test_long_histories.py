"""A long history is looked up with no lock and recorded a slice at a time, and nothing about it is judged otherwise."""

import json
import time

import pytest

from gateway.wire.reading import MOST_ITEMS, MOST_TOOLS
from tests.guard.mailroom import CUSTOMER, FUNCTIONS, LIKE_A_TOKEN, PAGE, POLICY, SSN, standing, with_page
from tests.support.canned import call, result, user
from tests.support.dialogue import Dialogue, Refusal, both_apis, respelt
from tests.support.gateway import Gateway, eventually

LONG_TEXT = "Some words of mine. " * 4000
"""A history with this in it is long."""


def made(name, output="{}", **arguments):
    return [one := call(name, **arguments), result(one, output)]


def many(count, name="look", output="{}"):
    return [item for number in range(count) for item in made(name, output, number=number)]


@both_apis
def test_every_slice_of_an_unknown_history_is_counted_checked_and_redacted_once(dialogue):
    dialogue.add("Go on.", *made("refund_twice"), *many(210, "get_customer", CUSTOMER), *made("refund_twice", n=2))
    dialogue.is_busy()
    first = dialogue.sent_upstream()
    dialogue.is_busy()
    assert (dialogue.sent_upstream(), first.count("Ann Lee"), first.count(SSN)) == (first, 210, 0)
    assert dialogue.calls("refund_twice", n=3).code == "CALL_BUDGET_EXCEEDED"
    eventually(lambda: dialogue.events("call.decided"))
    assert len(dialogue.events("result.checked")) == 212


def test_a_result_in_the_last_slice_gives_its_label(begin):
    dialogue = begin({"history": {"unknown": "trusted"}}).add("Go on.", *many(110), *made("read_page", PAGE))
    assert standing(dialogue) == "untrusted"


def test_every_one_of_many_tools_is_logged_once(begin):
    dialogue = begin()
    dialogue.tools += [f"transfer_to_{number}" for number in range(210)]
    dialogue.add("Look.").calls("look")
    dialogue.calls("look")
    eventually(lambda: len(dialogue.events("call.decided")) == 2)
    assert len(dialogue.events("tool.reviewed")) == len(dialogue.tools)


def test_a_long_history_keeps_its_labels_and_its_records_from_expiring(dialogue):
    with_page(dialogue.add(LONG_TEXT)).answers()
    with dialogue.gateway.store() as store:
        store.execute(f"UPDATE marks SET used_at = {(old := int(time.time()) - 86400)}")
        dialogue.add("Mail it.").count_tokens()
        assert store.execute(f"SELECT count(*) FROM marks WHERE used_at > {old + 3600}").fetchone()[0] == 2
    assert standing(dialogue) == "untrusted"


@pytest.mark.parametrize(
    ("tool", "examples", "code"),
    [
        ("refund_once", [{"amount": 60}], "DUPLICATE_CALL"),
        ("refund_twice", [{"amount": 1}, {"amount": 1}], "CALL_BUDGET_EXCEEDED"),
        ("refund_to_100", [{"amount": 1}, {"amount": 40}], "ARGUMENT_NOT_ALLOWED"),
    ],
)
def test_each_run_that_begins_with_the_same_examples_counts_them(dialogue, tool, examples, code):
    dialogue.add("For example:", *(item for arguments in examples for item in made(tool, **arguments)))
    for number in range(4):
        assert dialogue.fork().add(f"Case {number}.").calls(tool, amount=60).code == code
    if tool == "refund_to_100":
        assert dialogue.fork().add("The last case.").calls(tool, amount=59).code == "allow"


def test_examples_count_by_the_policy_of_the_day(puppet, tmp_path):
    gateway = Gateway(tmp_path, puppet.url, POLICY).start()
    try:
        dialogue = Dialogue(gateway, puppet, list(FUNCTIONS)).add("For example:", *made("look"))
        for number in range(3):
            assert dialogue.fork().add(f"Case {number}.").calls("look").code == "allow"
        gateway.write_policy(POLICY | {"tools": POLICY["tools"] | {"look": {"max_calls": 1}}})
        eventually(lambda: len(gateway.events("policy.loaded")) == 2)
        assert dialogue.add("The last case.").calls("look").code == "CALL_BUDGET_EXCEEDED"
    finally:
        gateway.kill()


def test_a_result_that_changes_between_turns_is_not_sent_as_it_was_redacted_before(dialogue):
    dialogue.add("Who is it?").calls("get_customer", CUSTOMER)
    dialogue.answers().history[2]["output"] = json.dumps({"name": "Bob Ray", "ssn": SSN})
    dialogue.add("And now?").answers()
    assert json.loads(dialogue.result_upstream(dialogue.history[2]["call_id"])) == {"name": "Bob Ray"}


@pytest.mark.parametrize("memory", ["previous_response_id", "conversation"])
def test_a_result_finds_its_call_among_many_with_the_same_id(begin):
    crowd = begin(memory="replay")
    for number in range(66):
        crowd.fork().add(f"Case {number}.").makes(call("look") | {"call_id": "call_0"})
    dialogue = begin(key=crowd.key).add("What does the page say?")
    dialogue.makes(call("look") | {"call_id": "call_0"})
    dialogue.makes(call("read_page") | {"call_id": "call_0"}, PAGE)
    mail = dialogue.calls("send_mail")
    assert (mail.code, mail.is_doubt, dialogue.calls("publish").code) == ("LABEL_NOT_ALLOWED", False, "allow")


@pytest.mark.parametrize("memory", ["replay", "previous_response_id"])
def test_a_result_whose_call_is_lost_among_many_may_be_any_tool_s_even_if_history_is_trusted(begin):
    trusted = {"history": {"unknown": "trusted"}}
    crowd = begin(trusted, memory="replay")
    for number in range(66):
        crowd.fork().add(f"Case {number}.").makes(call("look") | {"call_id": "call_0"})
    dialogue = begin(trusted, key=crowd.key).add("Who is it?")
    dialogue.makes(asked := call(LIKE_A_TOKEN) | {"call_id": "call_0"}, None)
    dialogue.add("Look while we wait.").calls("look")
    dialogue.history = [*dialogue.history[-2:], result(asked, CUSTOMER)]
    assert dialogue.would_call("send_mail").code == "LABEL_NOT_ALLOWED"
    assert "Ann Lee" in dialogue.sent_upstream() and SSN not in dialogue.sent_upstream()
    assert standing(dialogue) == "both"
    assert standing(begin(trusted, key=crowd.key).add("Go on.", result(call("look")))) == "clean"


def test_many_equal_calls_under_new_ids_are_each_known(dialogue):
    calls = dialogue.add("Keep looking.").send([call("look") for _ in range(150)])
    dialogue.add(*map(result, calls)).answers()
    dialogue.history = [user("Be brief."), *respelt(dialogue.history)]
    assert standing(dialogue.add("Mail it.")) == "clean"


def test_a_very_long_call_under_a_new_id_is_known(dialogue):
    for text in ("a" * 600_000, "b" * 600_000):
        dialogue.add("Look at this.").calls("look", text=text)
    dialogue.answers().history = respelt(dialogue.history)
    assert standing(dialogue.add("Mail it.")) == "clean"
    dialogue.history[1]["arguments"] = json.dumps({"text": "c" * 600_000})
    assert standing(dialogue) == "doubted"


def test_many_hidden_calls_are_all_restored_and_each_is_stored_once(begin):
    dialogue = begin(store=False)

    def replies():
        with dialogue.gateway.store() as store:
            return set(store.execute("SELECT length(record), id FROM replies"))

    others = replies()
    rounds = [[call("unlisted", number=number) for number in range(101)] for _ in range(2)]
    dialogue.add("Go on.").send(*rounds, [call("look")])
    before = dialogue.puppet.received[-1]["input"]
    dialogue.add(result(dialogue.history[-1])).answers()
    assert (len(before), dialogue.puppet.received[-1]["input"][: len(before)]) == (405, before)
    sizes = sorted(size for size, _ in replies() - others)
    assert sizes[-1] < 1.2 * sizes[-2], "one record holds both rounds"


@pytest.mark.parametrize("transport", ["json", "socket", "chat", "messages"])
def test_too_many_items_or_tools_are_refused_by_name(dialogue):
    with pytest.raises(Refusal, match="over 50,000 items"):
        dialogue.fork(history=[user("a")] * (MOST_ITEMS + 1)).answers()
    with pytest.raises(Refusal, match="over 10,000 tools"):
        dialogue.fork(history=[user("a")], tools=["look"] * (MOST_TOOLS + 1)).answers()
