"""Which run a request belongs to.

A user message starts a new run only once the model has given its final answer, or the run was stopped. One that comes
with or between results, such as a screenshot or a reminder, continues the run.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gateway.guard.conversation.anchors import key_for
from gateway.guard.conversation.history import History
from gateway.model.items import is_background
from gateway.model.verdicts import Finding
from gateway.state.records import Run, new_id


class Tail(NamedTuple):
    """What a history holds after the last item that the gateway knows the model to have made."""

    said: str
    """A digest of what the user has said since. Empty if nothing."""
    is_midway: bool
    """Whether the history itself shows that the model has more to do."""


def new_run(now: float) -> Run:
    return Run(id=new_id("run"), started_at=now)


def tail_of(history: History, latest: int, latest_id: str) -> Tail:
    texts = [item.text for at, item in history.users.items() if at > latest]
    at = len(history.items) - 1
    while at in history.users or _is_background(history, at):
        at -= 1
    return Tail(key_for(latest_id, "said", repr(texts)) if texts else "", at in history.calls or at in history.results)


def continues(run: Run, tail: Tail) -> bool:
    if run.stopped_on is not None:
        return tail.said in ("", run.stopped_on)  # A resend is no new word from the user.
    return not tail.said or tail.is_midway or run.midway


def turn_start(history: History, *, is_new_run: bool) -> int:
    """Returns the index of the user message that began the run, or -1. A run that is known to be new has the last."""
    return max((index for index, is_midway in user_messages(history) if is_new_run or not is_midway), default=-1)


def user_messages(history: History) -> Iterator[tuple[int, bool]]:
    """Yields the index of each, and whether the history shows that the model had more to do."""
    is_midway = False
    for index in history.users:
        at = index - 1
        while _is_background(history, at):
            at -= 1
        if at not in history.users:
            is_midway = at in history.calls or at in history.results
        yield index, is_midway


def stop(run: Run, said: str, lasting: Finding | None) -> None:
    """The user's next message will start a new run. A `lasting` stop refuses every request until then."""
    run.stopped_on, run.stop = said, run.stop or lasting


def _is_background(history: History, at: int) -> bool:
    return at in history.others and is_background(history.others[at])
