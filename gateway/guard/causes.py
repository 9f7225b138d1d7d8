"""Gives a finding its cause as the verdict is made, so that no later reload changes what the record says."""

from collections.abc import Iterable, Iterator
from decimal import Decimal

from gateway.audit.sanitise import clean, clean_message
from gateway.model.verdicts import Cause, Finding
from gateway.policy.causes.remedies import remedy
from gateway.policy.policy import Policy

_MOST_CAUSES = 20
_DOUBT = Finding("deny", "", "", "history.unknown")


def cause_of(
    policy: Policy, finding: Finding, principal: str, tool: str = "", logged: str = "", needed: Decimal | None = None
) -> Cause:
    """`logged` is the call's arguments as the log has them, and `needed` the least limit that has room for it."""
    if finding.cause:
        return finding.cause
    place, words = policy.places.named(finding, tool)
    change = remedy(finding, place, policy.spec, principal, logged, needed)
    return Cause(clean(words, 1024), clean_message(change), policy.revision)


def told(
    policy: Policy, findings: Iterable[Finding], principal: str, tool: str, logged: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns an event's `places` and `remedies`. Of two findings with one place, the later one's remedy counts."""
    found: dict[str, str] = {}
    for finding in _with_doubt(findings):
        place, change, revision = cause_of(policy, finding, principal, tool, logged)
        found[place if revision in (None, policy.revision) else f"{place} (in revision {revision})"] = change
        if len(found) == _MOST_CAUSES:
            break
    return tuple(found), tuple(found.values())


def _with_doubt(findings: Iterable[Finding]) -> Iterator[Finding]:
    for finding in findings:
        yield finding
        if f"`{_DOUBT.rule}: trusted`" in finding.message:
            yield _DOUBT
