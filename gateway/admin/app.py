"""Puts the admin listener's routes together."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from gateway.admin.access.gate import Gate
from gateway.admin.api import Api
from gateway.admin.blocks import BlocksApi
from gateway.admin.bodies import json_response
from gateway.admin.console.pages import page, wants_a_page
from gateway.admin.console.routes import Console
from gateway.admin.conversations import ConversationsApi
from gateway.admin.headers import ERROR_HEADERS, with_safe_headers
from gateway.admin.health import Readiness, health_routes
from gateway.admin.limits import LimitsApi
from gateway.admin.metrics import Metrics
from gateway.admin.overview import Overview
from gateway.admin.refusals import Refusals, record_refusal
from gateway.guard.guard import Guard
from gateway.model.errors import BadRequest, GatewayError
from gateway.state.store import Store
from gateway.wire.errors import envelope


def api_routes(gate: Gate, store: Store, guard: Guard, overview: Overview) -> list[Route]:
    """Returns the API's routes. The manual lists them, with their handlers' docstrings."""
    return [
        *Api(gate, store, guard.approvals).routes,
        *BlocksApi(gate, guard.block_editor).routes,
        *LimitsApi(gate, store, guard).routes,
        *ConversationsApi(gate, store).routes,
        *overview.routes,
    ]


def admin_app(gate: Gate, store: Store, guard: Guard, metrics: Metrics, readiness: Readiness) -> ASGIApp:
    store = store.for_queries()
    overview = Overview(gate, store, readiness)
    routes = [
        *health_routes(readiness, metrics),
        *api_routes(gate, store, guard, overview),
        *Console(gate, store, guard, overview).routes,
    ]

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            error = BadRequest("ROUTE_NOT_FOUND", "The admin listener has no such route.", error.status_code)
            if wants_a_page(request):
                return await page(request, "failure", error.status, error=error)
        assert isinstance(error, GatewayError)
        await record_refusal(request, error)
        response = json_response(envelope(error), error.status)
        response.headers.update(ERROR_HEADERS.get(error.status, {}))
        return response

    app = Starlette(routes=routes, exception_handlers={GatewayError: refuse, HTTPException: refuse})
    app.state.refusals = Refusals(guard)
    return with_safe_headers(app)
