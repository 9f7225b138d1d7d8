"""Works out where hidden calls and their answers go in a history. It only reads, so retries and forks get the same."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from gateway.guard.conversation.history import History
from gateway.guard.conversation.mcp_approvals import McpApprovals
from gateway.model.items import Item, Request, Result, UserMessage, is_background
from gateway.model.rulings import Restored
from gateway.state.records import HiddenBatch, HiddenCall, Reply, SeenItem


def restorations(
    request: Request,
    history: History,
    previous: Reply | None,
    seen: Mapping[int, SeenItem],
    hiding: Mapping[str, Reply],
    approvals: McpApprovals,
) -> tuple[Restored, ...]:
    """`hiding` are the replies in the history that hide calls. A history in another API is whole without them."""
    restored: list[Restored] = []
    if previous:
        # Upstream has the calls in its stored history, and lacks only their answers.
        for batch in previous.hidden:
            if not batch.answered:
                restored += (_answer(call, 0, approvals) for call in batch.calls if call.api == request.api)
    if not hiding:
        return tuple(restored)

    present: dict[str, dict[int, int]] = defaultdict(dict)
    for index, record in sorted(seen.items()):
        if record.reply and record.reply in hiding and index not in history.results:
            present[record.reply].setdefault(record.position, index)
    programs = {None, *(program.call_id for program in history.programs.values())}
    # A stored history or a reference can hold a program that the request does not show.
    unseen = request.previous_id or request.conversation or history.opaque
    for reply_id, indexes in present.items():
        reply = hiding[reply_id]
        for batch in reply.hidden:
            if _is_anchored(batch, reply, indexes):
                due = not batch.answered and _is_latest(request.history, max(indexes.values()))
                calls = [
                    call
                    for call in batch.calls
                    if call.api == request.api
                    and (unseen or call.program_id in programs)
                    # An approval without the call that it led to would make upstream run that call again.
                    and (call.denial or due or call.call_id in approvals.ran or call.call_id in approvals.void)
                ]
                restored += _place(batch, calls, indexes, approvals)
    return tuple(restored)


def _is_anchored(batch: HiddenBatch, reply: Reply, indexes: dict[int, int]) -> bool:
    """A batch comes back with a sibling, else with what followed it, else with whatever is left of its reply."""
    followers = () if reply.stop else range(batch.end, reply.length)  # A stop may have kept them from the application.
    anchors = batch.siblings or followers or range(reply.length)
    return any(position in indexes for position in anchors)


def _is_latest(history: Sequence[Item], index: int) -> bool:
    """Whether the model has said nothing since it was answered for the item at this index."""
    answered = False
    for item in map(history.__getitem__, range(index + 1, len(history))):
        if isinstance(item, Result | UserMessage):
            answered = True
        elif answered and not is_background(item):
            return False
    return True


def _place(
    batch: HiddenBatch, calls: list[HiddenCall], indexes: dict[int, int], approvals: McpApprovals
) -> Iterator[Restored]:
    """`indexes` maps a position in the reply to an index in the history."""
    positions, first = sorted(indexes), min(indexes.values())
    furthest = [*accumulate(map(indexes.__getitem__, positions), max)]

    def index_for(position: int) -> int:
        before = bisect_left(positions, position)
        return furthest[before - 1] + 1 if before else first

    without_id = any(position not in indexes for position in batch.reasoning)
    for call in calls:
        yield Restored(index=index_for(call.position), original=call.original, without_id=without_id)
    end = index_for(batch.end)
    for call in calls:
        yield _answer(call, end, approvals)


def _answer(call: HiddenCall, index: int, approvals: McpApprovals) -> Restored:
    denial = call.denial or approvals.void.get(call.call_id)
    approves = None if denial else call.call_id
    return Restored(index=index, original=call.original, is_answer=True, approves=approves, denial=denial)
