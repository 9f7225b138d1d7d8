import json
import random
import re

import pytest

from gateway.facts import prose
from gateway.facts.prose import object_spans

PIECES = ["{", "}", '"', "\\", '{"', '"}', "\n", " ", ":", ",", "a", "é", "😀", "\u2028"]
PROSE = ["So far:", "\n", " ", '"', "}", "{x}", "\\", "it's", "[1]", "😀"]


def found(text):
    return [text[start:end] for start, end in object_spans(text)]


def noise(rng, pieces, most):
    return "".join(rng.choices(pieces, k=rng.randint(0, most)))


def value(rng, depth):
    match rng.randrange(5 if depth else 2):
        case 0:
            return noise(rng, PIECES, 6)
        case 1:
            return rng.choice([1, -2.5, None, True, {}])
        case 2:
            return [value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return an_object(rng, depth - 1)


def an_object(rng, depth=3):
    return {"k" + noise(rng, PIECES, 3): value(rng, depth) for _ in range(rng.randint(1, 3))}


def written(rng):
    return json.dumps(an_object(rng), indent=rng.choice([None, None, 2]), ensure_ascii=rng.random() < 0.5)


def as_json_finds(text):
    decode, at, objects = json.JSONDecoder().raw_decode, 0, []
    while (start := text.find("{", at)) >= 0:
        try:
            decoded, at = decode(text, start)
        except ValueError:
            decoded, at = None, start + 1
        objects += [text[start:at]] if decoded else []
    return objects


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("{} and {x} quote nothing", []),
        ('1. {"a": {"b": 1}} 2. { "c": "}" }', ['{"a": {"b": 1}}', '{ "c": "}" }']),
        (r'{"a": "\\"} "{"b": "\"}"}"', [r'{"a": "\\"}', r'{"b": "\"}"}']),
        ('{"cut": [{"a": 1}, {"b": {"c": 2}}, ', ['{"a": 1}', '{"b": {"c": 2}}']),
        ('{"cut": "abc\n{"a": 1}', ['{"a": 1}']),
        ('{"cut": "abc... {"a": 1}', ['{"a": 1}']),
        ('{"a": "{", "b": 1}', ['{"a": "{", "b": 1}']),
        ('{"a": oops}', ['{"a": oops}']),
    ],
)
def test_the_outermost_whole_objects_are_found(text, expected):
    assert found(text) == expected


def test_objects_in_prose_are_those_that_json_finds():
    for seed in range(1000):
        rng = random.Random(seed)
        objects = [written(rng) for _ in range(rng.randint(0, 4))]
        text = "".join(noise(rng, PROSE, 5) + one for one in objects) + noise(rng, PROSE, 5)
        assert found(text) == as_json_finds(text) == objects, seed


@pytest.mark.parametrize("between", ["\n", "... "])
def test_an_object_that_was_cut_short_does_not_hide_the_next(between):
    for seed in range(1000):
        rng = random.Random(seed)
        cut, whole = written(rng), written(rng)
        assert found(cut[: rng.randrange(len(cut))] + between + whole)[-1:] == [whole], seed


def test_spans_in_any_text_are_in_order_and_apart():
    for seed in range(3000):
        text, last = noise(random.Random(seed), PIECES, 40), 0
        for start, end in object_spans(text):
            assert last <= start < end and text[start] + text[end - 1] == "{}", seed
            last = end


@pytest.mark.parametrize("piece", ['{"', '{"a":', '\\"', '{\\"', '{"\\', '{"\n', "{ ", " ", '{"a":{}', '"a{"a'])
def test_hostile_text_is_read_in_one_pass(piece):
    """A scan that began again at each piece would take some 10**10 steps, and never finish."""
    assert found('{"' + piece * 150_000 + '\n{"a": 1}')[-1] == '{"a": 1}'


def test_nesting_has_no_limit():
    text = '{"a":' * 100_000 + "1" + "}" * 100_000
    assert list(object_spans(text)) == [(0, len(text))]


def test_a_text_reads_the_same_in_windows(monkeypatch):
    chance, pattern = random.Random(7), re.compile(r"call_\w{1,4}")
    monkeypatch.setattr(prose, "_WINDOW", 7)
    for _ in range(300):
        text = "".join(chance.choices(["call_", "a", " ", "\n", "c"], k=30))
        found = [match.span() for match in prose.short_matches(pattern, text, 9) if match]
        assert found == [match.span() for match in pattern.finditer(text)]
    text = "".join(chance.choices(["a", "bc", " ", "\n", "\x1c", "\u2028"], k=400_000))
    assert prose.single_spaced(text) == " ".join(text.split())
