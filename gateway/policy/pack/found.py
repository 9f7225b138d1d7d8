"""What a constrained name reaches in a call's arguments, parsed for the matchers that will test it."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from decimal import Context, Decimal
from functools import lru_cache, partial, reduce
from typing import get_args

from gateway.facts import jsontext
from gateway.facts.arguments import MAX_DIGITS
from gateway.facts.emails import normal_email
from gateway.facts.paths import normal_path
from gateway.facts.sql.summary import query_facts
from gateway.facts.sql.tokens import Dialect
from gateway.facts.urls import destination
from gateway.model.items import Json
from gateway.policy.engines.engine import encode
from gateway.policy.pack.lines import line_facts, weight
from gateway.policy.pack.parts import Parts

MAX_ITEMS = 5_000
MAX_BYTES = 2**20
"""These bound all that one call's constraints test. More could exhaust the engine, and fail the calls beside it."""

_EXACT = Context(prec=4 * MAX_DIGITS)


def find(
    arguments: Mapping[str, Json], wanted: Mapping[str, Collection[str]], assigns: bool = False
) -> dict[str, Json]:
    """`wanted` has each constrained name's matchers. A call that `assigns` sets its `env`, `user` or `shell`."""
    found: dict[str, Json] = {}
    items_left, bytes_left = MAX_ITEMS, MAX_BYTES
    for name, matchers in wanted.items():
        values: list[Json] = []
        gaps: set[str] = set()
        arrays: dict[int, list[str]] = {}
        _reach(arguments, name, values, gaps, arrays)
        if not matchers:
            values = []
        size = len(encode(values))
        if len(values) > items_left or size > bytes_left:
            values, size, gaps = [], 0, gaps | {"size"}
        items_left -= len(values)
        bytes_left -= size
        found[name] = {"items": [_item(value, matchers) for value in values], "gaps": sorted(gaps)}
        if "commands" in matchers:
            items_left -= _add_lines(found[name], items_left, arrays, arguments if assigns else None)
        if "sql" in matchers:
            items_left = _add_queries(found[name], items_left, matchers)
        if "operands" in matchers or "patch" in matchers:
            parts = Parts(arguments, partial(_item, matchers=matchers), items_left)
            parts.add(found[name]["items"], matchers, arrays)
            items_left = max(parts.room, 0)
        if "max_total" in matchers:
            # A negative value must not buy room for later calls.
            amounts = (value for value in values if type(value) in (int, Decimal) and value > 0)
            found[name]["total"] = str(reduce(_EXACT.add, amounts, Decimal(0)))
    return found


def add_sources(
    found: Mapping[str, Json], wanted: Mapping[str, Collection[str]], facts: Callable[[Json], dict[str, Json]]
) -> None:
    """Gives each item whose sources are tested the `facts` of its value."""
    for name, matchers in wanted.items():
        for item in found[name]["items"] if "given_by" in matchers or "links_from" in matchers else ():
            item |= facts(item["value"])


def reached(arguments: Mapping[str, Json], name: str) -> list[Json] | None:
    """Returns the values under a name, unless any is absent or in doubt."""
    values, gaps = list[Json](), set[str]()
    _reach(arguments, name, values, gaps, {})
    return None if gaps else values


def _reach(value: Json, path: str | None, values: list[Json], gaps: set[str], arrays: dict[int, list[str]]) -> None:
    """`arrays` gains each array of strings that is reached, under the index of its first value."""
    # To many tools an empty list means "no filter", so it must not pass for want of an element to fail.
    if value is None or value == []:
        gaps.add("absent")
    elif isinstance(value, list):
        if path is None and isinstance(value[0], str):
            arrays[len(values)] = [member for member in value if isinstance(member, str)]
        for member in value:
            _reach(member, path, values, gaps, arrays)
    elif path is None:
        # No matcher compares objects, so an empty one stands for any.
        values.append({} if isinstance(value, dict) else value)
    elif not isinstance(value, dict):
        gaps.add("shape")
    else:
        rests, folded = _first_keys(path)
        keys = [key for key in value if key.casefold() in folded]
        if not keys:
            gaps.add("absent")
        for key in keys:
            if key in rests:
                _reach(value[key], rests[key], values, gaps, arrays)
            else:
                gaps.add("case")


@lru_cache(1024)
def _first_keys(path: str) -> tuple[dict[str, str | None], frozenset[str]]:
    """A key may itself hold dots. Returns each that the path may begin with, with its rest, and those keys folded."""
    rests = {path[:at]: path[at + 1 :] for at, letter in enumerate(path) if letter == "."}
    return {**rests, path: None}, frozenset(key.casefold() for key in (*rests, path))


def _item(value: Json, matchers: Collection[str]) -> dict[str, Json]:
    item = {"value": value}
    if isinstance(value, str):
        if "hosts" in matchers:
            item |= url_facts(value)
        if "under" in matchers and (path := normal_path(value)):
            item["path"] = path
        if "emails" in matchers and (email := normal_email(value)):
            item["email"] = email
    return item


def url_facts(url: str) -> dict[str, Json]:
    place = destination(url)
    return {} if place is None else {"host": place[0], "port": str(place[1])}


def _add_lines(
    found: dict[str, Json], room: int, arrays: Mapping[int, list[str]], launch: Mapping[str, Json] | None
) -> int:
    """Returns how much of the room it took, since a command costs the engine as much as a value."""
    added = 0
    for index, item in enumerate(found["items"]):
        if isinstance(item["value"], str):
            facts = line_facts(item["value"], arrays.get(index, ()), launch)
            launch = None  # Every item must pass, so one check of it is enough.
            cost = weight(item["value"], facts)
            if added + cost > room:
                found["items"], found["gaps"] = [], [*found["gaps"], "size"]
                break
            added += cost
            item |= facts
    return added


def _add_queries(found: dict[str, Json], room: int, matchers: Collection[str]) -> int:
    """Returns the room that is left."""
    for dialect in (dialect for dialect in get_args(Dialect) if f"sql:{dialect}" in matchers):
        for item in found["items"]:
            if isinstance(item["value"], str):
                item.setdefault("sql", {})[dialect], cost = query_facts(item["value"], dialect, room)
                room = max(0, room - cost)
    return room


def once_digest(run_id: str, tool: str, arguments: Mapping[str, Json]) -> str:
    """Returns the same for calls that differ only in key order, in null for absent, or as 1 does from 1.0."""
    return hashlib.sha256(jsontext.canonical([run_id, tool, _plain(arguments)])).hexdigest()[:32]


def _plain(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items() if member is not None}
    if isinstance(value, list):
        return [_plain(member) for member in value]
    if type(value) in (int, Decimal):
        return _EXACT.normalize(value) if value else 0
    return value
