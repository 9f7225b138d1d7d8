"""The gateway's own name for a conversation, under which the log and the console gather it. It decides nothing."""

from collections.abc import Mapping

from gateway.guard.conversation.anchors import key_for
from gateway.model.askers import Asker
from gateway.state.records import Run, SeenItem
from gateway.state.transaction import Transaction


def conversation_key(
    tx: Transaction, principal: str | None, asker: Asker, run_id: str | None, request_id: str | None
) -> str | None:
    """Returns one key for all with the application's id, or else for all the runs that follow from one first run."""
    if principal is None or not (run_id or request_id):
        return None
    if asker.conversation_id:
        # Keyed, because the log has the key at every level of privacy, and ids can be guessed.
        name = tx.digests(f"conversation {[asker.tenant, asker.conversation_id]!r}")[0]
    else:
        run = tx.get(Run, run_id) if run_id else None
        name = (run and run.first_run) or run_id or request_id or ""
    return "convo_" + key_for(principal, "conversation key", name)[:24]


def first_run(tx: Transaction, previous_run: str | None, sure: Mapping[int, SeenItem]) -> str:
    """Returns the first run of the conversation that a new run goes on with. `sure` are the items that tell it."""
    run_id = previous_run or (sure[max(sure)].run_id if sure else None)
    run = tx.get(Run, run_id) if run_id else None
    return (run.first_run or run.id) if run else ""
