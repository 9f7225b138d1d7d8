"""Traces the values of a batch's calls, and says for the log and the approver where they were seen."""

import re
from collections.abc import Mapping, Sequence

from gateway.audit.sanitise import MAX_BYTES, clean
from gateway.facts import jsontext
from gateway.facts.offloading import run_by_size
from gateway.guard.conversation.tracing import UNNAMED
from gateway.guard.judging.pending import Origins, Pending
from gateway.guard.request_state import RequestState
from gateway.model.items import Json
from gateway.model.sources import WHOLE_RESULT, Trace, place_of, tool_and_field
from gateway.policy.origins import Vouching, by_path, origins, values_of

_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z_-]{0,39}[0-9]{0,2}")
"""Any other key of a result may be data, and stays out of the log."""


async def trace(state: RequestState, calls: Sequence[Pending], size: int) -> None:
    """Gives each call its traces. One that is judged again after a wait keeps those that its approver saw."""
    sources, new = state.conversation.sources, [pending for pending in calls if pending.traces is None]
    if sources and new:
        values = await run_by_size(size, lambda: {value for one in new for _, value in values_of(one.arguments)})
        traces = await sources.trace(state.store, values) if values else {}

        def work() -> None:
            for pending in new:
                pending.traces = traces
                pending.origins = _described(state, pending)

        await run_by_size(size, work)


def _described(state: RequestState, pending: Pending) -> Origins:
    arguments, traces = pending.arguments, pending.traces or {}
    if pending.problem:
        return Origins()
    shown = _fitted({path: [*map(clean, places)] for path, places in origins(arguments, traces).items()})
    vouching = state.policy.documents.vouching
    is_labelled = vouching.has_labelled_destination(pending.call.tool, arguments, traces)
    if state.log_arguments == "none":
        return Origins(shown, labelled_destination=is_labelled)
    detail = {
        path: [one and _logged(one, vouching) for _, one in traced]
        for path, traced in by_path(arguments, traces).items()
    }
    return Origins(shown, shown, _fitted(detail), is_labelled)


def _logged(trace: Trace, vouching: Vouching) -> Trace:
    def places(seen: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(clean(one if vouching.sources([one]) else _without_data(one)) for one in seen))

    return Trace(places(trace.seen), tuple(map(places, trace.links)))


def _without_data(place: str) -> str:
    tool, field = tool_and_field(place)
    if field in ("", WHOLE_RESULT):
        return place
    return place_of(tool, ".".join(key if _FIELD_NAME.fullmatch(key) else UNNAMED for key in field.split(".")))


def _fitted(by_name: Mapping[str, Json]) -> str:
    """Returns one JSON string of at most `MAX_BYTES`, which lacks the entries that do not fit."""
    kept, room = {}, MAX_BYTES
    for name, entry in by_name.items():
        if room > 0 and (size := len(jsontext.dumps({(name := clean(name)): entry}))) <= room:
            kept[name], room = entry, room - size
    return jsontext.dumps(kept).decode()
