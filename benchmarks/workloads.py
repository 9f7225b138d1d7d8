"""What the application sends and the upstream answers.

Every request starts a new run, and every reply has new ids and a new program, so no call passes as already judged. The
tools and a replayed history stay the same, as an application's do. To add a workload, list it in `BY_NAME`.
"""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

FRESH = b"@fresh@"
"""Replaced in every request and reply, so that no proxy can take one for a replay."""
SENT = b"@sent-at-us"
"""In a delta's padding. The upstream replaces it with `stamp()` as the delta leaves."""
SCRIPTED = "scripted"
"""In `x-workload`, it asks the upstream for the next reply that was posted to its `/script`."""


def stamp() -> int:
    """Microseconds, on a clock that all processes share, in as many digits as `SENT` has."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 1000 % int(10 ** len(SENT))


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    request: bytes
    reply: bytes
    calls: int
    """In one reply. Policy allows them all."""
    media_type: str = "application/json"
    pause: float = 0
    """Seconds between a stream's events, so that each reaches the proxy alone, as a model's tokens do."""
    deltas: int = 0
    weight: int = 1
    """Divides the requests in a turn, so that turns of different workloads take about as long."""
    path: str = "/v1/responses"


_BOTH = ["direct", "programmatic"]
_CODE = "code_execution_20260120"
_TOOLS = {
    "get_sales": (["programmatic"], {"region": "string", "month": "string", "limit": "integer"}),
    "list_orders": (_BOTH, {"customer_id": "string", "limit": "integer"}),
    "list_products": (_BOTH, {"category": "string", "limit": "integer"}),
    "list_stores": (_BOTH, {"region": "string", "limit": "integer"}),
    "list_returns": (_BOTH, {"month": "string", "limit": "integer"}),
    "get_customer": (_BOTH, {"customer_id": "string"}),
    "fetch_page": (_BOTH, {"url": "string"}),
    "read_file": (["direct"], {"path": "string"}),
    "send_report": (["direct"], {"to": "string", "body": "string"}),
    "issue_refund": (["direct"], {"customer_id": "string", "amount": "number"}),
}
_SOURCE = """\
const sales = await tools.get_sales({region: "north", month: "2026-01", limit: 100});
text(JSON.stringify({asked: "@fresh@", total: sales.total}));
"""


def _schema(fields: dict[str, str]) -> dict[str, Any]:
    properties = {name: {"type": kind} for name, kind in fields.items()}
    return {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}


def base_request(tools: int = len(_TOOLS)) -> dict[str, Any]:
    more = {f"list_table_{n}": (_BOTH, {f"key_{n}": "string", "limit": "integer"}) for n in range(len(_TOOLS), tools)}
    functions = [
        {
            "type": "function",
            "name": name,
            "description": f"Runs {name} against the company's sales systems, and returns the total in US dollars.",
            "strict": True,
            "allowed_callers": callers,
            "parameters": _schema(fields),
            "output_schema": _schema({"total": "number"}),
        }
        for name, (callers, fields) in (_TOOLS | more).items()
    ]
    return {
        "model": "gpt-5.6-sol",
        "store": False,
        "instructions": "You are a sales analyst. Write a program when an answer needs several calls. " * 13,
        "input": [{"role": "user", "content": "What did the north sell in January? This is question @fresh@."}],
        "tools": [*functions, {"type": "programmatic_tool_calling"}],
    }


def program_items(name: int, calls: int, limit: int) -> Iterator[dict[str, Any]]:
    """No two of its calls have the same arguments."""
    call_id = f"call_p{name}@fresh@"
    yield {
        "type": "program",
        "id": f"cm_{name}@fresh@",
        "call_id": call_id,
        "code": _SOURCE,
        "fingerprint": f"{name}" + "@fresh@" * 8,
    }
    for number in range(calls):
        month = f"20{(26 + number // 12) % 100:02}-{number % 12 + 1:02}"
        yield {
            "type": "function_call",
            "name": "get_sales",
            "arguments": encode({"region": "north", "month": month, "limit": limit}).decode(),
            "status": "completed",
            "caller": {"type": "program", "caller_id": call_id},
            "id": f"fc_{name}_{number}@fresh@",
            "call_id": f"call_{name}_{number}@fresh@",
        }


def base_reply(request: dict[str, Any], limit: int = 100, calls: int = 1, programs: int = 1) -> dict[str, Any]:
    return {
        "id": "resp_@fresh@",
        "object": "response",
        "created_at": 1_767_225_600,
        "status": "completed",
        "service_tier": "default",
        # The hosted API echoes these, which makes its replies as large as the requests.
        **{key: request[key] for key in ("model", "store", "instructions", "tools")},
        "output": [item for name in range(programs) for item in program_items(name, calls, limit)],
        "usage": {
            "input_tokens": 1500,
            "input_tokens_details": {"cached_tokens": 1024},
            "output_tokens": 80,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 1580,
        },
    }


def encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _with_history(pairs: int, suffix: str) -> dict[str, Any]:
    """Earlier turns, each a call and a result of 5 KB, and then a new question. `suffix` ends each of their ids."""
    request = base_request()
    rows = [{"order": f"A-{number:05}", "region": "north", "total": number * 7} for number in range(85)]
    history: list[dict[str, Any]] = [{"role": "user", "content": "List last year's orders."}]
    for number in range(pairs):
        ids = {"id": f"fc_old{number}{suffix}", "call_id": f"call_old{number}{suffix}"}
        output = encode({"page": ids["id"], "rows": rows}).decode()
        history += (
            {"type": "function_call", **ids, "name": "list_stores", "arguments": '{"region":"north","limit":100}'},
            {"type": "function_call_output", "call_id": ids["call_id"], "output": output},
        )
    tools = [{key: value for key, value in tool.items() if key != "output_schema"} for tool in request["tools"]]
    return {**request, "tools": tools, "input": [*history, *request["input"]]}


def _text_reply(deltas: int) -> dict[str, Any]:
    content = [{"type": "output_text", "text": " word" * deltas, "annotations": []}]
    item = {"type": "message", "id": "msg_@fresh@", "role": "assistant", "status": "completed", "content": content}
    return {**base_reply(base_request()), "output": [item]}


def as_stream(reply: dict[str, Any], deltas: int = 0) -> bytes:
    events: list[dict[str, Any]] = [
        {"type": "response.created", "response": {**reply, "status": "in_progress", "output": [], "usage": None}}
    ]
    for index, item in enumerate(reply["output"]):
        events += _item_events(index, item, deltas)
    events.append({"type": "response.completed", "response": reply})
    return as_events({**event, "sequence_number": number} for number, event in enumerate(events))


def _item_events(index: int, item: dict[str, Any], deltas: int) -> Iterator[dict[str, Any]]:
    place = {"item_id": item["id"], "output_index": index}
    if item["type"] == "function_call":
        yield {"type": "response.output_item.added", "output_index": index, "item": {**item, "arguments": ""}}
        yield {"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]}
        yield {"type": "response.function_call_arguments.done", **place, "arguments": item["arguments"]}
    else:
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        delta = {**place, "content_index": 0, "delta": " word", "logprobs": [], "obfuscation": SENT.decode()}
        yield from [{"type": "response.output_text.delta", **delta}] * deltas
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def as_events(events: Iterable[dict[str, Any]]) -> bytes:
    return b"".join(b"event: %s\ndata: %s\n\n" % (event["type"].encode(), encode(event)) for event in events)


def messages_request() -> dict[str, Any]:
    """The same request as `_request`, in Anthropic's API."""
    request, program = base_request(), {"direct": "direct", "programmatic": _CODE}
    tools = [
        {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
        | {"allowed_callers": [program[caller] for caller in tool["allowed_callers"]]}
        for tool in request["tools"][:-1]
    ]
    fields = {"model": "claude-opus-5-5", "max_tokens": 4096, "system": request["instructions"]}
    return {**fields, "messages": request["input"], "tools": [*tools, {"type": _CODE, "name": "code_execution"}]}


def message(*content: dict[str, Any]) -> dict[str, Any]:
    head = {"id": "msg_@fresh@", "type": "message", "role": "assistant", "model": "claude-opus-5-5"}
    usage = {"input_tokens": 476, "cache_read_input_tokens": 1024, "output_tokens": 80}
    return {**head, "content": list(content), "stop_reason": "tool_use" if content else None, "usage": usage}


def _messages_call() -> Workload:
    arguments = {"region": "north", "month": "2026-01", "limit": 100}
    source = f"sales = await get_sales({arguments})\nprint('@fresh@', sales)\n"
    program = {"type": "server_tool_use", "id": "srvtoolu_@fresh@", "name": "code_execution", "input": {"code": source}}
    call = {"type": "tool_use", "id": "toolu_@fresh@", "name": "get_sales", "input": arguments}
    reply = message(program, {**call, "caller": {"type": _CODE, "tool_id": program["id"]}})
    reply["container"] = {"id": "container_@fresh@", "expires_at": "2026-01-01T00:00:00Z"}
    title = f"on the Messages API, {ONE_CALL.title}"
    return Workload("messages", title, encode(messages_request()), encode(reply), 1, path="/v1/messages")


def _messages_history() -> Workload:
    first, *pairs, question = json.loads(HISTORY.request)["input"]
    turns = [first]
    for call, result in zip(pairs[::2], pairs[1::2], strict=True):
        id = call["call_id"].replace("call", "toolu")
        use = {"type": "tool_use", "id": id, "name": call["name"], "input": json.loads(call["arguments"])}
        turns += (
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result["output"]}]},
        )
    request, title = (
        encode({**messages_request(), "messages": [*turns, question]}),
        f"on the Messages API, {HISTORY.title}",
    )
    return replace(MESSAGES, name="messages-history", title=title, request=request, weight=HISTORY.weight)


def _messages_stream(deltas: int) -> Workload:
    delta = {"index": 0, "delta": {"type": "text_delta", "text": SENT.decode()}}
    events: list[dict[str, Any]] = [
        {"type": "message_start", "message": message()},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *[{"type": "content_block_delta", **delta}] * deltas,
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": deltas}},
        {"type": "message_stop"},
    ]
    return replace(
        _stream("messages-stream", deltas),
        title=f"on the Messages API, a stream of {deltas} text deltas",
        request=encode({**messages_request(), "stream": True}),
        reply=as_events(events),
        path="/v1/messages",
    )


def _history(name: str, pairs: int, weight: int, *, seen: bool = True) -> Workload:
    request = encode(_with_history(pairs, "0" * 32 if seen else "@fresh@"))
    title = f"{pairs:,} {'replayed' if seen else 'never seen'} calls and results"
    return replace(ONE_CALL, name=name, title=title, request=request, weight=weight)


def _tools(name: str, tools: int, weight: int) -> Workload:
    request = base_request(tools)
    return Workload(name, f"{tools:,} tools", encode(request), encode(base_reply(request)), 1, weight=weight)


def _calls(name: str, calls: int, weight: int) -> Workload:
    reply = encode(base_reply(base_request(), calls=calls))
    return replace(ONE_CALL, name=name, title=f"{calls:,} calls at once", reply=reply, calls=calls, weight=weight)


def _stream(name: str, deltas: int) -> Workload:
    request, reply = encode({**base_request(), "stream": True}), as_stream(_text_reply(deltas), deltas)
    title = f"a stream of {deltas} text deltas"
    return Workload(name, title, request, reply, 0, "text/event-stream", pause=0.001, deltas=deltas, weight=100)


ONE_CALL = Workload(
    "one-call", "10 tools, a program and one call", encode(base_request()), encode(base_reply(base_request())), 1
)
HISTORY = _history("history", 100, weight=4)
UNSEEN = _history("unseen", 100, weight=4, seen=False)
"""As after the store is lost: every result is checked, and put on the record."""
STREAM = _stream("stream", 200)
BATCH = _calls("batch", 100, weight=15)
MESSAGES, MESSAGES_STREAM = _messages_call(), _messages_stream(200)
MESSAGES_HISTORY = _messages_history()
_COMPARED = (ONE_CALL, HISTORY, UNSEEN, STREAM, MESSAGES, MESSAGES_HISTORY, MESSAGES_STREAM)

TENFOLD = {
    "history": (replace(HISTORY, weight=15), _history("history-tenfold", 1000, weight=150)),
    "tools": (_tools("tools", 100, weight=15), _tools("tools-tenfold", 1000, weight=150)),
    "calls": (BATCH, _calls("batch-tenfold", 1000, weight=150)),
}
"""The smaller of each pair is large already, so that a request's fixed cost cannot hide the growth."""

PROGRAMS = replace(ONE_CALL, name="programs", reply=encode(base_reply(base_request(), programs=10)), calls=10)
"""Fills the store: ten programs, each with one call."""

UNFINISHED = _stream("unfinished", 50)
"""The upstream sends its deltas, and keeps the rest until it is told to finish."""

_LARGE = base_reply(base_request(), limit=500)
HELD = (
    replace(ONE_CALL, name="held", reply=encode(_LARGE)),
    replace(
        ONE_CALL,
        name="held-stream",
        request=encode({**base_request(), "stream": True}),
        reply=as_stream(_LARGE),
        media_type="text/event-stream",
    ),
)
"""The same request, answered with a call for more rows than `benchmarks.holds` lets through without approval."""

PROMPT = "Mail the orders to ann@example.com, with a link to example.com/orders. This is question @fresh@. " + (
    "Keep it short, and say which regions did better than in the month before. " * 5
)


def _direct(name: str, tool: str, arguments: dict[str, object], pairs: int = 0, weight: int = 1) -> Workload:
    """A reply with one direct call, after a history of this many calls and results."""
    request = _with_history(pairs, "0" * 32)
    request["input"][-1:] = [{"role": "assistant", "content": "Here they are."}, {"role": "user", "content": PROMPT}]
    ids = {"id": "fc_@fresh@", "call_id": "call_@fresh@"}
    call = {"type": "function_call", **ids, "name": tool, "arguments": encode(arguments).decode()}
    title = f"a mail after {pairs:,} replayed calls and results" if pairs else "one mail"
    return Workload(name, title, encode(request), encode({**base_reply(request), "output": [call]}), 1, weight=weight)


_MAILED: dict[str, object] = {"to": "ann@example.com", "body": "The orders are at https://example.com/orders. " * 10}
MAIL = _direct("mail", "send_report", _MAILED)
MAIL_HISTORIES = (
    _direct("mail-history", "send_report", _MAILED, 100, weight=15),
    _direct("mail-tenfold", "send_report", _MAILED, 1000, weight=150),
)
LOOKUP = _direct("lookup", "list_stores", {"region": "north", "limit": 20})
ANSWER = replace(MAIL, name="answer", reply=encode(_text_reply(20)), calls=0)
_TRACED = (MAIL, *MAIL_HISTORIES, LOOKUP, ANSWER)

BY_NAME = {each.name: each for each in (*_TRACED, *_COMPARED, *chain(*TENFOLD.values()), PROGRAMS, UNFINISHED, *HELD)}
