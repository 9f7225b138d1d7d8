"""Schemas and values that would take a plain validator hours, or all of the memory."""

from decimal import Decimal

from gateway.facts.schemas import Schema
from gateway.facts.schemas.reading import MAX_PARTS
from tests.support.capped import run_capped

TOP = {"$ref": "#"}
TOO_LONG = "it takes too long to check against the declared schema"
BACKTRACKS = {"pattern": r"^(?!x)(a|aa)+\1$"}


def nested(depth, wrap, inner):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def fanning_out(keyword, last, **beside):
    """Each of 14 definitions refers 8 times to the next."""
    definitions = {str(n): {keyword: [{"$ref": f"#/$defs/{n + 1}"}] * 8, **beside} for n in range(14)}
    return {"$defs": definitions | {"14": last}, "$ref": "#/$defs/0"}


def cases():
    """Yields a name, a schema, a value, and how the problem starts."""
    branches = [{"type": "object", "properties": {"a": TOP}, "required": [name]} for name in "abc"]
    deep = nested(199, lambda inner: {"a": inner, "b": 1, "c": 1}, "wrong")
    for union in ("anyOf", "oneOf", "allOf"):
        yield union, {union: branches}, deep, "a value breaks"
    yield "unevaluated", {"anyOf": branches, "unevaluatedProperties": TOP}, deep, "a value breaks"
    yield "shared branches", fanning_out("anyOf", {"type": "integer"}), "a", "a value breaks"
    yield "shared, unevaluated", fanning_out("allOf", {}, unevaluatedProperties=False), {}, "the declared schema does"
    chain = nested(28, lambda inner: {"allOf": [inner], "minProperties": 0}, {"items": TOP})
    yield "the deepest stack", chain, nested(199, lambda inner: [inner], 1), None
    yield "an endless chain", nested(90, lambda inner: {"allOf": [inner]}, {}), 1, "the declared schema does not"
    yield "wide", {"items": {"anyOf": [{"minimum": 5000 - n} for n in range(5000)]}}, [1] * 200_000, TOO_LONG
    yield (
        "long enum",
        {"items": {"enum": [Decimal(n) / 10 for n in range(9999)]}},
        [Decimal("999.8")] * 50_000,
        TOO_LONG,
    )
    yield "close numbers", {"uniqueItems": True}, [Decimal(f"1.{n:040}1") for n in range(50_000)], None
    yield "tiny number", {"multipleOf": Decimal("0.01")}, Decimal("1e-99999999"), "a value breaks"
    yield "nested repeats", {"pattern": "^(a+)+$"}, "a" * 10**6 + "b", "a value breaks"
    yield "backtracking", BACKTRACKS, "a" * 200 + "b", TOO_LONG
    yield "backtracking under not", {"not": BACKTRACKS}, "a" * 200 + "b", TOO_LONG
    yield "backtracking, often", {"items": {"not": BACKTRACKS}}, ["a" * 24 + "b"] * 5000, TOO_LONG
    yield "a large automaton", {"pattern": "[ab]*a[ab]{900}c"}, "ab" * 2**20, TOO_LONG
    yield "a long key", {"patternProperties": {BACKTRACKS["pattern"]: False}}, {"a" * 300: 1}, "a key is over"
    yield "unrolled", {"pattern": "(?=a)((a{999}){999}){999}"}, "a", "the declared schema does not compile"
    yield "parts", {"prefixItems": [{}] * MAX_PARTS}, [], "the declared schema has over 20,000 parts"


def check_cases():
    for name, schema, value, expected in cases():
        print(name)
        problem = Schema(schema).problem(value)
        assert problem is None if expected is None else str(problem).startswith(expected), problem


def test_each_is_answered_under_a_cap_on_memory_and_time():
    run_capped(check_cases)


def test_a_large_value_of_an_ordinary_schema_is_checked_to_its_end():
    row = {"properties": {"id": {"type": "integer"}, "name": {"anyOf": [{"minLength": 1}, {"type": "null"}]}}}
    schema, rows = Schema({"items": row}), [{"id": n, "name": "a"} for n in range(50_000)]
    assert schema.problem(rows) is None
    assert schema.problem([*rows, {"id": ""}]) == "a value breaks #/items/properties/id/type, at `[50000].id`"


def test_the_library_gives_way_at_each_member_of_a_long_array(monkeypatch):
    looks = []
    monkeypatch.setattr("gateway.facts.schemas.allowance.Allowance.check", lambda _: looks.append(1))
    assert Schema({"type": "array", "items": {"type": "number", "maximum": 9}}).problem([1] * 100) is None
    assert len(looks) >= 100
