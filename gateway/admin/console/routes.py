"""The console's pages, and the forms on them."""

from functools import partial
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gateway.admin import limits, queries, search
from gateway.admin.access.gate import Gate, Identity
from gateway.admin.bodies import checked_reason, read_form, skip_of
from gateway.admin.console.blocks import BlocksPage
from gateway.admin.console.cards import Card, read_card
from gateway.admin.console.conversations import ConversationPages
from gateway.admin.console.live import Live
from gateway.admin.console.login import Login
from gateway.admin.console.pages import Context, done, explaining, page
from gateway.admin.overview import Overview
from gateway.facts.units import counted
from gateway.guard.guard import Guard
from gateway.model.errors import BadRequest
from gateway.state import tags
from gateway.state.records import Hold
from gateway.state.store import Store
from gateway.state.transaction import Transaction

_CARDS = 25
_RECENT = 5
_PROGRAMS = 50
_KEYS = 10
_OUTCOMES: dict[str, Literal["approved", "rejected"]] = {"approve": "approved", "reject": "rejected"}


class Console:
    def __init__(self, gate: Gate, store: Store, guard: Guard, overview: Overview) -> None:
        self._gate = gate
        self._store = store
        self._guard = guard
        self._approvals = guard.approvals
        self._read_overview = overview.read
        self.routes = [
            Route("/", explaining(self._waiting)),
            Route("/holds/{id}", explaining(self._hold)),
            Route("/holds/{id}/unfold", explaining(self._unfold), methods=["POST"]),
            Route("/decide", explaining(self._decide), methods=["POST"]),
            Route("/programs", explaining(self._programs)),
            Route("/programs/{id}", explaining(self._program)),
            Route("/programs/{id}/stop", explaining(self._stop), methods=["POST"]),
            Route("/limits", explaining(self._limits)),
            Route("/overview", explaining(self._overview)),
            Route("/events", Live(gate, store, guard.approvals.stopping).stream),
            Mount("/static", StaticFiles(packages=[("gateway.admin.console", "static")], follow_symlink=True)),
            *BlocksPage(gate, guard.block_editor, self._page, enforcing=guard.enforcing).routes,
            *ConversationPages(gate, store, self._page).routes,
            *Login(gate).routes,
        ]

    async def _waiting(self, request: Request) -> Response:
        identity, after = await self._gate.identify(request), request.query_params.get("after", "")

        def read(tx: Transaction) -> Context:
            batches, has_more = queries.waiting_batches(tx, identity.approver, _CARDS, after)
            return {
                "cards": [self._card(tx, batch, identity) for batch in batches],
                "has_more": has_more,
                "after": after,
                "recent": queries.closed_batches(tx, identity.approver, _RECENT),
            }

        return await self._page(request, identity, "waiting", await self._store.read(read))

    async def _hold(self, request: Request) -> Response:
        identity = await self._gate.identify(request)

        def read(tx: Transaction) -> Context:
            batch = queries.batch(tx, queries.hold(tx, identity.approver, request.path_params["id"]).wait)
            return {"card": self._card(tx, batch, identity)}

        return await self._page(request, identity, "hold", await self._store.read(read))

    def _card(self, tx: Transaction, holds: list[Hold], identity: Identity) -> Card:
        return read_card(tx, holds, identity.approver, self._approvals.policy)

    async def _unfold(self, request: Request) -> Response:
        form, id = await read_form(request), request.path_params["id"]
        identity = await self._gate.identify_sender(request, form)
        await self._approvals.unfold(id, identity.approver)
        return done(request, "Unfolded. The audit log has your name.", f"holds/{id}")

    async def _decide(self, request: Request) -> Response:
        form = await read_form(request)
        identity = await self._gate.identify_sender(request, form)
        ids, outcome = form.getlist("hold"), _OUTCOMES.get(form.get("decision", ""))
        if not ids or outcome is None:
            raise BadRequest("DECISION_INVALID", "Select at least one call, then approve or reject.")
        holds = await self._approvals.decide(ids, outcome, identity.approver, checked_reason(form.get("reason", "")))
        left = sum(hold.status == "pending" for hold in holds)
        rest = f" {left} still {'needs' if left == 1 else 'need'} someone else's approval." if left else ""
        batch = await self._store.read(lambda tx: queries.batch(tx, holds[0].wait))
        if outcome == "approved" and (others := sum(hold.status == "pending" for hold in batch) - left) > 0:
            rest += f" Nothing is released until {others} more {'is' if others == 1 else 'are'} decided."
        return done(request, f"{outcome.capitalize()} {counted(len(holds), 'call')}.{rest}", f"holds/{holds[0].id}")

    async def _programs(self, request: Request) -> Response:
        identity, query = await self._gate.identify(request), request.query_params
        filters = {name: query[name] for name in (*queries.FILTERS, *tags.FIELDS, "status") if query.get(name)}
        after = query.get("after", "")
        found, has_more = await self._store.read(
            lambda tx: queries.programs(tx, identity.approver, filters, _PROGRAMS, after)
        )
        context: Context = {"programs": found, "has_more": has_more, "filters": filters, "after": after}
        return await self._page(request, identity, "programs", context)

    async def _limits(self, request: Request) -> Response:
        identity, query = await self._gate.identify(request), request.query_params
        levels = await self._store.read(lambda tx: limits.listed(tx, self._guard, identity.approver, query, _KEYS))
        return await self._page(request, identity, "limits", {"levels": levels})

    async def _overview(self, request: Request) -> Response:
        identity = await self._gate.identify(request)
        found = await self._read_overview(identity.approver, request.query_params.get("period", "24h"))
        return await self._page(request, identity, "overview", {"found": found})

    async def _program(self, request: Request) -> Response:
        identity, id = await self._gate.identify(request), request.path_params["id"]
        skip = skip_of(request)

        def read(tx: Transaction) -> Context:
            program = queries.program(tx, identity.approver, id)
            return {
                "program": program,
                "skip": skip,
                "enforcing": self._guard.enforcing,
                "run": queries.run(tx, program.run_id),
                "source": queries.source(tx, id),
                "timeline": (timeline := queries.timeline(tx, id)),
                "cuts": search.cuts(tx, program, timeline),
            }

        return await self._page(request, identity, "program", await self._store.read(read))

    async def _stop(self, request: Request) -> Response:
        form, id = await read_form(request), request.path_params["id"]
        identity = await self._gate.identify_sender(request, form)
        await self._approvals.stop_program(id, identity.approver, checked_reason(form.get("reason", "")))
        return done(request, "Stopped the program.", f"programs/{id}")

    async def _page(self, request: Request, identity: Identity, name: str, context: Context) -> Response:
        frame = {
            "identity": identity,
            "csrf": self._gate.forgery.token_for(identity.holder),
            "waiting": await self._store.read(partial(queries.count_pending, approver=identity.approver)),
            "policy": self._approvals.policy,
        }
        return await page(request, name, 200, **frame, **context)
