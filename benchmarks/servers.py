"""The canned upstream and the bare pass-through: `python -m benchmarks.servers upstream|pass-through PORT ARGUMENT`."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx
import uvicorn
from httpx_aiohttp import HttpxAiohttpClient
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

_NOT_FORWARDED = {"host", "connection", "content-length", "transfer-encoding"}


async def _ready(_: Request) -> Response:
    return Response()


def upstream(usual: str) -> Starlette:
    from benchmarks.upstream import routes

    return Starlette(routes=[*routes(usual), Route("/readyz", _ready)])


def pass_through(upstream_url: str) -> Starlette:
    """Returns a plain Python proxy, which reads nothing that it carries."""

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[dict[str, httpx.AsyncClient]]:
        async with HttpxAiohttpClient(trust_env=False, limits=httpx.Limits(max_connections=None)) as client:
            yield {"client": client}

    async def forward(request: Request) -> Response:
        headers = [(name, value) for name, value in request.headers.items() if name not in _NOT_FORWARDED]
        url = f"{upstream_url}/{request.path_params['api']}"
        outgoing = httpx.Request("POST", url, headers=headers, content=await request.body())
        reply = await request.state.client.send(outgoing, stream=True)
        if (media_type := reply.headers["content-type"]).startswith("text/event-stream"):
            return StreamingResponse(reply.aiter_raw(), reply.status_code, media_type=media_type)
        return Response(await reply.aread(), reply.status_code, media_type=media_type)

    routes = [Route("/v1/{api}", forward, methods=["POST"]), Route("/readyz", _ready)]
    return Starlette(routes=routes, lifespan=lifespan)


if __name__ == "__main__":
    role, port, argument = sys.argv[1:]
    app = {"upstream": upstream, "pass-through": pass_through}[role](argument)
    uvicorn.run(
        app, port=int(port), loop="uvloop", http="httptools", log_level="warning", timeout_keep_alive=600, ws="none"
    )
