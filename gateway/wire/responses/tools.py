"""Tool lists: read, narrowed, and with `tool_choice` kept valid."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import cast

from gateway.facts.jsontext import Unreadable
from gateway.model.items import Json
from gateway.model.names import tool_name
from gateway.model.rulings import Admission
from gateway.model.tools import Caller, Tool, ToolKind
from gateway.wire.definitions import definition_sha256, server_name
from gateway.wire.models import tool_models
from gateway.wire.reading import Object, check_spelling, objects, optional, required
from gateway.wire.responses import hosted
from gateway.wire.responses.hosted import FAMILIES, Reach

PROGRAMS = "programmatic_tool_calling"

_MOST_DOTS = 16
"""In the name of a namespace that can be referred to."""
_KEYS = frozenset({"type", "name", "tools", "allowed_callers", "parameters", "output_schema"}) | hosted.KEYS


def read_tools(definitions: Sequence[Object], namespace: Object | None = None) -> Iterator[Tool]:
    for definition in definitions:
        check_spelling(definition, _KEYS)
        if definition.get("type") == "namespace" and namespace is None:
            yield from read_tools(objects(definition, "tools"), definition)
        else:
            yield read_tool(definition, namespace)


def read_tool(definition: Object, namespace: Object | None = None) -> Tool:
    space = required(namespace, "name", str) if namespace else None
    name, kind = identity(definition, space)
    callers = optional(definition, "allowed_callers", list)
    if callers is not None and not all(caller in ("direct", "programmatic") for caller in callers):
        raise Unreadable("`allowed_callers` may hold only `direct` and `programmatic`")
    family = FAMILIES.get(definition["type"])
    # Nobody knows who runs a tool of an unknown type, so nothing may count on judging its calls.
    reach = family.read(definition) if family else Reach(hosted=kind == "unknown")
    return Tool(
        name=name,
        kind=kind,
        sha256=definition_sha256(definition, space, namespace and namespace.get("description")),
        callers=("direct",) if callers is None else tuple(dict.fromkeys(callers)),
        description=optional(definition, "description", str) or optional(definition, "server_description", str),
        parameters=definition.get("parameters"),
        output_schema=definition.get("output_schema"),
        models=tool_models(definition),
        **reach._asdict(),
    )


def identity(definition: Object, namespace: str | None) -> tuple[str, ToolKind]:
    kind = required(definition, "type", str)
    if kind in ("function", "custom"):
        return tool_name(required(definition, "name", str), namespace), cast(ToolKind, kind)
    if kind == PROGRAMS:
        return PROGRAMS, "programs"
    if kind == "mcp":
        return server_name(required(definition, "server_label", str)), "mcp"
    if family := FAMILIES.get(kind):
        return f"builtin:{family.name}", "builtin"
    return f"builtin:{kind}", "unknown"


def narrow(definitions: Sequence[Object], admission: Admission, namespace: Object | None = None) -> list[Object]:
    kept = []
    for definition in definitions:
        if definition.get("type") == "namespace" and namespace is None:
            members = objects(definition, "tools")
            if (left := narrow(members, admission, definition)) or not members:
                kept.append({**definition, "tools": left})
            continue
        tool = read_tool(definition, namespace)
        if definition.get("defer_loading") and admission.offered.get("builtin:tool_search") == ():
            # Upstream refuses a deferred tool that no search could load.
            definition = {**definition, "defer_loading": False}
        if (grant := admission.grants.get(tool.key)) is None:
            kept.append(definition)
        elif grant.callers:
            if family := FAMILIES.get(definition["type"]):
                definition = family.narrow(definition, grant)
            same = set(grant.callers) == set(tool.callers)
            kept.append(definition if same else {**definition, "allowed_callers": list(grant.callers)})
    return kept


def referred_name(reference: Object) -> str:
    """A namespace's ends in a dot."""
    if reference.get("type") == "namespace":
        return tool_name("", required(reference, "name", str))
    return identity(reference, optional(reference, "namespace", str))[0]


class Referred:
    """Finds the callers that are left to the tools that a reference stands for."""

    def __init__(self, offered: Mapping[str, tuple[Caller, ...]]) -> None:
        self._offered = offered
        self._members: dict[str, set[Caller]] = {}
        """These are by namespace, which ends in a dot, and by a member's own name, which has none."""
        for name, callers in offered.items():
            if "." in name:
                *spaces, own = name.split(".")
                for key in (own, *accumulate(f"{space}." for space in spaces[:_MOST_DOTS])):
                    self._members.setdefault(key, set()).update(callers)

    def callers(self, reference: Object) -> set[Caller] | None:
        """Returns None for a reference to nothing that was declared, which upstream will refuse in its own words."""
        try:
            name = referred_name(reference)
        except Unreadable:
            return None
        return set(self._offered[name]) if name in self._offered else self._members.get(name)


def repair_choice(choice: Json, admission: Admission, tools: Sequence[Tool]) -> Json:
    """A choice of a tool that is gone becomes `none`: the application offered the model no other for this turn."""
    referred, members = Referred(admission.offered), dict[str, set[str]]()
    for tool in tools:
        if tool.server and (grant := admission.grants.get(tool.key)) and grant.members is not None:
            members.setdefault(tool.server.label, set(grant.members)).intersection_update(grant.members)

    def callers(reference: Object) -> set[Caller] | None:
        label, name = reference.get("server_label"), reference.get("name")
        if name and isinstance(label, str) and label in members and str(name) not in members[label]:
            return set()
        return referred.callers(reference)

    if choice == "required":
        return choice if any(admission.offered.values()) else "none"
    if not isinstance(choice, dict):
        return choice
    if choice.get("type") == "allowed_tools":
        kept = [reference for reference in objects(choice, "tools") if callers(reference) != set()]
        return {**choice, "tools": kept} if kept else "none"
    left = callers(choice)
    return choice if left is None or "direct" in left else "none"


def relax_choice(choice: Json) -> Json:
    """After a denial the model must be free to stop calling."""
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        return {**choice, "mode": "auto"}
    return choice if choice in ("none", None) else "auto"
