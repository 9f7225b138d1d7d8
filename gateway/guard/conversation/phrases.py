"""Stock phrases whose question has been trimmed away, as by a window of the latest items or by a handoff.

Such a phrase is known only if a run that the rest of the history leads to has said it or read it.
"""

from collections.abc import Collection, Iterable, Reversible, Sequence
from itertools import islice

from gateway.guard.conversation.anchors import Anchor, is_stock_phrase, key_for
from gateway.model.items import Item, Other, Result
from gateway.state.records import Run
from gateway.state.transaction import Transaction

_LATEST = 8
"""A run keeps this many of the phrases that each of its requests replays."""


def latest(principal: str, items: Reversible[Item]) -> set[str]:
    """Returns the digests of the last few stock phrases."""
    texts = (item.text for item in reversed(items) if isinstance(item, Other) and item.kind == "message")
    stock = islice(filter(is_stock_phrase, texts), _LATEST)
    return {key_for(principal, "phrase", " ".join(text.split()))[:12] for text in stock}


def recalled(
    tx: Transaction,
    principal: str,
    history: Sequence[Item],
    anchors: Sequence[Anchor],
    unknown: Iterable[int],
    run_ids: Collection[str],
) -> set[int]:
    """Returns the indexes of the `unknown` messages that one of these runs knows, and that answer no user directly.

    One that follows a result may have been said with its question out of sight, which a session has since put back.
    """
    unasked = (at for at in unknown if not anchors[at].question or isinstance(history[at - 1], Result))
    digests = {at: own for at in unasked if (own := latest(principal, [history[at]]))}
    known = {phrase for run in tx.find(Run, "id", run_ids if digests else ()) for phrase in run.phrases}
    return {at for at, own in digests.items() if own <= known}
