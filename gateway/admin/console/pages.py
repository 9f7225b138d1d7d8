"""The console's answers: a page, a redirect or a failure."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from gateway.admin.access.gate import Identity
from gateway.admin.bodies import json_response
from gateway.admin.headers import ERROR_HEADERS
from gateway.admin.refusals import record_refusal
from gateway.model.errors import GatewayError

Endpoint = Callable[[Request], Awaitable[Response]]
Context = dict[str, object]
Show = Callable[[Request, Identity, str, Context], Awaitable[Response]]
"""Renders the named template inside the frame that every signed-in page has."""

_renderers = ThreadPoolExecutor(2, "console")
"""Each busy thread makes the event loop wait its turn for the interpreter. With two, one long page stops no other."""


async def page(request: Request, template: str, status: int = 200, **context: object) -> Response:
    def render() -> Response:
        from gateway.admin.console.display.templates import TEMPLATES

        html = TEMPLATES.get_template(f"{template}.html").render(context, root=_root(request), page=template)
        return HTMLResponse(html, status, ERROR_HEADERS.get(status))

    return await asyncio.wrap_future(_renderers.submit(render))


def redirect(request: Request, path: str) -> Response:
    return RedirectResponse(_root(request) + path, 303)


def done(request: Request, message: str, path: str) -> Response:
    return json_response({"message": message}) if is_from_script(request) else redirect(request, path)


def is_from_script(request: Request) -> bool:
    return request.headers.get("x-requested-with") == "console"


def wants_a_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/api/")


def explaining(endpoint: Endpoint) -> Endpoint:
    """A person gets a failure as a page. The script gets the API's envelope."""

    async def explained(request: Request) -> Response:
        try:
            return await endpoint(request)
        except GatewayError as error:
            if is_from_script(request):
                raise
            await record_refusal(request, error)
            if error.status != 401:
                return await page(request, "failure", error.status, error=error)
            wanted = _address(request) if request.method == "GET" else ""
            return redirect(request, f"login?{urlencode({'next': wanted})}" if wanted else "login")

    return explained


def _address(request: Request) -> str:
    path: str = request.scope["path"].removeprefix("/")
    return f"{path}?{request.query_params}" if request.query_params else path


def _root(request: Request) -> str:
    path: str = request.scope["path"]
    return "../" * (path.count("/") - 1) or "./"
