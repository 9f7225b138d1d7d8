"""The Chat Completions routes and the stored completions."""

from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from gateway.simulator.chat import chunks, completion, model
from gateway.simulator.chat.messages import History, read_messages
from gateway.simulator.chat.request import Offer, read_offer
from gateway.simulator.endpoint import ROOTS, HttpReply, Router, check_azure
from gateway.simulator.errors import find
from gateway.simulator.items import Item, text_of
from gateway.simulator.pages import page
from gateway.simulator.service import Service


@dataclass(frozen=True)
class _Stored:
    completion: Item
    messages: list[Item]


class Chat:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._stored: dict[str, _Stored] = {}
        service.keeps(self._stored)
        router = Router(service, check_azure)
        self.routes = [router.route("POST", "/openai/deployments/{deployment}/chat/completions", self._create)]
        for root in ROOTS:
            self.routes += [
                router.route("POST", f"{root}/chat/completions", self._create),
                router.route("GET", f"{root}/chat/completions", self._list),
                router.route("GET", f"{root}/chat/completions/{{id}}", self._read),
                router.route("GET", f"{root}/chat/completions/{{id}}/messages", self._messages),
            ]

    async def _create(self, request: Request, body: Any) -> Item | HttpReply:
        if "deployment" in request.path_params and isinstance(body, dict):
            body = {**body, "model": request.path_params["deployment"]}
        offer = read_offer(body)
        history = read_messages(body["messages"])
        answer = await run_in_threadpool(model.next_answer, self._service.script, history, offer)
        reply = completion.build(body, answer, offer.legacy)
        self._record(offer, history, reply)
        if body.get("store"):
            self._stored[reply["id"]] = _Stored({**reply, "metadata": body.get("metadata") or {}}, body["messages"])
        if body.get("stream"):
            return HttpReply(reply, frames=chunks.frames(reply, body.get("stream_options") or {}))
        return reply

    def _record(self, offer: Offer, history: History, reply: Item) -> None:
        record = self._service
        record.offered = offer.declared
        record.results |= history.results
        for message in (choice["message"] for choice in reply["choices"]):
            legacy = message.get("function_call")
            record.add_calls([legacy] if legacy else message.get("tool_calls", []))
        record.add_tokens(reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"])

    async def _list(self, request: Request, body: None) -> Item:
        wanted = request.query_params.get("model")
        rows = [stored.completion for stored in self._stored.values() if wanted in (None, stored.completion["model"])]
        return page(rows, request.query_params, "asc")

    async def _read(self, request: Request, body: None) -> Item:
        return find(self._stored, request.path_params["id"], "chat completion").completion

    async def _messages(self, request: Request, body: None) -> Item:
        key = request.path_params["id"]
        messages = find(self._stored, key, "chat completion").messages
        return page((_listed(f"{key}-{n}", message) for n, message in enumerate(messages)), request.query_params, "asc")


def _listed(message_id: str, message: Item) -> Item:
    content = message.get("content")
    parts = content if isinstance(content, list) else None
    return {**message, "id": message_id, "content": text_of(parts) if parts else content, "content_parts": parts}
