"""Finds the calls that a call carries, in a program that the client will run."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import count

from gateway.facts.arguments import MOST_CALLS
from gateway.guard.judging.pending import Pending, read_call
from gateway.guard.request_state import RequestState
from gateway.policy.client_programs import ClientProgram, ClientPrograms


async def with_inner_calls(state: RequestState, calls: Sequence[Pending], first_index: int) -> list[Pending]:
    """Returns each call, followed by those that it carries. They get the indexes from `first_index` on."""
    reader = state.policy.documents.client_programs
    if not any(reader.runs(tool, kind) for tool, kind in {(one.call.tool, one.call.kind) for one in calls}):
        return list(calls)
    return await asyncio.to_thread(_with_inner_calls, reader, calls, count(first_index))


def _with_inner_calls(reader: ClientPrograms, calls: Sequence[Pending], indexes: Iterator[int]) -> list[Pending]:
    found, ids, room = [], set[str](), MOST_CALLS - len(calls)
    for pending in calls:
        found.append(pending)
        if not reader.runs(pending.call.tool, pending.call.kind):
            continue
        if pending.call.call_id in ids:
            program = ClientProgram("", unproved="it has the id of another call")
        else:
            program = reader.read(pending.call, pending.arguments)
        if program.calls and (room := room - len(program.calls)) < 0:
            program = ClientProgram(program.source, unproved=f"its response makes more than {MOST_CALLS:,} calls")
        pending.carries = program
        ids.add(pending.call.call_id)
        for call in program.calls:
            found.append(inner := read_call(next(indexes), call))
            inner.carrier = pending.call
    return found
