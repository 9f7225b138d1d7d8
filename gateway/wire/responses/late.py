"""The items that bring tools into a history: every route in but the request's own list."""

from collections.abc import Iterator, Sequence

from gateway.facts.jsontext import Unreadable
from gateway.model.names import mcp_name
from gateway.model.rulings import Admission
from gateway.model.tools import Tool
from gateway.wire.definitions import definition_sha256
from gateway.wire.errors import not_governed
from gateway.wire.reading import Object, check_spelling, objects, optional, required, section
from gateway.wire.responses.tools import PROGRAMS, Referred, narrow, read_tool, read_tools, referred_name

_LISTS = ("additional_tools", "tool_search_output")
_ITEM_KEYS = frozenset({"type", "tools", "server_label"})
_UPDATE_KEYS = frozenset({"replace", "add", "remove", "definition", "reference"})
CARRIERS = frozenset({*_LISTS, "configuration_update", "mcp_list_tools"})


def carriers(items: Sequence[Object]) -> list[Object]:
    """Returns the items that can hold tools. Refuses tools in any other, where `late_tools` would not find them."""
    for keys in set(map(tuple, items)):
        check_spelling(dict.fromkeys(keys), _ITEM_KEYS)
    found = []
    for item in items:
        if optional(item, "type", str) in CARRIERS:
            found.append(item)
        elif item.get("tools"):
            raise not_governed("tools in this type of input item")
    return found


def late_tools(item: Object) -> Iterator[Tool]:
    kind = item.get("type")
    if kind in _LISTS:
        yield from read_tools(objects(item, "tools"))
    elif kind == "mcp_list_tools":
        yield from (_member(item, entry) for entry in objects(item, "tools"))
    elif kind == "configuration_update":
        yield from read_tools([entry["definition"] for entry in _entries(item) if optional(entry, "definition", dict)])


def references(item: Object) -> Iterator[Tool]:
    for entry in _entries(item) if item.get("type") == "configuration_update" else ():
        if reference := optional(entry, "reference", dict):
            if reference.get("type") == PROGRAMS:
                yield read_tool(reference)  # Its name is all the definition that it has.
            else:
                yield Tool(name=referred_name(reference), kind="reference", sha256=definition_sha256(reference))


def narrowed(item: Object, admission: Admission, referred: Referred) -> Object | None:
    """None if nothing is left of it."""
    kind = item.get("type")
    if not item.get("tools"):
        return item
    if kind == "configuration_update":
        return _narrowed_update(item, admission, referred)
    if kind == "mcp_list_tools":
        grants = ((entry, admission.grants.get(_member(item, entry).key)) for entry in item["tools"])
        return {**item, "tools": [entry for entry, grant in grants if grant is None or grant.callers]}
    kept = narrow(item["tools"], admission)
    return {**item, "tools": kept} if kept or kind == "tool_search_output" else None


def _member(listing: Object, entry: Object) -> Tool:
    label = required(listing, "server_label", str)
    hints = entry.get("annotations")
    read_only = hints.get("read_only", hints.get("readOnlyHint")) if isinstance(hints, dict) else None
    return Tool(
        name=mcp_name(required(entry, "name", str), label),
        kind="mcp_tool",
        sha256=definition_sha256({key: entry.get(key) for key in ("name", "description", "input_schema")}, label),
        description=optional(entry, "description", str),
        parameters=entry.get("input_schema"),
        read_only=read_only if isinstance(read_only, bool) else None,
    )


def _entries(item: Object) -> list[Object]:
    update = section(item, "tools", _UPDATE_KEYS)
    objects(update, "remove")  # Narrowing reads these, when it is too late to refuse the request.
    entries = [*objects(update, "replace"), *objects(update, "add")]
    if update.keys() - _UPDATE_KEYS or any(entry.keys() - _UPDATE_KEYS for entry in entries):
        raise Unreadable("a `configuration_update` may hold only `replace`, `add` and `remove`, of known entries")
    return entries


def _narrowed_update(item: Object, admission: Admission, referred: Referred) -> Object | None:
    def is_gone(reference: Object) -> bool:
        return referred.callers(reference) == set()

    def left_of(entry: Object) -> list[Object]:
        if entry.get("reference") and is_gone(entry["reference"]):
            return []
        if not entry.get("definition"):
            return [entry]
        return [{**entry, "definition": kept} for kept in narrow([entry["definition"]], admission)]

    update = dict(item["tools"])
    for key in ("replace", "add", "remove"):
        if entries := objects(update, key):
            if key == "remove":
                update[key] = [reference for reference in entries if not is_gone(reference)]
            else:
                update[key] = [kept for entry in entries for kept in left_of(entry)]
            # An empty `replace` still clears the list. An empty change is no change.
            if not update[key] and key != "replace":
                del update[key]
    if update:
        return {**item, "tools": update}
    rest = {key: value for key, value in item.items() if key != "tools"}
    return rest if any(rest.get(key) for key in rest.keys() - {"type", "id"}) else None
