"""The file, line and key behind a finding. A finding's message is all that names its argument, label or tier."""

import json
import re
from typing import NamedTuple
from urllib.parse import unquote

from gateway.facts.mistakes import Location
from gateway.facts.recent import Recent
from gateway.model.items import Json
from gateway.model.verdicts import Finding
from gateway.policy.language.globs import Keys
from gateway.policy.language.spec import Entry
from gateway.policy.language.variants import written_key
from gateway.policy.source.folder import Source

AFTER_UNLESS = {"deny": "labels.unless", "hold": "approval.after_unless"}

_IN_ENTRY = {
    "tools.listed": (),
    "tools.unasked": (),
    "denials.write": ("effect",),
    "arguments.markers": ("allow_markers",),
    "results.redact": ("redact",),
    "runs.unproved": ("runs",),
    "quotas.once": ("once",),
    "quotas.max_calls": ("max_calls",),
}
_AT_THE_TOP = {"budgets.price": ("prices",), "programs.parsed": ("programs",)}
_BUILT_IN = re.compile(
    r"tools\.(declared|declared_callers|stored)|arguments\.(schema|readable)|results\.schema|programs\.credentials"
    r"|rules\.(size|unread)|mcp_servers\.address|\w+\.known|approvals\.once|\w+"
)
_REMEMBERED_CHARACTERS = 100_000
_SUBJECTS = ("call", "tool", "result")
_GAPS = ("absent", "case", "shape", "size")
_COUNTERS = {"call": "calls", "request": "requests", "token": "tokens", "USD": "cost_usd"}


class Place(NamedTuple):
    file: str
    """This is a path within the policy's folder or bundle."""
    line: int | None
    """This is the line of the nearest key that is written, if any is."""
    keys: Location
    is_written: bool = True

    def __str__(self) -> str:
        at = f"{self.file}:{self.line}" if self.line else self.file
        return f"{at} {key_text(self.keys)}{'' if self.is_written else ' (not set)'}"


class Places:
    def __init__(self, source: Source | None, keys: Keys) -> None:
        self.source, self._keys = source, keys
        self._named: Recent[tuple[Place | None, str, int]] = Recent(_REMEMBERED_CHARACTERS, lambda known: known[2])

    def named(self, finding: Finding, tool: str) -> tuple[Place | None, str]:
        """Returns the first place, and all of them in words. A program can get one finding thousands of times."""
        if (known := self._named.get((finding, tool))) is None:
            places = self.of(finding, tool)
            words = " or ".join(map(str, places)) or f"built-in {finding.rule}"
            size = 1000 + len(finding.message) + len(tool) + len(words)
            known = self._named.put((finding, tool), (next(iter(places), None), words, size))
        return known[:2]

    def of(self, finding: Finding, tool: str = "", document: Json = None) -> list[Place]:
        """Returns no place for a rule that no key sets, and several if own rules cannot be told apart.

        `document` is as much of an own rule's `input` as is known.
        """
        # What is cut from an MCP server is one of its tools, and the refusal of a request has no tool of its own.
        tool = quoted(finding, r"(?:^The tool|each call of) (?=`mcp:)") or tool
        tool = tool or quoted(finding, "(?:The tool|The server|calls of) ") or ""
        if finding.rule.startswith("rules.") and not _BUILT_IN.fullmatch(finding.rule):
            return self._own(finding, document or {part: {"tool": tool, "name": tool} for part in _SUBJECTS})
        if (keys := self._keys_of(finding, tool)) is None:
            return []
        lines = self.source.file.lines if self.source else {}
        line = next((lines[keys[:size]] for size in range(len(keys), 0, -1) if keys[:size] in lines), None)
        return [Place(self.source.file.path.name if self.source else "policy.yaml", line, keys, keys in lines)]

    def where(self, finding: Finding, tool: str = "", document: Json = None) -> str | None:
        """Returns `path:line`, for a terminal or an editor."""
        if self.source is None:
            return None
        root = self.source.file.path.parent
        return " or ".join(f"{root / one.file}:{one.line or 1}" for one in self.of(finding, tool, document)) or None

    def _own(self, finding: Finding, document: Json) -> list[Place]:
        if not (rules := self.source and self.source.rules):
            return []
        fits = [(fit, rule) for rule in rules.places if (fit := rule.fit(finding, document))]
        best = max((fit for fit, _ in fits), default=None)
        found = [Place(one.file, one.line, ("rules", one.phase, one.verdict)) for fit, one in fits if fit == best]
        return found or [Place(" or ".join(rules.sources), None, tuple(finding.rule.split(".")[:2]))]

    def _keys_of(self, finding: Finding, tool: str) -> Location | None:
        section, _, setting = finding.rule.partition(".")
        if finding.code == "APPROVAL_EXPIRED":
            return "approvals", "timeout"
        if section == "max_denied_rounds":
            return tuple(finding.rule.split("."))
        if _BUILT_IN.fullmatch(finding.rule):
            return None
        if section == "limits":
            return section, setting, *_in_limit(finding.message)
        if section in ("budgets", "programs", "requests", "identity", "approvals", "history"):
            return _AT_THE_TOP.get(finding.rule, tuple(finding.rule.split(".")))
        if section == "mcp_servers":
            label = unquote(tool.removeprefix("mcp:").partition(".")[0])
            return (section, label) if setting == "listed" else (section, label, setting)
        if self.source is None or (key := self._keys.resolve(tool)) is None:
            return ("tools", tool) if tool else ("tools",)
        return "tools", key, *_in_entry(finding, self.source.file.value.tools[key])


def key_text(keys: Location) -> str:
    """Returns keys as `tools."crm_list_*".approval[0].unless`."""
    text = ""
    for key in keys:
        if isinstance(key, int):
            text += f"[{key}]"
        else:
            name = written_key(key) if text == ".tools" else key
            text += f".{name if re.fullmatch(r'[A-Za-z_][A-Za-z0-9_-]*', name) else json.dumps(name)}{key[len(name) :]}"
    return text[1:]


def quoted(finding: Finding, after: str) -> str | None:
    """Returns the name that the message has between backticks, after this pattern."""
    found = re.search(f"{after}`([^`]*)`", finding.message)
    return found[1] if found else None


def is_about(finding: Finding, name: str) -> bool:
    """Returns whether a constraint on this argument gave the finding."""
    return finding.rule.startswith(("arguments.", "approval.unless")) and f"he argument `{name}` " in finding.message


def is_from(finding: Finding, location: Location) -> bool:
    """Returns whether the constraint at this place in an entry gave the finding."""
    if location[0] == "after":
        names = f"labelled `{location[1]}`", f"the argument `{location[-1]}` "
        return finding.rule in AFTER_UNLESS.values() and all(name in finding.message for name in names)
    if isinstance(index := location[1], int):
        tier = re.match(r"This call needs approval of tier (\d+)", finding.message)
        if index + 1 != (int(tier[1]) if tier else 1):
            return False
    return finding.rule.startswith(str(location[0])) and is_about(finding, str(location[-1]))


def _in_entry(finding: Finding, entry: Entry) -> Location:
    section, _, setting = finding.rule.partition(".")
    if finding.rule in _IN_ENTRY:
        return _IN_ENTRY[finding.rule]
    if section == "tools":
        return (setting,)
    if setting == "after":
        return "after", quoted(finding, "labelled ") or ""
    if setting == "required":
        asked = (finding.approvers, finding.count)
        plain = (
            at
            for at, tier in entry.tiers()
            if not tier.unless and (tuple(tier.approvers or ()), tier.count or 1) == asked
        )
        return next(plain, ("approval",))
    constraints = list(entry.constraints())
    # A constraint on a patch's `path` binds its `move_to` too.
    moved = [(at, one) for at, one in constraints if at[-1] == "path" and is_from(finding, (*at[:-1], "move_to"))]
    for location, constraint in [*((at, one) for at, one in constraints if is_from(finding, at)), *moved]:
        matchers = constraint.model_dump(by_alias=True, exclude_unset=True).keys()
        check = setting if section == "arguments" else _check_in(finding.message, [*matchers])
        if check in _GAPS or not check:
            return (*location, "optional") if check == "absent" else location
        return (*location, *(check.split("_", 1) if check.startswith("not_") else [check]))
    return (section,)


_DEMANDS = {
    "absent": "must be given",
    "case": "must be spelt in exactly",
    "shape": "must be a field of an object",
    "size": "is too large to check",
    "enum": "must be one of",
    "pattern": "must be a string that matches",
    "min": "must be a number, at least",
    "max": "must be a number, at most",
    "hosts": "must be a plain http",
    "under": "must be a plain path",
    "emails": "must be one email",
    "commands": "must be plain commands that each start",
    "same_as": "must equal the request's",
    "from": "must be a value that was given",
    "links_from": "must be a text whose links",
}


def _check_in(message: str, matchers: list[str]) -> str | None:
    """Returns the matcher that failed under an `unless`, whose rule does not name it."""
    demand = re.sub(r"^.*?the argument `[^`]*` ", "", message)
    if "any" in matchers and ", or must" in demand:
        return "any"
    named = (check for check, words in _DEMANDS.items() if check in (*matchers, *_GAPS) and demand.startswith(words))
    others = [matcher for matcher in matchers if matcher not in (*_DEMANDS, "optional")]
    return next(named, others[0] if len(others) == 1 else None)


def _in_limit(message: str) -> Location:
    if summed := re.search(r"(?:allows a total `|needs a number as `arguments\.)([^`]*)`", message):
        return "sum", summed[1]
    counted = re.search(r"allows \S+ (call|request|token|USD)", message)
    return (_COUNTERS[counted[1]] if counted else "per",)
