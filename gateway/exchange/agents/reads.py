"""The reads that can show a call or a turn's cost. None waits for an approver: a held call is just not there yet."""

from collections.abc import Awaitable, Callable, Sequence
from urllib.parse import unquote

from gateway.exchange import lists
from gateway.exchange.agents.own_requests import path_of, walk
from gateway.exchange.agents.view import SessionView, guard_for
from gateway.exchange.route_context import Handler, RouteContext
from gateway.wire.reading import Object, required


def view_of(context: RouteContext) -> SessionView:
    return SessionView(context, unquote(context.ids["session"]))


def _handler(read: Callable[[RouteContext, lists.Sieve], Awaitable[None]], sieve: lists.Sieve) -> Handler:
    async def in_either_mode(context: RouteContext, entries: Sequence[Object]) -> list[Object]:
        with guard_for(context).enforcer.guarding():
            shown = await sieve(context, entries)
            if context.guard.enforcing:
                return shown
        return list(entries)

    return lambda context: read(context, in_either_mode)


async def _known(context: RouteContext) -> SessionView:
    view = view_of(context)
    if await view.guard.known() is None:
        await view.fetch()
    return view


async def _session(context: RouteContext, entries: Sequence[Object]) -> list[Object]:
    view, [session] = view_of(context), entries
    await view.describe(session)
    await view.settle_up(session)
    return [await view.see_session(session)]


async def _sessions(context: RouteContext, entries: Sequence[Object]) -> list[Object]:
    """To list a session that asks for nothing is no reason to take it on."""
    shown = []
    for session in await context.owner.own("session", entries):
        view = SessionView(context, required(session, "id", str))
        if session.get("required_actions") or await view.guard.known():
            await view.describe(session)
            await view.correct(session)
            session = await view.see_session(session)
        shown.append(session)
    return shown


async def _items(context: RouteContext, entries: Sequence[Object]) -> list[Object]:
    return await (await _known(context)).see_items(entries)


async def _turns(context: RouteContext, entries: Sequence[Object]) -> list[Object]:
    view = await _known(context)
    for turn in entries:
        await view.see_turn(turn)
    return list(entries)


async def _traces(context: RouteContext, entries: Sequence[Object]) -> list[Object]:
    """Nothing says where in a trace a call is written, so one of a turn that has a withheld call loses its spans."""
    view, shown = view_of(context), []
    await view.see_session(await view.fetch())
    for trace in entries:
        turn_id = required(trace, "id", str)
        listed = [item async for item in walk(context, path_of("sessions", view.id, "turns", turn_id, "items"))]
        await view.see_items(listed)
        shown.append(trace | {"otlp": {"resourceSpans": []}} if await view.guard.withheld_from(turn_id) else trace)
    return shown


session = _handler(lists.read_one, _session)
sessions = _handler(lists.read_page, _sessions)
items = _handler(lists.read_page, _items)
turn = _handler(lists.read_one, _turns)
turns = _handler(lists.read_page, _turns)
traces = _handler(lists.read_page, _traces)
