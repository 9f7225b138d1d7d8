"""The doctor as an application: how it writes each API's requests, and what it reads in a reply."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Object = dict[str, Any]

DIRECT_TOOL, PROGRAM_TOOL = "look_up", "read_value"
_DESCRIPTION = "Gives the value of a key, as a string."
_SCHEMA = {
    "type": "object",
    "properties": {"key": {"type": "string"}},
    "required": ["key"],
    "additionalProperties": False,
}
_MOST_OUTPUT_TOKENS = 2000


class Call(NamedTuple):
    id: str
    key: str
    program: str | None


class Ending(NamedTuple):
    output: str
    threw: bool


class Reply(NamedTuple):
    body: Object
    calls: list[Call]
    programs: dict[str, str]
    """Each new program's source, by its id."""
    endings: list[Ending]
    text: str
    signatures: list[str]
    tokens: tuple[int, int] | None
    """The input and output tokens, if the reply reports both."""


class Api(ABC):
    vendor: str
    default_model: str
    key_variables: tuple[str, ...]
    path: str
    signs_history: bool
    """A signature depends on what came before it, and not only on its own block."""

    @abstractmethod
    def headers(self, key: str) -> dict[str, str]: ...

    @abstractmethod
    def ask(self, model: str, question: str, *, programs: bool, stored: bool) -> Object: ...

    @abstractmethod
    def answer(self, request: Object, reply: Reply, results: Mapping[Call, str]) -> Object: ...

    @abstractmethod
    def read(self, body: Object) -> Reply: ...

    @abstractmethod
    def assemble(self, events: Sequence[Object]) -> Object:
        """This gives a stream's whole body. It raises `ValueError` for a stream that an SDK would not take."""


class Responses(Api):
    vendor = "openai"
    default_model = "gpt-5.6-terra"
    key_variables = ("OPENAI_API_KEY",)
    path = "/v1/responses"
    signs_history = False

    def headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def ask(self, model: str, question: str, *, programs: bool, stored: bool) -> Object:
        tool = {"type": "function", "name": DIRECT_TOOL, "description": _DESCRIPTION, "parameters": _SCHEMA}
        for_programs = {**tool, "name": PROGRAM_TOOL, "allowed_callers": ["programmatic"]}
        return {
            "model": model,
            "input": [{"role": "user", "content": question}],
            "tools": [{"type": "programmatic_tool_calling"}, for_programs] if programs else [tool],
            "max_output_tokens": _MOST_OUTPUT_TOKENS,
            "store": stored,
            **({} if stored else {"include": ["reasoning.encrypted_content"]}),
        }

    def answer(self, request: Object, reply: Reply, results: Mapping[Call, str]) -> Object:
        outputs = [
            {"type": "function_call_output", "call_id": call.id, "output": result}
            | ({"caller": {"type": "program", "caller_id": call.program}} if call.program else {})
            for call, result in results.items()
        ]
        if request["store"]:
            return {**request, "previous_response_id": reply.body["id"], "input": outputs}
        return {**request, "input": [*request["input"], *reply.body["output"], *outputs]}

    def read(self, body: Object) -> Reply:
        items = body["output"]
        calls = [
            Call(item["call_id"], _key(item["arguments"]), (item.get("caller") or {}).get("caller_id"))
            for item in _of(items, "function_call")
        ]
        return Reply(
            body,
            calls,
            {item["call_id"]: item["code"] for item in _of(items, "program")},
            [Ending(item["result"], item["status"] != "completed") for item in _of(items, "program_output")],
            "".join(part.get("text", "") for item in _of(items, "message") for part in item["content"]),
            [item["encrypted_content"] for item in _of(items, "reasoning") if item.get("encrypted_content")],
            _tokens(body),
        )

    def assemble(self, events: Sequence[Object]) -> Object:
        endings = _of(events, "response.completed") + _of(events, "response.incomplete")
        if len(endings) != 1:
            raise ValueError("the stream does not have exactly one last event")
        body: Object = endings[0]["response"]
        done = sorted(event["output_index"] for event in _of(events, "response.output_item.done"))
        if done != list(range(len(body["output"]))):
            raise ValueError("the streamed items are not those of the last event")
        return body


class Messages(Api):
    vendor = "anthropic"
    default_model = "claude-sonnet-5-5"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    path = "/v1/messages"
    signs_history = True

    def headers(self, key: str) -> dict[str, str]:
        versions = {"anthropic-version": "2026-10-21", "anthropic-beta": "thinking-binding-controls-2026-08-01"}
        return {"authorization": f"Bearer {key}", **versions}

    def ask(self, model: str, question: str, *, programs: bool, stored: bool) -> Object:
        tool = {"name": DIRECT_TOOL, "description": _DESCRIPTION, "input_schema": _SCHEMA}
        runner = {"type": "code_execution_20260120", "name": "code_execution"}
        for_programs = {**tool, "name": PROGRAM_TOOL, "allowed_callers": [runner["type"]]}
        return {
            "model": model,
            "messages": [{"role": "user", "content": question}],
            "tools": [runner, for_programs] if programs else [tool],
            "max_tokens": _MOST_OUTPUT_TOKENS,
            # An older account would otherwise be forgiven a signature that does not match.
            "thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}},
        }

    def answer(self, request: Object, reply: Reply, results: Mapping[Call, str]) -> Object:
        blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in results.items()]
        turns = [{"role": "assistant", "content": reply.body["content"]}, {"role": "user", "content": blocks}]
        container = {"container": reply.body["container"]["id"]} if reply.body.get("container") else {}
        return {**request, **container, "messages": [*request["messages"], *turns]}

    def read(self, body: Object) -> Reply:
        blocks = body["content"]
        calls = [
            Call(block["id"], _key(block["input"]), (block.get("caller") or {}).get("tool_id"))
            for block in _of(blocks, "tool_use")
        ]
        hosted = _of(blocks, "server_tool_use")
        ended = [block["content"] for block in _of(blocks, "code_execution_tool_result")]
        return Reply(
            body,
            calls,
            {block["id"]: block["input"].get("code", "") for block in hosted if block["name"] == "code_execution"},
            [Ending(end.get("stdout", "") + end.get("stderr", ""), end.get("return_code") != 0) for end in ended],
            "".join(block["text"] for block in _of(blocks, "text")),
            [block["signature"] for block in _of(blocks, "thinking")],
            _tokens(body),
        )

    def assemble(self, events: Sequence[Object]) -> Object:
        starts = _of(events, "message_start")
        if len(starts) != 1 or not _of(events, "message_stop"):
            raise ValueError("the stream does not have exactly one message, with its end")
        body: Object = dict(starts[0]["message"])
        blocks = body["content"] = list(body["content"])
        for start in _of(events, "content_block_start"):
            if start["index"] != len(blocks):
                raise ValueError("the stream's blocks are not numbered in order")
            deltas = [e["delta"] for e in _of(events, "content_block_delta") if e["index"] == start["index"]]
            blocks.append(block := dict(start["content_block"]))
            for name in block.keys() & {"text", "thinking", "signature"}:
                block[name] += "".join(delta.get(name, "") for delta in deltas)
            if written := "".join(delta.get("partial_json", "") for delta in deltas):
                block["input"] = json.loads(written)
        for event in _of(events, "message_delta"):
            body |= {name: value for name, value in event["delta"].items() if value is not None}
            counts = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
            body["usage"] = (body.get("usage") or {}) | counts
        return body


APIS = {api.vendor: api for api in (Responses(), Messages())}


def _of(objects: Sequence[Object], kind: str) -> list[Object]:
    return [each for each in objects if each.get("type") == kind]


def _key(arguments: str | Object) -> str:
    return str((json.loads(arguments) if isinstance(arguments, str) else arguments).get("key"))


def _tokens(body: Object) -> tuple[int, int] | None:
    match body.get("usage"):
        case {"input_tokens": int(read), "output_tokens": int(written)}:
            return read, written
    return None
