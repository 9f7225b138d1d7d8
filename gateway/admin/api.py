"""The JSON API for holds and programs. A long answer is built inside its read of the store, off the event loop."""

import asyncio
from functools import partial
from typing import Literal

from msgspec import Raw
from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway.admin import queries, search
from gateway.admin.access.gate import Gate
from gateway.admin.bodies import MAX_LIMIT, json_response, limit_of, read_reason
from gateway.facts.times import timestamp
from gateway.guard.holds.approvals import Approvals
from gateway.guard.holds.quorum import Quorum
from gateway.model.approvers import Approver, describe
from gateway.model.items import Json
from gateway.state.records import Hold, ProgramRecord
from gateway.state.store import Store
from gateway.state.transaction import Transaction

_LIMIT = 100


class Api:
    def __init__(self, gate: Gate, store: Store, approvals: Approvals) -> None:
        self._approver = gate.identify_caller
        self._store = store
        self._approvals = approvals
        self.routes = [
            Route("/api/holds", self._list_holds),
            Route("/api/holds/{id}", self._show_hold),
            Route("/api/holds/{id}/unfold", self._unfold, methods=["POST"]),
            Route("/api/holds/{id}/approve", partial(self._decide, "approved"), methods=["POST"]),
            Route("/api/holds/{id}/reject", partial(self._decide, "rejected"), methods=["POST"]),
            Route("/api/programs", self._list_programs),
            Route("/api/programs/{id}", self._show_program),
            Route("/api/programs/{id}/stop", self._stop, methods=["POST"]),
        ]

    async def _list_holds(self, request: Request) -> Response:
        """Lists `pending` holds, oldest first, or those whose `status` is an outcome or `all`."""
        approver, query = await self._approver(request), request.query_params
        status = query.get("status", "pending")
        limit = limit_of(request, MAX_LIMIT if status == "pending" else _LIMIT)

        def read(tx: Transaction) -> dict[str, Json]:
            page = queries.holds(tx, approver, status, limit, query.get("after", ""), query)
            return {"data": [self._hold(hold, approver) for hold in page.records], "has_more": page.has_more}

        return json_response(await self._store.read(read))

    async def _show_hold(self, request: Request) -> Response:
        """Returns the hold, with its program's `source`, `source_folded` and `calls`."""
        return await self._whole_hold(request.path_params["id"], await self._approver(request))

    async def _unfold(self, request: Request) -> Response:
        """Returns the hold and its source with nothing folded."""
        approver, id = await self._approver(request), request.path_params["id"]
        await self._approvals.unfold(id, approver)
        return await self._whole_hold(id, approver, unfolded=True)

    async def _decide(self, outcome: Literal["approved", "rejected"], request: Request) -> Response:
        """Decides the hold and returns it, still `pending` if it needs more approvals."""
        approver = await self._approver(request)
        [hold] = await self._approvals.decide(
            [request.path_params["id"]], outcome, approver, await read_reason(request)
        )
        return json_response(self._hold(hold, approver))

    async def _list_programs(self, request: Request) -> Response:
        """Lists programs by `principal`, `tool`, `verdict`, `status` or the start of a `hash`."""
        approver = await self._approver(request)
        query, limit = request.query_params, limit_of(request, _LIMIT)

        def read(tx: Transaction) -> dict[str, Json]:
            page = queries.programs(tx, approver, query, limit, query.get("after", ""))
            return {"data": list(map(self._program, page.records)), "has_more": page.has_more}

        return json_response(await self._store.read(read))

    async def _show_program(self, request: Request) -> Response:
        """Returns the program, with its `source`, `timeline` and its run's `cuts`."""
        return await self._whole_program(request.path_params["id"], await self._approver(request))

    async def _stop(self, request: Request) -> Response:
        """Stops the program and returns it."""
        approver = await self._approver(request)
        await self._approvals.stop_program(request.path_params["id"], approver, await read_reason(request))
        return await self._whole_program(request.path_params["id"], approver)

    async def _whole_hold(self, id: str, approver: Approver, *, unfolded: bool = False) -> Response:
        def read(tx: Transaction) -> dict[str, Json]:
            hold = queries.hold(tx, approver, id)
            source = queries.source(tx, hold.program, unfolded=unfolded)
            return self._hold(hold, approver, unfolded=unfolded) | {
                "source": source and source.text,
                "source_folded": bool(source and source.is_folded),
                "calls": queries.calls(tx, hold.program),
            }

        return await asyncio.to_thread(json_response, await self._store.read(read))

    async def _whole_program(self, id: str, approver: Approver) -> Response:
        def read(tx: Transaction) -> dict[str, Json]:
            program, source = queries.program(tx, approver, id), queries.source(tx, id)
            timeline = queries.timeline(tx, id)
            cuts = search.cuts(tx, program, timeline)
            return self._program(program) | {"source": source and source.text, "timeline": timeline, "cuts": cuts}

        return await asyncio.to_thread(json_response, await self._store.read(read))

    def _hold(self, hold: Hold, approver: Approver, *, unfolded: bool = False) -> dict[str, Json]:
        arguments = queries.arguments(hold, unfolded=unfolded)
        quorum, is_pending = Quorum(hold, self._approvals.policy), hold.status == "pending"
        return {
            "id": hold.id,
            "batch_id": hold.wait,
            "status": hold.status,
            "call_id": hold.call_id,
            "tool": hold.tool,
            "caller": hold.caller,
            "arguments": Raw(arguments.text),
            "arguments_folded": arguments.is_folded,
            "unfolded_by": sorted(hold.unfolded_by),
            "why": hold.why,
            "policy_revision": hold.policy_revision,
            "places": hold.places,
            "remedies": hold.remedies,
            "origins": hold.origins,
            "principal": hold.principal,
            **asdict(queries.asker(hold)),
            "program": hold.program,
            "program_id": hold.program_id,
            "program_sha256": hold.program_sha256,
            "run_id": hold.run_id,
            "opened_at": timestamp(hold.opened_at),
            "expires_at": timestamp(hold.expires_at),
            "approver": hold.approver,
            "reason": hold.reason,
            "closed_at": hold.closed_at and timestamp(hold.closed_at),
            "call_status": hold.call_status,
            "call_code": hold.call_code,
            "approvals": [
                {"approver": one.name, "time": timestamp(one.time), "reason": one.reason} for one in hold.votes
            ],
            "needs": describe(quorum.missing) if is_pending else None,
            "can_decide": is_pending and not quorum.objection(approver, approving=True),
            "can_reject": is_pending and not quorum.objection(approver, approving=False),
        }

    def _program(self, program: ProgramRecord) -> dict[str, Json]:
        objection = program.objection
        return {
            "id": program.id,
            "program_id": program.call_id,
            "program_sha256": program.sha256,
            "principal": program.principal,
            **asdict(queries.asker(program)),
            "run_id": program.run_id,
            "status": program.status,
            "started_at": timestamp(program.started_at),
            "tools": program.tools,
            "verdicts": sorted(program.verdicts),
            "denied_calls": program.denied_calls,
            "would_deny_calls": program.outcomes.get("would_deny", 0),
            "would_hold_calls": program.outcomes.get("would_hold", 0),
            "code": objection.code if objection else None,
            "message": objection.message if objection else None,
            "stopped_by": program.stopped_by,
            "used": program.used,
            "limits": dict(self._approvals.policy.limits.budgets["program"]),
        }
