"""The canned upstream. It has its own module, so that the pass-through does not pay for building the workloads."""

import asyncio
import uuid
from collections import deque
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from benchmarks.workloads import BY_NAME, FRESH, SCRIPTED, SENT, UNFINISHED, stamp


def routes(usual: str) -> list[Route]:
    """A request can ask for another workload's reply, by naming it in `x-workload`, or for the next of a script."""
    finishing = asyncio.Event()
    script: deque[Response] = deque()
    received: deque[list[bytes]] = deque()

    async def answer(request: Request) -> Response:
        # Nothing here parses or copies a large body, so one client's request does not delay another's.
        chunks = [chunk async for chunk in request.stream()]
        if request.headers.get("x-workload") == SCRIPTED:
            received.append(chunks)
            return script.popleft()
        workload = BY_NAME[request.headers.get("x-workload", usual)]
        reply = workload.reply.replace(FRESH, uuid.uuid4().hex.encode())
        if workload is UNFINISHED:
            return StreamingResponse(_unfinished(reply, finishing), media_type=workload.media_type)
        if workload.pause:
            return StreamingResponse(_paced(reply, workload.pause), media_type=workload.media_type)
        return Response(reply, media_type=workload.media_type)

    async def finish(_: Request) -> Response:
        finishing.set()
        finishing.clear()
        return Response()

    async def add_to_script(request: Request) -> Response:
        script.append(Response(await request.body(), media_type=request.headers["content-type"]))
        return Response()

    async def take_received(_: Request) -> Response:
        return Response(b"".join(received.popleft()) if received else b"")

    paths = {"/v1/{api:path}": answer, "/finish": finish, "/script": add_to_script, "/received": take_received}
    return [Route(path, endpoint, methods=["POST"]) for path, endpoint in paths.items()]


async def _paced(stream: bytes, pause: float) -> AsyncIterator[bytes]:
    for event in stream.split(b"\n\n")[:-1]:
        yield event.replace(SENT, b"%0*d" % (len(SENT), stamp())) + b"\n\n"
        await asyncio.sleep(pause)


async def _unfinished(stream: bytes, finishing: asyncio.Event) -> AsyncIterator[bytes]:
    cut = stream.index(b"event: response.output_item.done")
    yield stream[:cut]
    await finishing.wait()
    yield stream[cut:]
