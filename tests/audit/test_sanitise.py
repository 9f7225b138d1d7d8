import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.audit.keys import Keys
from gateway.audit.sanitise import MAX_BYTES, MAX_VALUE, clean, fold_arguments, sanitise
from gateway.facts import jsontext
from tests.support.capped import run_capped

KEYS = Keys(["k" * 16])
KEY = "sk-" + "MARK" * 8
GONE = "[redacted:openai_key]"


def logged(arguments, *mask):
    text = sanitise(arguments, mask, KEYS)
    assert len(text.encode()) <= MAX_BYTES
    return jsontext.loads(text.encode())


def test_ordinary_arguments_are_kept_exactly():
    text = '{"z":1.10,"a":[18446744073709551617,null,true],"max_tokens":5,"q":"{ \\"a\\": 1 }","cut":"\\ud83d"}'
    arguments = jsontext.loads(text.encode())
    assert sanitise(arguments, (), KEYS) == text
    assert fold_arguments(arguments) == (text, "")


@pytest.mark.parametrize(
    "arguments",
    [
        {"Password": ["MARK42"]},
        {"a": [{"credentials": {"user": "ann", "key": "MARK42"}}]},
        {KEY: 1},
        {"body": json.dumps({"inner": json.dumps({"token": "MARK42"})})},
        {"body": '{"token": "MARK42", "token": "MARK42"}'},
        {"headers": [{"name": "X-Api-Key", "value": "MARK42"}]},
        {"argv": ["login", "--password", "MARK42"]},
    ],
)
def test_a_credential_is_removed_wherever_it_sits(arguments):
    before = json.dumps(arguments)
    assert "MARK" not in sanitise(arguments, (), KEYS)
    assert "MARK" not in fold_arguments(arguments).shown
    assert json.loads(fold_arguments(arguments).whole) == arguments
    assert json.dumps(arguments) == before


def test_json_in_a_string_is_read_for_the_log_and_left_as_written_for_the_approver():
    arguments = {"body": '{ "a": "\\u0073' + KEY[1:] + '", "token": ["MARK42"] }'}
    assert "MARK" not in sanitise(arguments, (), KEYS)
    assert json.loads(fold_arguments(arguments).shown) == arguments


def test_keys_that_redact_alike_are_both_kept():
    assert list(logged({KEY: 1, KEY + "2": 2}).values()) == [1, 2]


def test_masks_follow_dots_through_arrays_and_encoded_json_in_any_case():
    digest = KEYS.digest(b'"Ann"')
    arguments = {"Cards": [{"holder": "Ann", "n": 1}, '{"HOLDER": "Ann"}'], "holder": "Bo", "cards.holder": "Ann"}
    assert logged(arguments, "cards.Holder") == {
        "Cards": [{"holder": digest, "n": 1}, f'{{"HOLDER":"{digest}"}}'],
        "holder": "Bo",
        "cards.holder": digest,
    }


def test_unreadable_text_may_hold_a_masked_field():
    text = '{"holder": "Änn", '
    digest = KEYS.digest(text.encode())
    assert logged(text) == {"[unreadable]": {"bytes": 19, "digest": digest}}
    assert logged({"card": text, "note": text}, "card.holder") == {"card": digest, "note": text}


def test_a_cut_leaves_no_half_of_a_credential():
    padding = "." * (MAX_VALUE - 12)
    assert logged({"a": padding + KEY}) == {"a": f"{padding}{GONE[:12]}[cut from {len(padding + GONE)} characters]"}
    assert clean(KEY, 12) == f"{GONE[:12]}[cut from {len(GONE)} characters]"


@pytest.mark.parametrize(
    "large",
    [
        list(range(20_000)),
        {"\x00" * 2000 + str(n): "\x00" * 2000 for n in range(50)},
        [[["é" * 100] * 25] * 25] * 25,
        Decimal("0." + "1" * 20_000),
    ],
    ids=["long", "escaped", "bushy", "number"],
)
def test_the_whole_is_bounded_and_small_fields_survive(large):
    result = logged({"large": large, "amount": 5})
    assert result["amount"] == 5
    assert "[cut from" in str(result["large"])
    assert logged(large if isinstance(large, dict) else {"a": large})


def mask_under_a_long_key():
    logged({"k" * 2**21: dict.fromkeys(map(str, range(50_000)))}, "card.holder")


def test_a_long_key_is_not_copied_for_each_member_under_it():
    run_capped(mask_under_a_long_key, seconds=10)


def test_the_deepest_nesting_is_scrubbed():
    value = KEY
    for _ in range(5):
        value = "[" * 190 + json.dumps(value) + "]" * 190
    assert "MARK" not in sanitise({"a": value}, (), KEYS)
    assert "MARK" not in fold_arguments(value).shown


def test_an_approver_sees_everything_else():
    tail = "x" * 50_000
    arguments = {"run": f'echo "token="a; rm {tail}; echo "b"', "argv": ["--no-password", "drop"]}
    assert json.loads(fold_arguments(arguments).shown) == arguments


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.recursive(
        st.text(max_size=5) | st.integers() | st.just(KEY) | st.fixed_dictionaries({"secret": st.just("MARK42")}),
        lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.just(KEY), inner) | inner.map(json.dumps),
        max_leaves=10,
    )
)
def test_no_nesting_or_encoding_shelters_a_credential(value):
    assert "MARK" not in str(logged({"a": value}))
    assert KEY not in fold_arguments(value).shown
