"""How the records of a principal's responses, conversations and programs are found from the ids that it sends."""

from msgspec.structs import replace

from gateway.guard.conversation.anchors import key_for, tenant_key
from gateway.state.records import ProgramRecord, Reply, SeenItem
from gateway.state.transaction import Transaction


def find_reply(tx: Transaction, principal: str, response_id: str) -> Reply | None:
    found = tx.find(Reply, "key", [key_for(principal, "reply", response_id)])
    return max(found, key=lambda reply: reply.id, default=None)


def with_all_hidden(tx: Transaction, reply: Reply) -> Reply:
    """Returns a copy to read, in which `hidden` has the earlier batches too."""
    earlier = filter(None, (tx.get(Reply, id) for id in reply.earlier))
    return replace(reply, hidden=[batch for part in (*earlier, reply) for batch in part.hidden], earlier=[])


def find_program(tx: Transaction, principal: str, call_id: str) -> ProgramRecord | None:
    """Finds a program that this principal started, though the request does not lead back to it."""
    found = tx.find(SeenItem, "key", [key_for(principal, "program", call_id)])
    latest = max(found, key=lambda seen: seen.seen_at or 0, default=None)
    return tx.get(ProgramRecord, latest.program) if latest and latest.program else None


def conversation_id(principal: str, conversation: str) -> str:
    """Returns the id of the `Reply` that says where one of upstream's conversations stands."""
    return "conversation_" + key_for(principal, "conversation", conversation)


def named_id(principal: str, name: str, tenant: str | None = None) -> str:
    """Each tenant has its own conversation under an id."""
    return "named_" + key_for(principal, f"named{tenant_key(principal, tenant)}", name)


def note_id(principal: str, upstream_id: str) -> str:
    """Returns the id of the note on something that upstream made, and that left no other record."""
    return "mark_1" + key_for(principal, "made", upstream_id)


def hidden_key(call_id: str) -> str:
    """The key names no principal, because clients that share an upstream project can list each other's items."""
    return key_for("", "hidden", call_id)
