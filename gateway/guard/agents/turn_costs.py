"""Works out what to book for a session of the Agents API, inside one transaction.

A root turn's usage includes its subagents', so only root turns are booked, and a subagent's usage stands in until its
root has a figure. The session has a booking of its own, for what no turn accounts for: the rest of its total, and an
estimate for each piece of work that has no figure yet.
"""

from collections.abc import Callable, Collection
from decimal import Decimal
from functools import reduce

from msgspec.structs import replace

from gateway.guard.agents.turns import Turns
from gateway.guard.budgets import estimates
from gateway.guard.budgets.spending import book, booking_id, withdraw
from gateway.guard.request_state import RequestState, Tab
from gateway.model.items import Response
from gateway.model.sightings import TurnReport
from gateway.model.usage import Usage
from gateway.state.records import AgentTurn, Booking, Window

_UNSEEN = ""
"""In `AgentSession.unreported`, the work that was last given, until its turn is seen to end."""
_NOTHING = Usage(summed=True, estimated=True)


class TurnCosts:
    def __init__(self, turns: Turns, state_for: Callable[[Turns, AgentTurn | None], RequestState]) -> None:
        """`state_for` gives a request's state on behalf of a turn's owner, or of the session's."""
        self._turns = turns
        self._state_for = state_for

    def note(self, turn: AgentTurn, report: TurnReport) -> None:
        """Books what the report says of the turn. Call it before `turn` is marked as ended."""
        session = self._turns.session
        if not report.is_root:
            return self._delegated(turn, report)
        if turn.usage is None and report.created_at >= session.open_since:
            session.open_turn, session.open_since = report.id, report.created_at
        if not report.ended:
            return None
        before = _figure(turn)
        turn.usage, turn.own = report.usage or turn.usage, report.own or turn.own
        if not turn.ended:
            session.unreported = session.unreported - {_UNSEEN} | {turn.id}
            tx = self._turns.tx
            if spared := tx.get(Window, _spared_id(self._state(turn).ledger(tx).window)):
                tx.add(spared).used.pop(session.id, None)
        return self._book_turn(turn, report, before)

    def expect(self, *, working: bool) -> bool:
        """Notes whether the session has work that nobody has seen the end of. Returns whether that is news."""
        session = self._turns.session
        if is_news := working != (_UNSEEN in session.unreported):
            session.unreported ^= {_UNSEEN}
            self._book_session()
        return is_news

    def spare(self, state: RequestState) -> None:
        """Withdraws a turn's estimate if that alone would deny the turn's own call.

        It still counts against other turns until this one ends, or turns that are left unfinished would all be free.
        """
        tx, session = self._turns.tx, self._turns.session
        if _UNSEEN not in session.unreported or (room := (ledger := state.ledger(tx)).room("cost_usd")) > 0:
            return
        own = state.prices.cost([session.model], session.service_tier, self._guess()) or Decimal(0)
        spared = tx.update(Window(id=_spared_id(ledger.window)))
        if room + float(own - sum(spared.used.values())) > 0:
            spared.used[session.id] = own
            self.expect(working=False)

    def total(self, usage: Usage, turn_ids: Collection[str] | None, *, idle: bool) -> None:
        """Books the session's own total. `turn_ids` are all of its root turns, unless their figures add up to it."""
        session = self._turns.session
        if turn_ids is not None:
            figures = (_figure(turn) for id in turn_ids if (turn := self._turns.find(id)))
            session.rest = reduce(lambda rest, figure: rest.plus(figure, -1), figures, usage)
        session.tokens = session.counted = usage.tokens
        if idle:
            session.unreported = set()
        self._book_session()

    def _delegated(self, turn: AgentTurn, report: TurnReport) -> None:
        session, usage = self._turns.session, report.usage or report.own
        if not (report.ended and usage) or usage == turn.usage:
            return
        root = self._turns.find(session.open_turn) if session.open_turn else None
        is_new = not turn.booked
        turn.usage, turn.booked = usage, True
        if (
            root
            and not root.usage
            and report.created_at >= session.open_since
            and (is_new or turn.id in root.delegated)
        ):
            before = _figure(self._turns.tx.add(root))
            root.delegated[turn.id] = usage
            self._book_turn(root, report._replace(id=session.open_turn or ""), before)

    def _book_turn(self, turn: AgentTurn, report: TurnReport, before: Usage) -> None:
        tx, session, figure = self._turns.tx, self._turns.session, _figure(turn)
        finished = not figure.estimated
        if finished:
            session.unreported.discard(turn.id)
        growth = figure.plus(before, -1)
        # The total that was read after a turn had ended already held what the turn reports late.
        if turn.ended and session.rest.tokens:
            rest, session.rest = session.rest, session.rest.plus(growth, -1)
            session.counted -= rest.tokens - session.rest.tokens
        session.counted += figure.tokens - before.tokens
        self._book_session()
        state = self._state(turn)
        known = tx.get(Booking, state.tab.booking or "")
        if turn.booked and not (known and known.finished):
            withdraw(tx, state)  # A gateway that keeps no bookings has charged for this turn.
        elif finished or figure.tokens:
            response = Response(id=report.id, model=state.request.model, status=report.status, usage=figure)
            if known and known.finished:
                response = replace(response, model=known.answered_by)
            book(tx, state, state.ledger(tx), response, report.duration, finished=finished)
            turn.booked = finished

    def _book_session(self) -> None:
        tx, session, state = self._turns.tx, self._turns.session, self._state(None)
        usage = _NOTHING.plus(session.rest).plus(self._guess(), len(session.unreported))
        if usage.tokens:
            response = Response(id=self._turns.session_id, model=session.model, status="in_progress", usage=usage)
            book(tx, state, state.ledger(tx), response, finished=False)
        else:
            withdraw(tx, state)

    def _guess(self) -> Usage:
        """Returns the estimate for one piece of work."""
        read = estimates.input_of(self._turns.session.fields + self._turns.session.tools)
        return replace(_NOTHING, input_tokens=read, output_tokens=estimates.USUAL_OUTPUT)

    def _state(self, turn: AgentTurn | None) -> RequestState:
        state = self._state_for(self._turns, turn)
        state.tab = Tab(booking=booking_id(self._turns.id, turn.id if turn else ""), lasts=True)
        return state


def _spared_id(window: Window) -> str:
    """Names the account of the estimates that this window has been spared, by session."""
    return f"{window.id}_spared"


def _figure(turn: AgentTurn) -> Usage:
    """The best that is known of a root turn's usage."""
    return turn.usage or reduce(Usage.plus, turn.delegated.values(), turn.own or _NOTHING)
