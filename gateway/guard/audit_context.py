"""Stamps one request's events with who asked, and under which policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from msgspec.structs import replace

from gateway.audit.events import Event, Explained, ProgramEvent, RequestRefused, ToolReviewed
from gateway.audit.sanitise import clean, clean_message
from gateway.guard import causes
from gateway.guard.conversation.lineage import Lineage
from gateway.guard.conversation.mcp_approvals import Claims
from gateway.guard.conversation.naming import conversation_key
from gateway.guard.identity import Headers
from gateway.model.askers import NOBODY, Asker
from gateway.model.errors import GatewayError, Refused
from gateway.model.vendors import OPENAI, Vendor
from gateway.model.verdicts import Finding
from gateway.policy.policy import Policy
from gateway.state.records import ProgramRecord
from gateway.state.transaction import Transaction


@dataclass
class AuditContext:
    policy_revision: str
    enforced: bool
    principal: str | None = None
    request_id: str | None = None
    route: str = ""
    run_id: str | None = None
    lineage: Lineage | None = None
    timeline: bool = True
    """Whether there is a console to show programs and conversations in."""
    claims: Claims = field(default_factory=Claims)
    api: str | None = None
    vendor: Vendor = OPENAI
    headers: Headers = ()
    """The request's, which may say who asked. They are never logged."""
    fixed_tenant: str | None = None
    """The client's, from the settings."""
    asker: Asker = NOBODY
    logged_asker: Asker = NOBODY
    sanitise: Callable[[Asker], Asker] = lambda _: NOBODY
    policy: Policy | None = None
    """The one of `policy_revision`, wherever a verdict can be made."""
    _key: tuple[object, str | None] = (None, None)
    """The latest `conversation_key`, after what it was worked out from."""

    def follow(self, policy: Policy) -> None:
        self.policy, self.policy_revision = policy, policy.revision

    def explained(self, finding: Finding, tool: str = "", logged: str = "", needed: Decimal | None = None) -> Finding:
        """Returns the finding with its cause, which it keeps under any later policy."""
        if finding.cause or self.policy is None:
            return finding
        return replace(finding, cause=causes.cause_of(self.policy, finding, self.principal or "", tool, logged, needed))

    def identify(self, asker: Asker) -> None:
        if asker != self.asker:
            self.asker, self.logged_asker = asker, self.sanitise(asker)

    def add(
        self, tx: Transaction, event: Event, program: ProgramRecord | None = None, because: Sequence[Finding] = ()
    ) -> None:
        """`because` is the findings behind the event's verdict, the deciding one first."""
        tx.give_way()
        if because and self.policy and isinstance(event, Explained):
            tool, logged = getattr(event, "tool", ""), getattr(event, "arguments", None) or ""
            event.places, event.remedies = causes.told(self.policy, because, self.principal or "", tool, logged)
        event.principal = self.principal
        asker = self.logged_asker
        event.user, event.tenant, event.conversation_id = asker.user, asker.tenant, asker.conversation_id
        event.api = self.api
        event.policy_revision = self.policy_revision
        event.enforced &= self.enforced
        event.request_id = self.request_id
        event.run_id = self.run_id
        if self._key[0] != (known := (self.principal, self.asker, self.run_id, self.request_id)):
            self._key = known, conversation_key(tx, *known)
        event.conversation_key = self._key[1]
        if self.lineage and self.lineage.run_id == self.run_id:
            event.labels_from = self.lineage.news(tx)
        if program and isinstance(event, ProgramEvent):
            event.program_id = clean(program.call_id)
            event.program_sha256 = program.sha256
            if self.timeline:
                tx.add_step(program.id, event)
            if getattr(event, "verdict", None) == "deny" and "deny" not in program.verdicts:
                tx.update(program).verdicts.add("deny")
        # A declaration that passed whole is most of the events of a short run, and tells an operator nothing.
        if self.timeline and event.conversation_key and not (isinstance(event, ToolReviewed) and event.code is None):
            tx.journal.setdefault((self.asker, self._key[0]), []).append(event)
        tx.events.append(event)

    def refused(
        self, tx: Transaction, error: GatewayError, program: ProgramRecord | None = None, *, enforced: bool = True
    ) -> None:
        event = RequestRefused(
            enforced=enforced,
            route=clean(self.route),
            http_status=error.status,
            code=error.code,
            message=clean_message(error.message),
        )
        built_in = [Finding("stop", error.code, error.message, error.code)] if isinstance(error, Refused) else []
        self.add(tx, event, program, [error.finding] if error.finding else built_in)


def verdict_of(finding: Finding | None) -> str:
    return finding.verdict if finding else "allow"


def code_of(finding: Finding | None) -> str | None:
    return finding.code if finding else None
