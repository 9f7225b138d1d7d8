import json
import tracemalloc
from decimal import Decimal
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable

quick = settings(max_examples=100, derandomize=True, database=None, deadline=None)
texts = st.lists(st.sampled_from(["a", "é", "😀", "\ud83d", "\ude00", "\\", "ud83d", '"', "\0", "\u2028"])).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("zab\ud83d"), inner, max_size=3),
    max_leaves=8,
)


def exactly(data):
    return json.loads(data, object_pairs_hook=lambda pairs: ("object", pairs), parse_float=Decimal)


@quick
@given(values)
def test_another_reader_finds_the_same_value_in_what_is_written_back(value):
    data = json.dumps(value).encode()
    assert exactly(jsontext.dumps(jsontext.loads(data))) == exactly(data)


@quick
@given(st.lists(st.sampled_from([*'{}[]",:\\ 1e-.', '"a"', "\\ud83d", "null", "NaN"]), max_size=10).map("".join))
def test_any_text_is_unreadable_or_read_as_another_reader_reads_it(text):
    try:
        value = jsontext.loads(text.encode())
    except Unreadable:
        return
    assert exactly(jsontext.dumps(value)) == exactly(text)


@pytest.mark.parametrize(
    "data", [b'{"z":1,"a":2}', b"18446744073709551617", b"1.10", b"0.1000000000000000000001", b'"\\ud83d"']
)
def test_it_is_written_back_as_it_came(data):
    assert jsontext.dumps(jsontext.loads(data)) == data


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b'{"planted":1,"planted":2}',
        b'{"planted at x":1,"\\u0070lanted at x":2}',
        b'{"planted":"\\ud83d","planted":2}',
        b'["planted",NaN]',
        b"-Infinity",
        b'"planted" 1',
        b'"planted\xff"',
        b'"planted\n"',
        b"[1,]",
        b"1e99999999999999999999",
        pytest.param(b"9" * 5000, id="5,000 digits"),
    ],
)
def test_it_is_unreadable_and_the_message_quotes_nothing(data):
    with pytest.raises(Unreadable) as raised:
        jsontext.loads(data)
    assert "planted" not in str(raised.value)


def test_the_stated_depth_is_the_real_one():
    deepest = b"[" * jsontext.MAX_DEPTH + b"1" + b"]" * jsontext.MAX_DEPTH
    assert jsontext.dumps(jsontext.loads(deepest)) == deepest
    with pytest.raises(Unreadable, match=f"deeper than {jsontext.MAX_DEPTH}"):
        jsontext.loads(b"[%s]" % deepest)


def test_refusing_a_text_full_of_escapes_takes_little_more_memory_than_the_text():
    data = b'"' + b"\\n" * 100_000
    tracemalloc.start()
    try:
        with pytest.raises(Unreadable):
            jsontext.loads(data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5 * len(data)


def test_canonical_bytes_ignore_the_order_of_keys():
    assert jsontext.canonical({"z": {"b": 1, "a": 2}, "a": 3}) == jsontext.canonical({"a": 3, "z": {"a": 2, "b": 1}})


@pytest.mark.parametrize("number", ["1e999", "-1e309", pytest.param("9" * 400, id="400 digits")])
def test_a_number_that_a_float_cannot_hold_is_refused_wherever_it_sits(number):
    with pytest.raises(Unreadable, match="out of range"):
        jsontext.check_numbers(jsontext.loads(b'{"a":[{"b":%s}]}' % number.encode()))


def outcome(data):
    try:
        return jsontext.dumps(jsontext.loads(data))
    except Unreadable as error:
        assert "planted" not in str(error)
        return None


def in_pieces(data, size):
    with mock.patch.multiple(jsontext, WHOLE=0, _PIECE=size):
        return outcome(data)


@settings(quick, max_examples=300)
@given(values, st.integers(0, 30), st.integers(0, 60), st.sampled_from(["", "", " ", ",", "]", '"', "\x01", '"a":1,']))
def test_large_text_is_read_in_pieces_as_it_would_be_whole(value, size, at, flaw):
    text = json.dumps({"a": value, "b": [value, value]}, indent=size % 2 or None)
    data = (text[:at] + flaw + text[at:]).encode()
    assert in_pieces(data, size) == outcome(data)


@pytest.mark.parametrize(
    "data",
    [
        b'{"planted":[1],"\\u0070lanted":2}',
        b'[[{"planted":1,"planted":2}]]',
        b'{"planted\xff":1}',
        b'{"planted\n":1}',
        b'["planted",NaN]',
        b"[1] 1",
        b' "a" ',
        *(b"[" * depth + core + b"]" * depth for depth in (199, 200, 201, 202, 5000) for core in (b"", b"1", b"{}")),
    ],
    ids=lambda data: f"{data[:12]!r} {len(data)}",
)
@pytest.mark.parametrize("size", [0, 100])
def test_pieces_refuse_what_the_whole_would(data, size):
    assert in_pieces(data, size) == outcome(data)


def test_no_one_call_reads_or_writes_all_of_a_large_text():
    value = {"data": {"rows": [{"order": number, "to": "x" * 40} for number in range(20_000)]}}
    data, sizes = jsontext.dumps(value), []

    def noting(function):
        return lambda given: sizes.append(len(given if function is read else write(given))) or function(given)

    read, write = jsontext._read, jsontext._encode
    with mock.patch.multiple(jsontext, _read=noting(read), _encode=noting(write)):
        assert (jsontext.loads(data), jsontext.dumps_large(value)) == (value, data)
    assert max(sizes) < len(data) / 8
