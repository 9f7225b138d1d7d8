"""The choices in policy.yaml that work, but allow more or refuse more than their author may think."""

import re
from collections.abc import Iterator

from gateway.facts.mistakes import Location
from gateway.facts.yamlfile import YamlFile
from gateway.policy.language.globs import Keys, is_glob
from gateway.policy.language.matchers import Tests
from gateway.policy.language.spec import Entry, Spec
from gateway.policy.language.variants import written_key
from gateway.policy.policy import Policy
from gateway.workbench.checking.problems import Problem

Risk = tuple[Location, str, str]

_EVERYTHING = re.compile(r"(builtin:|mcp:|mcp:[^.]+\.)?[*?]*\*[*?]*|mcp:\*+\.\*+")
_ANY_TEXT = re.compile(r"(\(\?[a-z]+\))?\^?\.[*+]\$?")
_RUN_ANYTHING = ("builtin:shell", "builtin:local_shell", "builtin:apply_patch", "builtin:computer")


def risks(file: YamlFile[Spec], policy: Policy, model: str | None) -> list[Problem]:
    """`model` is the application's, if that is known."""
    spec = file.value
    found = [risk for key, entry in spec.tools.items() if entry.callers for risk in _of_entry(key, entry)]
    for place, matchers in spec.matchers():
        if "not" not in place[4:]:
            found += _of_matchers(place, matchers)
    for label, server in spec.mcp_servers.items():
        for setting in ("hosts", "connectors", "tunnels"):
            if "*" in (getattr(server, setting) or ()):
                message = f"Any server may call itself `{label}`. List its own {setting}."
                found.append((("mcp_servers", label, setting), "admits_everything", message))
    found += _of_limits(spec)
    found += _of_prices(spec, policy, model)
    return [Problem.at(file.where(*place), f"risk.{code}", message) for place, code, message in found]


def _of_entry(key: str, entry: Entry) -> Iterator[Risk]:
    place, key = ("tools", key), written_key(key)
    if "programmatic" in entry.callers and entry.effect == "write" and entry.approval is None:
        yield (
            place,
            "unapproved_write",
            f"A program can call `{key}`, which writes, many times with nobody looking. Add `approval`, or remove "
            "`programmatic` from its callers. If it changes nothing, write `effect: read`.",
        )
    if _EVERYTHING.fullmatch(key) and all(tier.unless for _, tier in entry.tiers()):
        yield place, "admits_everything", f"`{key}` also admits every tool that is added later. List tools by name."
    if key in _RUN_ANYTHING and not entry.arguments and entry.approval is None:
        message = f"`{key}` may do anything where it runs. Unless that is a sandbox, add `arguments` or `approval`."
        yield place, "unconstrained_builtin", message
    if "*" in (entry.network or ()):
        yield (*place, "network"), "admits_everything", f"`{key}` may send data to any host. List the hosts it needs."
    if entry.mode == "observe":
        message = f"`{key}` is only observed, so its limits deny nothing. Remove `mode` to enforce them."
        yield (*place, "mode"), "not_enforced", message


def _of_matchers(place: Location, matchers: Tests) -> Iterator[Risk]:
    wide = {
        "hosts": "*" in (matchers.hosts or ()),
        "under": "/" in (matchers.under or ()) or "" in (matchers.under or ()),
        "emails": any(not address.strip("*@") for address in matchers.emails or ()),
        "sql": bool(matchers.sql and matchers.sql.tables is None),
        "pattern": bool(_ANY_TEXT.fullmatch(matchers.pattern or "")),
    }
    for name in filter(wide.get, wide):
        argument = place[-3] if isinstance(place[-1], int) else place[-1]
        message = f"This `{name}` passes nearly any `{argument}`. List what the tool needs."
        yield (*place, name), "admits_everything", message


def _of_limits(spec: Spec) -> Iterator[Risk]:
    entries = Keys(spec.tools)
    for name, limit in spec.limits.items():
        for tool in limit.tools or ():
            if not (entries.resolve(tool) or any(map(Keys({tool: Entry()}).resolve, spec.tools))):
                message = f"`{tool}` has no entry under `tools`, so this limit may count nothing. Check its spelling."
                yield ("limits", name, "tools"), "limit_without_tool", message


def _of_prices(spec: Spec, policy: Policy, model: str | None) -> Iterator[Risk]:
    places = [("budgets", scope, "cost_usd") for scope, budget in spec.budgets if budget.cost_usd is not None]
    places += [("limits", name, "cost_usd") for name, limit in spec.limits.items() if limit.cost_usd is not None]
    if not places:
        return
    place = places[0]
    named = [name for name in dict.fromkeys([*(spec.requests.models or ()), model]) if name and not is_glob(name)]
    for name in named:
        if not policy.price_table.known(name):
            message = f"`{name}` has no known price, so this limit refuses all its requests. Add it to `prices`."
            yield place, "cost_without_price", message
    if not named and not spec.prices:
        yield (
            place,
            "cost_without_price",
            "This limit refuses any model with no known price, and the policy names no model to check. Name yours in "
            "`requests.models`, or add it to `prices`.",
        )
