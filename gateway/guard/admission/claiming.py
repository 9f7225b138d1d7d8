"""When a request claims the MCP approvals that it takes upstream. `mcp_approvals` has what a claim is."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager

from msgspec.structs import replace

from gateway.guard.conversation import mcp_approvals
from gateway.guard.request_state import RequestState
from gateway.model.errors import Refused
from gateway.model.items import Call, Response
from gateway.model.rulings import Ruling
from gateway.model.verdicts import Finding
from gateway.state.transaction import Transaction


class Claiming:
    def __init__(self, state: RequestState) -> None:
        self.refusal: Finding | None = None
        """Why the request cannot go upstream at all."""
        self._state = state
        self._claimed: set[str] = set()
        self._own: list[str] = []
        """The approvals that the gateway's next request will give."""

    def claim_due(self, tx: Transaction) -> None:
        """Claims the approvals that would run a call. This must share the transaction that found them unused."""
        principal, request, conversation = self._state.principal, self._state.request, self._state.conversation
        given = set(conversation.history.approved)
        if conversation.given_approvals - given:
            given |= {restored.approves for restored in conversation.restorations() if restored.approves}
        due = given - conversation.approvals.ran - conversation.approvals.void.keys()
        if request.conversation and request.generates:
            written = mcp_approvals.written_to(tx, principal, request.conversation)
            self.refusal = mcp_approvals.USED_IN_CONVERSATION if mcp_approvals.spent(tx, principal, written) else None
            due |= written
        self._claimed = mcp_approvals.claim(tx, principal, due)

    def committed(self) -> None:
        self._state.audit.claims.hold(self._state.store, self._state.principal, self._claimed)

    @asynccontextmanager
    async def unless_refused(self) -> AsyncIterator[None]:
        """A request that the gateway refuses, or fails on, has taken nothing upstream."""
        try:
            yield
        except Exception:
            await self._state.audit.claims.give_back()
            raise

    async def drop(self, replaced: Mapping[int, Finding]) -> None:
        """Gives back the approvals that go upstream as refusals."""
        if self._claimed and replaced:
            results = self._state.conversation.history.results.items()
            denied = {result.call_id for at, result in results if at in replaced}
            sent = {result.call_id for at, result in results if at not in replaced and result.approves}
            await self._state.audit.claims.give_back(denied - sent)

    def note_written(self, tx: Transaction, conversation: str) -> None:
        mcp_approvals.note_written(tx, self._state.principal, conversation, self._claimed)

    async def without_spent(self, response: Response, ruling: Ruling) -> Ruling:
        """The ruling, with a denial in place of each approval of the gateway's own that it has sent before."""
        state, self._own = self._state, []
        own = {
            index: call.call_id
            for index, denial in ruling.hidden.items()
            if denial is None and isinstance(call := response.output[index], Call)
        }
        if not (own and ruling.go_on):
            return ruling
        spent = await state.store.run(lambda tx: mcp_approvals.spent(tx, state.principal, own.values()))
        self._own = [id for id in own.values() if id not in spent]
        return replace(
            ruling, hidden={**ruling.hidden, **{at: mcp_approvals.USED for at, id in own.items() if id in spent}}
        )

    async def claim_own(self) -> None:
        await self.require(self._state.principal, self._own)

    async def require(self, owner: str, approval_ids: Collection[str], attempt: str = "") -> None:
        """Claims all of these, or refuses the request. It is for those that cannot give way to a denial."""
        state, error = self._state, Refused.of(mcp_approvals.USED)

        def work(tx: Transaction) -> set[str] | None:
            if mcp_approvals.spent(tx, owner, approval_ids, attempt):
                state.audit.refused(tx, error)
                return None
            return mcp_approvals.claim(tx, owner, approval_ids, attempt)

        claimed = await state.store.run(work) if approval_ids else set()
        if claimed is None and state.enforcing:
            raise error
        state.audit.claims.hold(state.store, owner, claimed or ())
