"""The shapes of Rego's answers. Unlike the shared records they have no defaults: what is missing must not allow."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import asdict

from gateway.model.tools import Caller, Grant
from gateway.model.verdicts import CallDecision, Finding, Quota, Redaction, ResultDecision, ToolDecision


class Kept(Struct):
    callers: tuple[Caller, ...]
    hosts: tuple[str, ...] | None
    skills: tuple[str, ...]
    members: tuple[str, ...] | None
    ask: bool


class Tool(Struct):
    findings: tuple[Finding, ...]
    grant: Kept
    cuts: tuple[Finding, ...]

    def record(self) -> ToolDecision:
        return ToolDecision(findings=self.findings, grant=Grant(**asdict(self.grant)), cuts=self.cuts)


class Review(Struct):
    findings: tuple[Finding, ...]
    tools: list[Tool]


class Call(Struct):
    findings: tuple[Finding, ...]
    quotas: tuple[Quota, ...]
    cost_usd: Decimal
    mask: tuple[str, ...]

    def record(self) -> CallDecision:
        return CallDecision(findings=self.findings, quotas=self.quotas, cost_usd=self.cost_usd, mask=self.mask)


class Judgement(Struct):
    programs: list[tuple[Finding, ...]]
    calls: list[Call]


class Result(Struct):
    findings: tuple[Finding, ...]
    labels: tuple[str, ...]
    redact: tuple[str, ...]
    redact_credentials: bool

    def record(self) -> ResultDecision:
        redaction = Redaction(fields=self.redact, credentials=self.redact_credentials)
        needed = self.redact or self.redact_credentials
        return ResultDecision(findings=self.findings, labels=self.labels, redaction=redaction if needed else None)
