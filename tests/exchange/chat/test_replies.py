"""Exact bytes, and replies that OpenAI would not send."""

import json
from threading import Event

import openai
import pytest

from tests.exchange.chat.chat_client import TOOLS, complete, user
from tests.support.canned import Reply, as_json, as_stream, events_in, new_id

DONE = b"data: [DONE]\n\n"
NORTH, SECRET = '{"region": "north"}', '{"region": "secret"}'
ROLE = {"role": "assistant"}
FILTERS = {"id": "", "object": "", "created": 0, "model": "", "choices": [], "prompt_filter_results": []}
FIELDS = {"model": "gpt-5", "messages": [user("Go.")], "tools": TOOLS}


def entry(arguments=NORTH, id="call_a", name="get_sales", **fields):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}, **fields}


def more(arguments, index=0):
    return {"index": index, "function": {"arguments": arguments}}


def made(*fragments):
    return {"tool_calls": list(fragments)}


def data(body):
    return f"data: {json.dumps(body)}\n\n".encode()


def chunks(*deltas, reason="tool_calls", **part):
    head = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "created": 1, "model": "gpt-5"}
    parts = [*({"delta": delta, **part} for delta in deltas), {"delta": {}, "finish_reason": reason}]
    return [*(data({**head, "choices": [{"index": 0, **part}]}) for part in parts), DONE]


def completion(message, reason="tool_calls", **choice):
    return {"id": new_id("chatcmpl"), "choices": [{"message": ROLE | message, "finish_reason": reason, **choice}]}


def fragments_in(reply):
    parts = [part for chunk in events_in(reply.content) for part in chunk.get("choices", ())]
    return [fragment for part in parts for fragment in part["delta"].get("tool_calls", ())]


@pytest.mark.parametrize("stream", [False, True])
def test_what_policy_leaves_alone_goes_byte_for_byte(odd, stream):
    deltas = ROLE, {"content": "é"}, made(entry("", index=0)), made(more(NORTH)), made(entry(id="call_b", index=1))
    streamed = as_stream([data(FILTERS), b": hello\r\n\r\n", *chunks(*deltas)])
    given = streamed if stream else as_json(completion(made(entry()), novel=1.50))
    odd.upstream.play(given)
    asked = json.dumps(FIELDS | {"stream": stream, "novel": 1e2}, indent=3).encode()
    assert odd.post(asked).content == given.data
    assert odd.upstream.requests[0].body == asked
    assert set(odd.codes()) == {"allow"}


def test_text_flows_before_the_completion_ends(odd):
    rest, steps = Event(), chunks(ROLE | {"content": "Hello"}, made(entry(index=0)))
    odd.upstream.play(as_stream([steps[0], rest, *steps[1:]]))
    stream = odd.client.chat.completions.create(**FIELDS, stream=True, timeout=20)
    assert next(stream).choices[0].delta.content == "Hello"
    rest.set()
    assert next(stream).choices[0].delta.tool_calls[0].id == "call_a"


@pytest.mark.parametrize(
    "deltas",
    [
        pytest.param([made(entry()), made(entry(id="call_b"))], id="no index"),
        pytest.param([made(entry(index=0)), made(entry(id="call_b", index=0))], id="one index"),
        pytest.param([made(entry(index=3)), made(entry(id="call_b", index=-1))], id="gaps"),
        pytest.param(
            [made(entry("", index=0)), made(entry("", "call_b", index=1)), made(more(NORTH)), made(more(NORTH, 1))],
            id="interleaved",
        ),
        pytest.param(
            [made(entry(NORTH[:5], index=0)), made(entry(NORTH[5:], index=0)), made(entry(id="call_b", index=1))],
            id="id and name repeated",
        ),
        pytest.param(
            [
                made(entry(name="get_", index=0)),
                made({"index": 0, "function": {"name": "sales"}}),
                made(entry(id="call_b", index=1)),
            ],
            id="name in pieces",
        ),
        pytest.param([made(entry("", index=0), more(NORTH), entry(id="call_b", index=1))], id="one chunk"),
    ],
)
def test_calls_that_clients_would_put_together_differently_are_sent_whole(odd, deltas):
    odd.upstream.play(as_stream(chunks(ROLE, *deltas)))
    assert fragments_in(odd.post(stream=True)) == [entry(index=0), entry(id="call_b", index=1)]
    assert odd.codes() == ["allow", "allow"]


def test_a_fragment_after_the_finish_is_judged_too(odd):
    *start, finish, done = chunks(ROLE, made(entry(index=0)))
    late = chunks(made(entry(SECRET, "call_b", index=1)))[0]
    odd.upstream.play(as_stream([*start, finish, late, done, late]))
    assert fragments_in(odd.post(stream=True)) == [entry(index=0)]


def test_azures_filter_chunks_do_not_name_the_completion(odd):
    first, second = chunks(ROLE | made(entry(SECRET, index=0))), chunks(ROLE, {"content": "No."}, reason="stop")
    odd.upstream.play(as_stream([data(FILTERS), *first]), as_stream([data(FILTERS), *second]))
    done = complete(odd.client, "helper", **FIELDS)
    message = done.choices[0].message
    assert (done.id, message.role, message.content) == (events_in(first[0])[0]["id"], "assistant", "No.")
    assert odd.events("call.decided")[0]["response_id"] == done.id


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_that_was_cut_short_is_hidden_and_not_asked_for_again(odd, stream):
    message, tokens = {"content": "So", **made(entry('{"region": "sec', index=0))}, {"content": [{"token": "sec"}]}
    streamed = as_stream(chunks(ROLE | message, reason="length", logprobs=tokens))
    odd.upstream.play(streamed if stream else as_json(completion(message, "length", logprobs=tokens)))
    reply = odd.post(stream=stream)
    assert ("length" in reply.text, "sec" in reply.text, len(odd.upstream.requests)) == (True, False, 1)


@pytest.mark.parametrize(
    "call",
    [
        entry(SECRET, "call_b", type="custom", custom={"name": "note", "input": "calm"}),
        {"id": "call_b", "type": "shell", "shell": {"command": "secret"}},
    ],
)
def test_a_call_of_a_doubtful_type_is_denied(odd, call):
    odd.upstream.play(as_json(completion(made(entry(), call))))
    reply = odd.post(tools=[*TOOLS, {"type": "custom", "custom": {"name": "note"}}])
    assert reply.json()["choices"][0]["message"]["tool_calls"] == [entry()]


@pytest.mark.parametrize(
    "given",
    [
        as_json(completion({"Tool_Calls": [entry(SECRET)]})),
        as_json(completion({}, delta=made(entry(SECRET)))),
        as_json(completion(made(entry(), entry(SECRET)))),
        as_json({"id": "a", "choices": completion(made(entry(SECRET)))["choices"] * 2}),
        as_json({"id": "a", "output": [entry(SECRET)]}),
        as_stream(chunks({"Tool_Calls": [entry(SECRET, index=0)]})),
        as_stream(chunks({}, message=made(entry(SECRET)))),
        as_stream(chunks(made(entry(SECRET, index=0)), index=-1)),
        as_stream(chunks(ROLE, made(more(SECRET)))),
        as_stream(chunks(ROLE, made(entry(index=0)))[:-1]),
        as_stream([*chunks(ROLE, made(entry(index=0)))[:-1], b"data: {\n\n", DONE]),
    ],
)
def test_an_unreadable_reply_releases_nothing(odd, given):
    odd.upstream.play(given)
    reply = odd.post(stream=given.headers["content-type"] == "text/event-stream")
    assert "UPSTREAM_INVALID" in reply.text
    assert "region" not in reply.text


@pytest.mark.parametrize(("size", "is_refused"), [(1024, False), (1025, True)])
def test_a_name_that_comes_in_pieces_has_a_limit(odd, size, is_refused):
    rest = {"index": 0, "function": {"name": "b" * (size - 1000)}}
    named = chunks(ROLE, made(entry(name="a" * 1000, index=0)), made(rest))
    odd.upstream.play(as_stream(named), as_stream(chunks(ROLE, {"content": "Done."}, reason="stop")))
    reply = odd.post(stream=True).text
    assert ("over 1024 characters" in reply, "Done." in reply, "region" in reply) == (is_refused, not is_refused, False)


@pytest.mark.parametrize("when", ["in the stream", "on going on"])
def test_upstreams_error_reaches_a_stream_in_its_own_words(odd, when):
    error, steps = {"error": {"message": "Slow down.", "code": "busy"}}, chunks(ROLE, made(entry(SECRET, index=0)))
    if when == "in the stream":
        odd.upstream.play(as_stream([*steps[:2], data(error), DONE]))
    else:
        odd.upstream.play(as_stream(steps), Reply(json.dumps(error).encode(), 429))
    with pytest.raises(openai.APIError, match="Slow down"):
        complete(odd.client, "chunks", **FIELDS)
