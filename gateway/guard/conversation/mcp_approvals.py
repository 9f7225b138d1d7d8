"""An MCP approval is used once. Upstream would run the call again for any history that approves it and lacks it.

An approval's mark says where it stands:

no mark             free
no digest           claimed, before it went upstream: the call may have run
a digest            used, by the call whose item has that key

A claim is given back only when upstream surely did not take the request.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from gateway.guard.conversation.anchors import Anchor, key_for
from gateway.guard.conversation.history import History
from gateway.model.errors import Unavailable
from gateway.model.items import Call, Item, Result
from gateway.model.verdicts import Finding
from gateway.state.records import SeenItem
from gateway.state.store import Store
from gateway.state.transaction import Transaction

UNKNOWN = Finding(
    "deny", "APPROVAL_UNKNOWN", "The gateway did not release the request that this approves.", "approvals.known"
)
USED = Finding(
    "deny",
    "APPROVAL_USED",
    "This approval was sent before, so its call may have run. An approval is used once.",
    "approvals.once",
)
USED_IN_CONVERSATION = Finding(
    "stop",
    "APPROVAL_USED",
    "This conversation holds an approval whose call may have run, in a response that has not ended. "
    "If that response failed, go on in a new conversation.",
    "approvals.once",
)


class McpApprovals(NamedTuple):
    """Both go by the id of the request for leave."""

    ran: frozenset[str] = frozenset()
    """The history holds the call that it led to."""
    void: Mapping[str, Finding] = {}
    """Why it cannot be approved in this history."""


class Claims:
    """The approvals that one request has claimed, until upstream has answered the request that carries them."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[Store, str]] = {}

    def __bool__(self) -> bool:
        return bool(self._held)

    def hold(self, store: Store, owner: str, approval_ids: Iterable[str]) -> None:
        """Takes claims that have been committed."""
        self._held |= {id: (store, _mark(owner, "leave", id).id) for id in approval_ids}

    def keep(self) -> None:
        """Upstream may have taken them, so they can no longer be given back."""
        self._held = {}

    async def give_back(self, only: Collection[str] | None = None) -> None:
        """Frees them for a retry. If the store is down they stay claimed, which runs nothing twice."""
        held = [self._held.pop(id) for id in list(self._held) if only is None or id in only]

        def work(tx: Transaction) -> None:
            for mark in tx.find(SeenItem, "id", [mark_id for _, mark_id in held]):
                if not mark.digest:
                    tx.delete(SeenItem, mark.id)

        if held:
            with suppress(Unavailable):
                await held[0][0].run(work)


def spent(tx: Transaction, owner: str, approval_ids: Iterable[str], attempt: str = "") -> set[str]:
    """Those that are claimed or used, unless by this `attempt`, which upstream counts once however often it comes."""
    by_id = {_mark(owner, "leave", id).id: id for id in approval_ids}
    return {by_id[mark.id] for mark in tx.find(SeenItem, "id", by_id) if not attempt or mark.place != attempt}


def claim(tx: Transaction, owner: str, approval_ids: Collection[str], attempt: str = "") -> set[str]:
    """Claims those that are free, and returns them."""
    free = set(approval_ids) - spent(tx, owner, approval_ids)
    for id in free:
        tx.add(_mark(owner, "leave", id)).place = attempt
    return free


def use(tx: Transaction, principal: str, approval_id: str, call: Call) -> bool:
    """Notes the call that an approval led to. False if another call has used it."""
    item_key = key_for(principal, "item", call.item_id or "")
    mark = tx.update(_mark(principal, "leave", approval_id))
    mark.digest = mark.digest or item_key
    return mark.digest == item_key


def note_written(tx: Transaction, principal: str, conversation: str, approval_ids: Collection[str]) -> None:
    """An approval that was written to a conversation runs in each response on it, until one is added to it."""
    if approval_ids:
        tx.add(_mark(principal, "written", conversation)).place = key_for(conversation, "run", min(approval_ids))


def written_to(tx: Transaction, principal: str, conversation: str) -> set[str]:
    """What a response on this conversation must claim, as if it were an approval's id."""
    mark = tx.get(SeenItem, _mark(principal, "written", conversation).id)
    return {mark.place} if mark else set()


def forget_written(tx: Transaction, principal: str, conversation: str | None) -> None:
    """Upstream has added a response to the conversation, and with it the calls that were approved."""
    if conversation:
        tx.delete(SeenItem, _mark(principal, "written", conversation).id)


def _mark(owner: str, kind: str, name: str) -> SeenItem:
    key = key_for(owner, kind, name)
    return SeenItem(id=f"mark_0{key}", key=key, item_key=None, place="", run_id="", seen_at=None)


def recall_approvals(
    tx: Transaction, principal: str, history: History, anchors: Sequence[Anchor], given: set[str]
) -> McpApprovals:
    """`given` are the approvals of the application's, and those of the gateway's own that may be restored."""
    ran = {item.approval_id for item in history.observed.values() if item.approval_id}
    void = dict.fromkeys(_ambiguous(history.items) if given else (), UNKNOWN)
    by_key = {key_for(principal, "leave", call_id): call_id for call_id in given - ran}
    referred_to = {anchor.item_key for anchor in anchors} if by_key else set()
    for mark in tx.find(SeenItem, "key", by_key):
        call_id = by_key[mark.key or ""]
        if mark.digest in referred_to:
            ran.add(call_id)
        else:
            void[call_id] = USED
    return McpApprovals(frozenset(ran), void)


def _ambiguous(history: Sequence[Item]) -> Iterator[str]:
    """A request that comes twice, or after its answer, may not be the one that the answer is matched with here."""
    seen = set()
    for item in history:
        if isinstance(item, Call | Result):
            if isinstance(item, Call) and item.kind == "mcp" and item.call_id in seen:
                yield item.call_id
            seen.add(item.call_id)
