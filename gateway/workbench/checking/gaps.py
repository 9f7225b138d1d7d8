"""The ways round a policy's labels and sources that a hijacked model could take."""

from collections.abc import Iterator, Mapping, Sequence

from gateway.facts.mistakes import Location
from gateway.facts.schemas.paths import declared_paths
from gateway.facts.yamlfile import YamlFile
from gateway.model.sources import SYSTEM, USER
from gateway.model.tools import Tool
from gateway.policy.language import families
from gateway.policy.language.globs import Keys
from gateway.policy.language.matchers import Constraint
from gateway.policy.language.spec import Entry, Spec
from gateway.policy.language.variants import written_key
from gateway.workbench.checking.problems import Problem
from gateway.workbench.checking.risks import Risk

_OPEN_MATCHERS = {"optional", "excluded", "pattern", "min"}
"""Under `arguments`, these leave an attacker the choice of a value."""


def gaps(file: YamlFile[Spec], keys: Keys, tools: Sequence[Tool]) -> list[Problem]:
    """`tools` are the application's, if those are known."""
    spec, found = file.value, list[Risk]()
    entries = {key: entry for key, entry in spec.tools.items() if entry.callers}
    labels = {label for entry in entries.values() for label in entry.labels}
    heeded = {label for entry in entries.values() for label in entry.after}
    for key, entry in entries.items():
        found += _unguarded(key, entry, labels - heeded if entry.after else labels)
        found += _uncovered(key, entry, [tool for tool in tools if keys.written(tool.name) == written_key(key)])
        found += _from_outsiders(key, entry)
    found += _unvouched(spec, {USER, SYSTEM, *(kind for entry in entries.values() for kind in entry.vouches)})
    return [Problem.at(file.where(*place), f"risk.{code}", message) for place, code, message in found]


def _unguarded(key: str, entry: Entry, labels: set[str]) -> Iterator[Risk]:
    is_held = any(not tier.unless for _, tier in entry.tiers())
    is_traced = any(_traces(constraint) for place, constraint in entry.constraints() if place[0] != "after")
    if labels and entry.effect != "read" and not (is_held or is_traced or written_key(key) in families.ALWAYS_HOSTED):
        yield (
            ("tools", key),
            "unguarded_write",
            f"`{written_key(key)}` writes, and is as free after a result labelled {_listed(sorted(labels))} as before. "
            "Add `after`. If it changes nothing, write `effect: read`.",
        )


def _uncovered(key: str, entry: Entry, tools: Sequence[Tool]) -> Iterator[Risk]:
    paths = [*entry.arguments, *entry.mask, *(path for tool in tools for path in _paths(tool))]
    limited = [path for path, constraint in entry.arguments.items() if constraint.model_fields_set - _OPEN_MATCHERS]
    for place, unless in _exemptions(entry):
        named = [f"{path}." for path in (*unless, *limited)]
        if left := [path for path in dict.fromkeys(paths) if not any(_overlap(f"{path}.", one) for one in named)]:
            yield (
                ("tools", key, *place),
                "uncovered_argument",
                f"This `unless` clears a call to `{written_key(key)}` whatever is in {_listed(left)}. Add a "
                "destination with `from`, a text with `links_from`, and anything else with a limit.",
            )


def _exemptions(entry: Entry) -> Iterator[tuple[Location, Mapping[str, Constraint]]]:
    """An `approval.unless` that asks for no source is a threshold, and does not set out to cover the call."""
    for label, after in entry.after.items():
        if not isinstance(after, str):
            yield ("after", label, "unless"), after.unless
    for place, tier in entry.tiers():
        if tier.unless and any(map(_traces, tier.unless.values())):
            yield (*place, "unless"), tier.unless


def _from_outsiders(key: str, entry: Entry) -> Iterator[Risk]:
    for kind, fields in entry.vouches.items() if entry.labels else ():
        yield (
            ("tools", key, "vouches", kind),
            "outsider_vouches",
            f"The results of `{written_key(key)}` are labelled, so outsiders may write them. Whoever can set "
            f"{_listed(fields)} can pass any value as a `{kind}`. Remove this, or accept it if only you set that.",
        )


def _unvouched(spec: Spec, known: set[str]) -> Iterator[Risk]:
    for place, matchers in spec.matchers():
        for name, kinds in (("from", matchers.given_by), ("links_from", matchers.links_from)):
            if unknown := [kind for kind in kinds or () if kind not in known]:
                message = f"No tool vouches for {_listed(unknown)}, so no value passes as that. Check its spelling, or "
                yield (*place, name), "unvouched_kind", f"{message}add it to a tool's `vouches`."


def _paths(tool: Tool) -> Sequence[str]:
    if tool.kind == "custom":
        return ["input"]
    return declared_paths(tool.parameters) or () if tool.parameters else families.ARGUMENTS.get(tool.name, ())


def _traces(constraint: Constraint) -> bool:
    return any(side.given_by or side.links_from for _, side in constraint.sides())


def _overlap(first: str, second: str) -> bool:
    return first.startswith(second) or second.startswith(first)


def _listed(names: Sequence[str]) -> str:
    return " or ".join(f"`{name}`" for name in names)
