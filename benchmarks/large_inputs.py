"""The inputs of `stalls`. Each is a script of any size, with what `stalls_policy` implies for every step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.workloads import (
    as_events,
    as_stream,
    base_reply,
    base_request,
    encode,
    message,
    messages_request,
    program_items,
)

_STREAM = "text/event-stream"
_DENIED_ROUNDS = 25
"""The default of `max_denied_rounds.program`."""
Item = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """One request of the application, and upstream's reply to each request that the gateway makes of it."""

    request: bytes
    replies: list[bytes]
    verdicts: dict[str, int]
    """How many calls the audit file must give each verdict."""
    delivered: dict[bytes, int]
    """How often each of these must be in what the application gets."""
    forwarded: dict[bytes, int] = field(default_factory=dict)
    """The same, for the last request that upstream gets."""
    status: int = 200
    path: str = "/v1/responses"
    media_type: str = "application/json"
    role: str = "input"
    """A `lead` step only prepares for the input, and is not metered. A `replay` also gets a row of its own."""


@dataclass(frozen=True)
class Input:
    title: str
    size: int
    script: Callable[[int], list[Step]]


def _call(name: str, tool: str, **arguments: object) -> Item:
    ids = {"id": f"fc_{name}@fresh@", "call_id": f"call_{name}@fresh@"}
    return {"type": "function_call", **ids, "name": tool, "arguments": encode(arguments).decode()}


def _reply(output: Iterable[Item], name: str = "") -> bytes:
    return encode({**base_reply(base_request()), "id": f"resp_{name}@fresh@", "output": list(output)})


def _sales(number: int) -> Item:
    return {"region": "north", "month": f"20{number // 12 % 100:02}-{number % 12 + 1:02}", "limit": number // 1200 + 1}


def _streamed_calls(calls: int) -> list[Step]:
    request, stream = encode({**base_request(), "stream": True}), as_stream(base_reply(base_request(), calls=calls))
    delivered = {b"event: response.function_call_arguments.done": calls, b"event: response.completed": 1}
    return [Step(request, [stream], {"allow": calls}, delivered, media_type=_STREAM)]


def _chat_calls(calls: int) -> list[Step]:
    def chunk(delta: Item, finish: str | None = None) -> bytes:
        head = {"id": "chatcmpl-@fresh@", "object": "chat.completion.chunk", "created": 1, "model": base["model"]}
        return b"data: %s\n\n" % encode({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    base = base_request()
    functions = [{key: tool[key] for key in ("name", "description", "parameters")} for tool in base["tools"][:-1]]
    tools = [{"type": "function", "function": function} for function in functions]
    request = encode({"model": base["model"], "stream": True, "messages": base["input"], "tools": tools})
    chunks = [chunk({"role": "assistant"})]
    for n in range(calls):
        opening = {"id": f"call_{n}@fresh@", "type": "function", "function": {"name": "get_sales", "arguments": ""}}
        for part in (opening, {"function": {"arguments": encode(_sales(n)).decode()}}):
            chunks.append(chunk({"tool_calls": [{"index": n, **part}]}))
    stream = b"".join([*chunks, chunk({}, "tool_calls"), b"data: [DONE]\n\n"])
    delivered = {b"north": calls, b"[DONE]": 1}
    return [Step(request, [stream], {"allow": calls}, delivered, path="/v1/chat/completions", media_type=_STREAM)]


def _messages_calls(calls: int) -> list[Step]:
    events: list[Item] = [{"type": "message_start", "message": message()}]
    for n in range(calls):
        block = {"type": "tool_use", "id": f"toolu_{n}@fresh@", "name": "list_stores", "input": {}}
        arguments = encode({"region": f"north {n}", "limit": 10}).decode()
        events += (
            {"type": "content_block_start", "index": n, "content_block": block},
            {
                "type": "content_block_delta",
                "index": n,
                "delta": {"type": "input_json_delta", "partial_json": arguments},
            },
            {"type": "content_block_stop", "index": n},
        )
    ending = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": calls}}
    request, stream = (
        encode({**messages_request(), "stream": True}),
        as_events([*events, ending, {"type": "message_stop"}]),
    )
    delivered = {b"north": calls, b"event: message_stop": 1}
    return [Step(request, [stream], {"allow": calls}, delivered, path="/v1/messages", media_type=_STREAM)]


def _argument(size: int) -> list[Step]:
    piece = "token=abc123 "
    repeats = size // len(piece)
    call = _call("", "send_report", to="ann@example.com", body="@fresh@ " + piece * repeats)
    return [Step(encode(base_request()), [_reply([call])], {"allow": 1}, {piece.encode(): repeats})]


def _keys(count: int) -> list[Step]:
    request = base_request()
    for tool in request["tools"][:-1]:
        tool["parameters"], tool["strict"] = {"type": "object"}, False
    call = _call("", "send_report", to="ann@example.com", body={f"field_{n:06}": f"v {n:06}" for n in range(count)})
    return [Step(encode(request), [_reply([call])], {"allow": 1}, {b"field_": count})]


def _source(size: int) -> list[Step]:
    program, call = program_items(0, 1, 100)
    line = 'const s{0:05} = await tools.get_sales({{region: "north", month: "2026-01", limit: {0:05}}});\n'
    lines = size // len(line.format(0))
    program["code"] += "".join(map(line.format, range(lines))).replace("limit: 0", "limit: 1")
    return [Step(encode(base_request()), [_reply([program, call])], {"allow": 1}, {b"tools.get_sales": lines + 1})]


def _tools(tools: int) -> list[Step]:
    request = base_request(max(tools, 10))
    for tool in request["tools"][:-1]:
        tool["parameters"]["description"] = "Version @fresh@"
    forwarded = {b'"parameters"': len(request["tools"]) - 1}
    return [Step(encode(request), [encode(base_reply(request))], {"allow": 1}, {b'"function_call"': 1}, forwarded)]


def _answered(calls: list[Item], outputs: list[str], forwarded: dict[bytes, int], replay: bool = False) -> list[Step]:
    """The gateway releases the calls, and then gets their results, which must fit a schema that covers every row."""
    request = base_request()
    row = {"type": "object", "properties": {"order": {"type": "string"}, "total": {"type": "number"}}}
    for tool in request["tools"][:-1]:
        tool["output_schema"] = {"type": "object", "properties": {"rows": {"type": "array", "items": row}}}
    steps = [
        Step(encode(request), [_reply(calls)], {"allow": len(calls)}, {b'"function_call"': len(calls)}, role="lead")
    ]
    request["input"] += calls + [
        {"type": "function_call_output", "call_id": call["call_id"], "output": output}
        for call, output in zip(calls, outputs, strict=True)
    ]
    for role in ("input", "replay") if replay else ("input",):
        call = _call(role, "list_stores", region="north", limit=10)
        reply = _reply([call], role)
        steps.append(Step(encode(request), [reply], {"allow": 1}, {b'"function_call"': 1}, forwarded, role=role))
        request["input"] += call, {"type": "function_call_output", "call_id": call["call_id"], "output": "{}"}
    return steps


def _rows(size: int, **more: str) -> tuple[str, int]:
    """Returns a JSON result of about this many bytes, and its number of rows."""

    def row(number: int) -> Item:
        return {"order": f"A-{number:06}", "region": "north", "total": 100_000 + number, **more}

    count = max(1, size // (len(encode(row(0))) + 1))
    return encode({"page": "@fresh@", "rows": list(map(row, range(count)))}).decode(), count


def _redacted(size: int) -> list[Step]:
    output, rows = _rows(size, ssn="078-05-1120")
    return _answered([_call("", "get_customer", customer_id="c1")], [output], {b"north": rows + 1, b"078-05-1120": 0})


def _result(size: int) -> list[Step]:
    """It holds one credential, so it must be redacted alike on every replay."""
    output, rows = _rows(size)
    key = "AKIA" + "Q7RT" * 4
    call, forwarded = _call("", "list_orders", customer_id="c1", limit=1), {b'\\"A-': rows, key.encode(): 0}
    return _answered([call], [output.replace("@fresh@", f"@fresh@ {key}")], forwarded, replay=True)


def _results(count: int) -> list[Step]:
    output, rows = _rows(1000)
    calls = [_call(str(n), "list_orders", customer_id=f"c{n}", limit=1) for n in range(count)]
    outputs = [output.replace("@fresh@", f"@fresh@{n}") for n in range(count)]
    return _answered(calls, outputs, {b'\\"A-': rows * count}, replay=True)


def _denied(calls: int) -> list[Step]:
    """A program asks for too many rows in every pause, until the gateway stops it."""
    program, *batch = program_items(0, calls, limit=501)
    pauses = [
        [{**call, **{key: f"{call[key]}_{pause}" for key in ("id", "call_id")}} for call in batch]
        for pause in range(_DENIED_ROUNDS + 1)
    ]
    pauses[0].insert(0, program)
    replies = [_reply(output, str(pause)) for pause, output in enumerate(pauses)]
    answered = calls * _DENIED_ROUNDS
    verdicts = {"deny": answered, "stop": calls}
    delivered = {b"policy_violation": 1, b'"function_call"': 0}
    return [Step(encode(base_request()), replies, verdicts, delivered, {b"ARGUMENT_NOT_ALLOWED": answered}, 403)]


INPUTS = {
    "calls": Input("4,000 streamed calls", 4000, _streamed_calls),
    "argument": Input("1 MB argument like credentials", 1_000_000, _argument),
    "redact": Input("3.9 MB result under redact", 3_900_000, _redacted),
    "result": Input("10 MB result and its replay", 10_000_000, _result),
    "denied": Input("1,000 denied calls in each pause", 1000, _denied),
    "chat-calls": Input("4,000 streamed calls, Chat", 4000, _chat_calls),
    "messages-calls": Input("4,000 streamed calls, Messages", 4000, _messages_calls),
    "keys": Input("100,000 keys in one argument", 100_000, _keys),
    "source": Input("125 KB program", 125_000, _source),
    "results": Input("2,000 results and their replay", 2000, _results),
    "tools": Input("2,000 new tools", 2000, _tools),
}
