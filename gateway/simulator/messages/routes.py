"""The routes of the Messages API."""

from datetime import UTC, datetime, timedelta
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request

from gateway.simulator.checks import Shape, check_shape
from gateway.simulator.endpoint import HttpReply, Router
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item, new_id
from gateway.simulator.messages import events, usage
from gateway.simulator.messages.history import History, as_blocks, read_history
from gateway.simulator.messages.model import Answer, Walk
from gateway.simulator.messages.thinking import Signer
from gateway.simulator.messages.threads import Threads
from gateway.simulator.messages.tools import Tools
from gateway.simulator.service import Service

_REQUIRED: Shape = {"model": str, "messages": list}
# Other parameters are let through, because Claude Code sends many that are in beta.
_OPTIONAL: Shape = {
    **dict.fromkeys(("tools", "mcp_servers"), list),
    **dict.fromkeys(("tool_choice", "thinking", "thread", "cache_control", "metadata"), dict),
    "system": (str, list),
    "container": (str, dict),
    "stream": bool,
}
_ERRORS = {401: "authentication_error", 404: "not_found_error"}
_PAUSE = timedelta(seconds=270)


class Messages:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._cache: dict[str, None] = {}
        self.threads = Threads()
        service.keeps(self._cache, self.threads.held)
        router = Router(service, _admit, _envelope, "request-id")
        self.routes = [
            router.route("POST", "/v1/messages", self._create),
            router.route("POST", "/v1/messages/count_tokens", self._count_tokens),
        ]

    async def _count_tokens(self, request: Request, body: Any) -> Item:
        _check_parameters(body, _REQUIRED)
        history, _, _ = self._read(body)
        return {"input_tokens": usage.prefixes(body, history)[-1].tokens}

    async def _create(self, request: Request, body: Any) -> Item | HttpReply:
        _check_parameters(body, {**_REQUIRED, "max_tokens": int})
        body = self.threads.whole(body)
        history, tools, signer = self._read(body)
        prompt = usage.prefixes(body, history)
        answer = await run_in_threadpool(Walk(self._service.script, body, history, tools, signer).to_next_pause)
        used = usage.bill(prompt, answer.content, self._cache) if answer.sampled else usage.unbilled(answer.content)
        reply = _message(body["model"], answer, used)
        self.threads.keep(body, reply)
        self._record(history, answer, used)
        return HttpReply(reply, frames=events.frames(reply)) if body.get("stream") else reply

    def _read(self, body: Item) -> tuple[History, Tools, Signer]:
        history = read_history(body["messages"], self._service.script)
        tools = Tools(body, history.blocks, self._service.script)
        signer = Signer(body, history)
        self._service.offered = tools.offered
        return history, tools, signer

    def _record(self, history: History, answer: Answer, used: Item) -> None:
        record = self._service
        record.results |= {key: r.get("content") for key, r in history.results.items() if r["type"] == "tool_result"}
        record.add_calls([block for block in answer.content if block["type"] == "tool_use"])
        record.ran += answer.ran
        record.totals.programs += sum(block.get("name") == "code_execution" for block in answer.content)
        record.add_tokens(sum(n for name, n in used.items() if name.endswith("input_tokens")), used["output_tokens"])


def _message(model: str, answer: Answer, used: Item) -> Item:
    message = {"model": model, "id": new_id("msg"), "type": "message", "role": "assistant", "content": answer.content}
    container = {"id": answer.container, "expires_at": f"{datetime.now(UTC) + _PAUSE:%Y-%m-%dT%H:%M:%S.%fZ}"}
    ending = {"stop_reason": answer.stop_reason, "stop_sequence": None, "usage": used}
    return {**message, **({"container": container} if answer.container else {}), **ending}


def _check_parameters(body: Any, required: Shape) -> None:
    check_shape(body, "", required, _OPTIONAL)
    check_shape(body.get("thinking") or {}, "thinking", optional={"block_binding": dict})
    for n, block in enumerate(as_blocks(body.get("system"))):
        check_shape(block, f"system.{n}", {"text": str}, {"cache_control": dict})


def _admit(request: HTTPConnection) -> None:
    if not (request.headers.get("x-api-key") or request.headers.get("authorization")):
        raise Rejected("x-api-key header is required", status=401)
    if not request.headers.get("anthropic-version"):
        raise Rejected("anthropic-version: header is required")


def _envelope(rejected: Rejected) -> Item:
    error: Item = {"type": _ERRORS.get(rejected.status, "invalid_request_error"), "message": str(rejected)}
    if (code := rejected.envelope["error"]["code"] or "").startswith("thread_"):
        error["details"] = {"error_code": code}
    return {"type": "error", "error": error, "request_id": new_id("req")}
