"""Keeps tenants apart, and under a shared key principals too, because upstream sees one customer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from gateway.guard.audit_context import AuditContext
from gateway.guard.conversation.owners import Owners
from gateway.guard.guard import Guard
from gateway.model.errors import BadRequest, GatewayError, Refused, Unavailable
from gateway.model.items import Json
from gateway.model.stored import Kind, Name
from gateway.wire.reading import Object, required


class NotFound(GatewayError):
    """The same for what is another's as for what never was. It is on the record when it is raised."""

    status = 404
    type = "invalid_request_error"

    def __init__(self, kind: Kind) -> None:
        # Clients know upstream's code for a lost previous response, and answer it by sending the whole history.
        code = "previous_response_not_found" if kind == "previous response" else "not_found"
        super().__init__(code, f"This client has no such {kind}.")


@dataclass(slots=True)
class Owner:
    """One request's principal and asker. Without `owners` each client has its own key, which upstream checks."""

    owners: Owners | None
    guard: Guard
    audit: AuditContext
    in_path: Sequence[Name] = ()

    async def identify(self, fields: Mapping[str, Json]) -> None:
        """Reads who asked, from the headers and these fields of the body, and holds the path to it."""
        tenant = self.audit.asker.tenant
        try:
            self.guard.identify(self.audit, fields)
        except BadRequest as error:
            await self._refuse(error)
        if self.audit.asker.tenant != tenant:
            await self.require(self.in_path)

    async def enter(self, names: Sequence[Name]) -> None:
        """A request is about what its path names, so it inherits who asked for that.

        A tenant that the policy requires is inherited only by a request that takes a conversation further.
        """
        self.in_path = names
        if not self.audit.asker.tenant and "tenant" in self.guard.approvals.policy.spec.identity.required:
            for name in names:
                if not await self._continues(name):
                    await self._require_identity()
        await self.require(names, inherit=True)

    async def require(self, names: Iterable[Name], *, inherit: bool = False) -> None:
        """The one check, made before upstream is asked. In observe mode it only records."""
        if foreign := await self._foreign(names, inherit=inherit):
            await self._refuse(NotFound(foreign[0].kind))

    async def own(self, kind: Kind, entries: Sequence[Object]) -> Sequence[Object]:
        """Of a list that spans upstream's project."""
        await self._require_identity()
        if not (self.is_confined and self.guard.enforcing):
            return entries
        foreign = {name.id for name in await self._foreign(Name(kind, required(e, "id", str)) for e in entries)}
        return [entry for entry in entries if entry["id"] not in foreign]

    @property
    def is_confined(self) -> bool:
        return bool(self.owners or self.audit.asker.tenant)

    async def _continues(self, name: Name) -> bool:
        """A session and an unfinished background response move on only as they are read, so such a read continues."""
        if name.kind == "response":
            stored = await self.guard.archive.find(self.audit.principal or "", name.id)
            return bool(stored and stored.job)
        return name.kind == "session" or (name.kind == "conversation" and self.audit.route.startswith("POST "))

    async def _require_identity(self) -> None:
        try:
            self.guard.require_identity(self.audit)
        except Refused as error:
            await self._refuse(error)

    async def _foreign(self, names: Iterable[Name], *, inherit: bool = False) -> list[Name]:
        principal, foreign = self.audit.principal or "", list[Name]()
        if not ((self.is_confined or inherit) and (wanted := dict.fromkeys(names))):
            return foreign
        try:
            if self.audit.asker.tenant or inherit:
                foreign, asker = await self.guard.owners.of_other_tenants(principal, self.audit.asker, wanted)
            if self.owners:
                foreign += await self.owners.foreign(principal, wanted)
            if inherit and not foreign:
                self.audit.identify(asker)
        except Unavailable:
            if self.guard.enforcing and self.is_confined:
                raise
        return foreign

    async def _refuse(self, error: GatewayError) -> None:
        await self.guard.record_refusal(self.audit, error)
        if self.guard.enforcing:
            raise error
