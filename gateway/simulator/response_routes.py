"""The HTTP routes under /responses."""

import time
from collections.abc import AsyncIterator
from typing import Any

from starlette.requests import Request

from gateway.simulator import compaction, events, response
from gateway.simulator.checks import check_shape, refuse_field
from gateway.simulator.endpoint import HttpReply
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item, new_id
from gateway.simulator.job import Job
from gateway.simulator.pages import page
from gateway.simulator.service import Service
from gateway.simulator.store import listed


async def create(service: Service, request: Request, body: Any) -> Item | HttpReply:
    check_shape(body, "")
    for only_on_a_socket in ("generate", "stream_id"):
        refuse_field(body, "", only_on_a_socket)
    job = await service.begin(body)
    if job.released.is_open:
        service.finish(job)
    if not body.get("stream"):
        return events.unfinished(job.reply, "queued") if body.get("background") else job.reply
    return HttpReply(job.reply, frames=_follow(service, job, 0) if body.get("background") else events.frames(job.reply))


async def retrieve(service: Service, request: Request, body: None) -> Item | HttpReply:
    job = service.store.job(request.path_params["id"])
    if request.query_params.get("stream") != "true":
        return job.shown
    if not (job.body.get("background") and job.body.get("stream")):
        raise Rejected("Only a response that was created with 'background' and 'stream' can be streamed.", "stream")
    after = request.query_params.get("starting_after")
    if after is not None and not after.isdecimal():
        raise Rejected("Invalid 'starting_after': expected a sequence number.", "starting_after", "invalid_value")
    return HttpReply(job.reply, frames=_follow(service, job, 0 if after is None else int(after) + 1))


async def cancel(service: Service, request: Request, body: Any) -> Item:
    job = service.store.job(request.path_params["id"])
    if not job.reply["background"]:
        raise Rejected("Only a background response can be cancelled.", None)
    service.cancel(job)
    if job.reply["status"] != "cancelled":
        raise Rejected("Cannot cancel a completed response.", None)
    return job.reply


async def delete(service: Service, request: Request, body: None) -> Item:
    job = service.store.job(request.path_params["id"])
    if job.reply["background"]:
        service.cancel(job)
    del service.store.jobs[job.reply["id"]]
    return {"id": job.reply["id"], "object": "response.deleted", "deleted": True}


async def input_items(service: Service, request: Request, body: None) -> Item:
    job = service.store.job(request.path_params["id"])
    return page(map(listed, job.past + job.given), request.query_params)


async def compact(service: Service, request: Request, body: Any) -> Item:
    past, given = service.read(body)
    toolbox = service.check(body, past + given)
    *kept, sealed = compaction.compact(compaction.expand(past + given))
    return {
        "id": new_id("resp"),
        "object": "response.compaction",
        "created_at": int(time.time()),
        "output": [*map(listed, kept), sealed],
        "usage": response.usage(body, past + given, toolbox, [sealed]),
    }


async def input_tokens(service: Service, request: Request, body: Any) -> Item:
    check_shape(body, "")
    past, given = service.read({**body, "model": body.get("model") or "any"})
    count = response.input_tokens(body, past + given, service.check(body, past + given))
    return {"object": "response.input_tokens", "input_tokens": count}


async def _follow(service: Service, job: Job, first: int) -> AsyncIterator[str]:
    early = job.told[first:]
    for event in early:
        yield events.frame(event)
    await job.released.wait()
    service.finish(job)
    for event in job.told[first + len(early) :]:
        yield events.frame(event)
