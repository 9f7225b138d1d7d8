"""What `explain`, `learn` and `replay` print. It is plain text, so nothing in a log can pass for markup."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec

from gateway.audit.chain import serialise
from gateway.facts import jsontext
from gateway.facts.units import counted
from gateway.facts.visible import one_line
from gateway.model.approvers import Tier, describe

if TYPE_CHECKING:
    from gateway.workbench.explain import Explanation
    from gateway.workbench.replay.changes import Changes

_HEADINGS = {
    "looser": "Looser than what happened (the rule is the old policy's)",
    "stricter": "Stricter than what happened",
    "undecidable": "Undecidable from the log",
}


def as_json(report: object) -> str:
    """In printable ASCII, like the log itself."""
    return serialise(msgspec.Raw(jsontext.dumps(report))).decode()


def as_text(lines: Iterable[str]) -> str:
    """A line feed inside a line is a model's, so it is shown too."""
    return "\n".join(map(one_line, lines))


def explanation_lines(told: "Explanation") -> Iterator[str]:
    floor = f" (at least {told.at_least})" if told.undecidable and told.at_least != "allow" else ""
    yield f"{told.verdict}{floor}: {told.tool}"
    for found in told.findings:
        yield ""
        yield f"  {found['verdict']} {found['code']}" + ("" if found["enforced"] else " (only observed)")
        yield f"    rule  {found['rule']}"
        if found["where"]:
            yield f"    at    {found['where']}"
        if found["approvers"] or found["count"] > 1:
            yield f"    needs {describe([Tier(found['approvers'], found['count'])])}"
        yield f"    {found['message']}"
    for doubt in told.undecidable:
        yield from ("", f"  may {doubt['verdict']}", f"    rule  {doubt['rule']}", f"    at    {doubt['where']}")
        yield f"    needs {doubt['needs']}"
    yield ""
    yield f"Entry: {told.entry}, at {told.where}" if told.entry else "Entry: none"
    if logged := told.logged:
        rules = f" by {', '.join(logged['rules'])}" if logged["rules"] else ""
        verdict = f"{logged['verdict']}{rules}" if logged["verdict"] else "a hosted call"
        policy = "this policy" if logged["policy_revision"] == told.policy_revision else "another policy"
        yield f"Logged: {verdict}{'' if logged['enforced'] else ', not enforced'}, under {policy}, at {logged['at']}"
    if told.doubted_labels:
        yield f"Labels assumed because a part of the history is unknown: {', '.join(told.doubted_labels)}"
    yield from told.notes
    yield ""
    yield "Input:"
    yield from msgspec.json.format(jsontext.dumps(told.input)).decode().split("\n")
    if told.stand_ins:
        yield f"Not known, so shown as stand-ins: {', '.join(told.stand_ins)}"


def changes_lines(changes: "Changes") -> Iterator[str]:
    yield f"Replayed {changes.log['events']:,} events under policy {changes.policy_revision}."
    yield ""
    columns = ("unchanged", "stricter", "looser", "undecidable", "not_replayed")
    yield " " * 10 + "".join(f"{name.replace('_', ' '):>14}" for name in columns)
    for subject, counts in sorted(changes.totals.items()):
        yield f"{subject + 's':10}" + "".join(f"{counts[name]:>14,}" for name in columns)
    heading = None
    for group in changes.groups:
        if heading != group.direction:
            heading = group.direction
            yield from ("", _HEADINGS[heading])
        yield ""
        yield f"  {group.rule or 'no rule'}" + (f"  {group.where}" if group.where else "")
        yield f"    {counted(group.count, group.subject)}: {group.before} -> {group.after}"
        if group.needs:
            yield f"    needs {group.needs}"
        if group.tools:
            yield "    tools: " + ", ".join(f"{tool} ({count:,})" for tool, count in group.tools.items())
        yield f"    such as {', '.join(group.examples)}"
    if not changes.groups:
        yield from ("", "Nothing would change.")
