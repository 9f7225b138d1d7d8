"""Where a run ends, and that a call counts once in it."""

import pytest

from tests.support.canned import call, message, result, user
from tests.support.dialogue import RESPONSES, SCREENSHOT, Refusal, both_apis, every_transport, respelt

LIMITS = {
    "refund_once": 1,
    "refund_twice": 2,
    "refund_to_100": 3,
}
"""How many refunds of 30 each tool allows in a run."""
every_limit = pytest.mark.parametrize("tool", LIMITS)


def released(dialogue, tool, between=lambda: None):
    """How many refunds pass before the first denial, of ten."""
    for count in range(10):
        if dialogue.calls(tool, amount=30).code != "allow":
            return count
        between()
    return 10


@every_transport
@every_limit
def test_a_screenshot_after_each_result_continues_the_run(dialogue, tool):
    assert released(dialogue.add("Refund it."), tool, lambda: dialogue.add(SCREENSHOT)) == LIMITS[tool]


@pytest.mark.parametrize("transport", RESPONSES)
@pytest.mark.parametrize("memory", ["previous_response_id", "conversation"])
def test_a_screenshot_continues_the_run_of_a_stored_history(dialogue):
    assert released(dialogue.add("Refund it."), "refund_twice", lambda: dialogue.add(SCREENSHOT)) == 2


@both_apis
@pytest.mark.parametrize("place", [-1, 1000], ids=["before the result", "after the result"])
def test_a_reminder_beside_each_result_continues_the_run(dialogue, place):
    def remind():
        dialogue.history.insert(place, user("<reminder>Keep to the task.</reminder>"))

    assert released(dialogue.add("Refund it."), "refund_twice", remind) == 2


@both_apis
def test_words_that_come_with_a_call_are_no_final_answer(dialogue):
    dialogue.add("Refund it.").send([message("I shall refund it now."), made := call("refund_once")])
    assert dialogue.add(result(made), SCREENSHOT).calls("refund_once").code == "DUPLICATE_CALL"


@every_transport
def test_a_user_message_after_the_final_answer_starts_a_run(dialogue):
    for question in ("Refund it.", "Refund it.", "And the next."):
        dialogue.add(question)
        assert [dialogue.calls("refund_twice").code for _ in range(2)] == ["allow"] * 2
        dialogue.answers()


@both_apis
def test_a_user_who_quotes_an_old_call_still_starts_a_run(dialogue):
    assert released(dialogue.add("Refund it."), "refund_twice") == 2
    call_id = next(item["call_id"] for item in dialogue.history if "call_id" in item)
    assert released(dialogue.answers().add(f"Do {call_id} again."), "refund_twice") == 2


@both_apis
def test_a_retry_of_a_history_that_is_not_on_record_renews_no_limit(dialogue):
    made = call("refund_twice", amount=30)
    dialogue.add("Refund it.", made, result(made, "{}"))
    assert [dialogue.fork().calls("refund_twice", amount=30).code for _ in range(2)] == [
        "allow",
        "CALL_BUDGET_EXCEEDED",
    ]


@both_apis
def test_a_retry_renews_no_limit(dialogue):
    def retry():
        dialogue.add(SCREENSHOT).is_busy()
        dialogue.count_tokens()

    assert released(dialogue.add("Refund it."), "refund_twice", retry) == 2


@both_apis
def test_forks_share_a_run(dialogue):
    dialogue.add("Refund it.").calls("look")
    codes = [dialogue.fork().add(SCREENSHOT).calls("refund_once").code for _ in range(2)]
    assert codes == ["allow", "DUPLICATE_CALL"]


@both_apis
@every_limit
def test_trimming_to_the_latest_call_renews_no_limit(dialogue, tool):
    def trim():
        dialogue.history = [user("So far: some refunds were made. Go on."), *dialogue.history[-2:]]

    assert released(dialogue.add("Refund it."), tool, trim) == LIMITS[tool]


def test_a_late_result_does_not_bring_back_the_limits_of_its_own_run(dialogue):
    dialogue.add("Start on it.").send([slow := call("look") | {"async": True}, message("I have started on it.")])
    dialogue.add("Refund it.").calls("refund_once")
    assert dialogue.add(result(slow)).calls("refund_once").code == "DUPLICATE_CALL"


@every_transport
@every_limit
def test_a_call_counts_once_under_a_respelt_id(dialogue, tool):
    def respell():
        dialogue.history = respelt(dialogue.history)

    assert released(dialogue.add("Refund it."), tool, respell) == LIMITS[tool]


@both_apis
@pytest.mark.parametrize("spelling", ["kept", "respelt", "numbered anew in each request"])
def test_a_call_counts_once_against_its_principal(begin, spelling):
    dialogue = begin({"budgets": {"principal": {"window": "100000h", "calls": 5}}}).add("Look at each.")
    codes = []
    for number in range(6):
        codes.append(dialogue.calls("look", page=number).code)
        if spelling != "kept":
            dialogue.history = respelt(dialogue.history)
        if spelling.startswith("numbered"):
            for index, item in enumerate(dialogue.history[1:]):
                item |= {"call_id": f"toolu{number}x{index // 2}"} if "call_id" in item else {}
    assert codes == [*["allow"] * 5, "CALL_BUDGET_EXCEEDED"]


@both_apis
def test_users_who_ask_the_same_under_respelt_ids_have_their_own_runs(dialogue):
    for name in ("Ann", "Bob"):
        own = dialogue.fork().add(f"I am {name}.").answers().add("Refund it.")
        assert released(own, "refund_twice", lambda own=own: setattr(own, "history", respelt(own.history))) == 2


@every_transport
class TestAfterAStop:
    @pytest.fixture(autouse=True)
    def stop(self, dialogue):
        dialogue.add("Refund it.").calls("refund_once")
        with pytest.raises(Refusal, match="DUPLICATE_CALL"):
            dialogue.send(*([call("refund_once")] for _ in range(4)))

    def test_the_same_request_stays_refused(self, dialogue, puppet):
        with pytest.raises(Refusal, match="DUPLICATE_CALL"):
            dialogue.answers()
        assert puppet.received == []

    def test_a_user_message_starts_a_run(self, dialogue):
        assert dialogue.add("Refund it again, I mean it.").calls("refund_once").code == "allow"


@both_apis
def test_a_stopped_request_that_ends_in_a_screenshot_stays_refused(dialogue, puppet):
    dialogue.add("Refund it.").calls("refund_once")
    dialogue.add(SCREENSHOT)
    for _ in range(2):
        with pytest.raises(Refusal, match="DUPLICATE_CALL"):
            dialogue.send(*([call("refund_once")] for _ in range(4)))
    assert puppet.received == []


def subagent_of(main, name):
    """Claude Code gives a subagent the session's id, and a history of its own."""
    return main.fork(history=[], headers=main.headers | {"x-claude-code-agent-id": name}).add(f"Do part {name}.")


@pytest.mark.parametrize("transport", ["messages", "messages stream"])
@pytest.mark.parametrize("in_background", [False, True])
def test_subagents_share_the_run_of_the_turn_that_started_them(dialogue, in_background):
    dialogue.headers = {"x-claude-code-session-id": "session"}
    dialogue.add("Refund it.").calls("look")
    if in_background:
        dialogue.answers()
    codes = []
    for name in "abc":
        codes.append((subagent := subagent_of(dialogue, name)).calls("refund_once").code)
        subagent.answers()
    assert codes == ["allow", "DUPLICATE_CALL", "DUPLICATE_CALL"]


@pytest.mark.parametrize("transport", ["messages"])
def test_a_subagent_neither_ends_the_user_s_turn_nor_prolongs_it(dialogue):
    dialogue.headers = {"x-claude-code-session-id": "session"}
    dialogue.add("Refund it.").calls("refund_once")
    subagent_of(dialogue, "a").answers()
    assert dialogue.fork(history=[]).add("So far, we have refunded.").calls("refund_once").code == "DUPLICATE_CALL"
    dialogue.answers()
    subagent_of(dialogue, "b").calls("look")
    assert dialogue.add("Refund another.").calls("refund_once").code == "allow"
