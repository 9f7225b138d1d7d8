"""A large reply costs in proportion, and holds up no other request. Work is counted in calls of functions."""

import asyncio
import json
import sys
import threading
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import pytest

from gateway.audit.keys import Keys
from gateway.exchange import capacity, responders
from gateway.exchange.loop import exchange
from gateway.guard.guard import Guard
from gateway.guard.judging import carried
from gateway.model.errors import UpstreamFault
from gateway.policy.live import LivePolicy
from gateway.state.store import Store
from gateway.wire import openai
from gateway.wire.chat.request import ChatRequest
from gateway.wire.coding_agents import habits_of
from gateway.wire.messages.request import MessagesRequest
from gateway.wire.responses.request import ResponsesRequest
from tests.support import claude
from tests.support.canned import as_json, as_stream, call, function, message, new_id, program, response, user

POLICY = {
    "version": 1,
    "tools": {
        "look": {"arguments": {"n": {"max": 0, "optional": True}}, "once": True},
        "ask": {"approval": "required"},
        "run": {"runs": {"language": "javascript"}},
        "inner": {"callers": ["programmatic"], "effect": "read"},
        "builtin:web_search": {},
    },
    "programs": {"max_size": "1MiB"},
    "approvals": {"timeout": "1s", "max_open": 1000},
    "budgets": {"run": {"calls": 10_000, "programs": 1000}},
}
NAMES = ("look", "ask", "run")
SECRETS = "token=abc123 " * 2000
LONGEST_TURN = 50_000
"""Searching `SECRETS` takes twice as many calls."""


def responses(items, stream):
    body = {"model": "gpt-5", "input": [user("Go")], "tools": [*map(function, NAMES)], "stream": stream}
    replies = [(as_stream if stream else as_json)(response(*output)).data for output in (items, [message("Done.")])]
    return ResponsesRequest(json.dumps(body).encode()), replies


def chat(items, stream):
    def reply(calls):
        written = [{"name": one["name"], "arguments": one["arguments"]} for one in calls]
        made = [{"id": new_id("call"), "type": "function", "function": one} for one in written]
        head, end = {"id": new_id("chatcmpl"), "model": "gpt-5"}, {"index": 0, "finish_reason": "stop"}
        if not stream:
            return as_json({**head, "choices": [{**end, "message": {"role": "assistant", "tool_calls": made}}]}).data
        parts = [{"index": 0, "delta": {"tool_calls": [{"index": at, **one}]}} for at, one in enumerate(made)]
        chunks = [json.dumps({**head, "choices": [part]}) for part in (*parts, {**end, "delta": {}})]
        return "".join(f"data: {chunk}\n\n" for chunk in (*chunks, "[DONE]")).encode()

    tools = [{"type": "function", "function": {"name": name}} for name in NAMES]
    body = {"model": "gpt-5", "messages": [user("Go")], "tools": tools, "stream": stream}
    return ChatRequest(json.dumps(body).encode()), [reply(items), reply([])]


def messages(items, stream):
    blocks = [claude.use(one["name"], **json.loads(one["arguments"])) for one in items]
    whole = [claude.message(*blocks), claude.message(claude.text("Done."))]
    body = {"model": claude.MODEL, "max_tokens": 9, "messages": [user("Go")], "tools": [*map(claude.tool, NAMES)]}
    replies = [(as_stream(claude.events(one)) if stream else as_json(one)).data for one in whole]
    return MessagesRequest(json.dumps({**body, "stream": stream}).encode()), replies


class Parties:
    """Upstream, whose replies are all there at once, and the application."""

    dialect, habits, patience, started, status, headers = openai.DIALECT, habits_of(()), None, False, 200, ()

    def __init__(self, replies):
        self.replies, self.gone = replies, asyncio.Future()

    @asynccontextmanager
    async def send(self, body):
        yield self

    async def read(self):
        return self.replies.pop(0)

    async def chunks(self):
        yield self.replies.pop(0)

    async def start(self, *_):
        self.started = True

    async def write(self, *_, last=False):
        pass

    respond = write


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("policy")).joinpath("policy.yaml").write_text(json.dumps(POLICY))
    return LivePolicy(folder, None, lambda _: None)


@pytest.fixture
def play(policy, tmp_path):
    """Returns the work on all threads, the most that the event loop did in one turn, and the verdicts."""

    async def play(request, replies):
        work, keys = SimpleNamespace(all=0, turn=0, longest=0, verdicts=[]), Keys(["k" * 16])

        def anywhere(*_):
            work.all += 1

        def on_the_loop(frame, event, _):
            work.all += 1
            work.turn = 0 if frame.f_code.co_name == "_run_once" else work.turn + (event in ("call", "c_call"))
            work.longest = max(work.longest, work.turn)

        def note(events):
            work.verdicts += [event.verdict for event in events if type(event).__name__ == "CallDecided"]

        with closing(Store(tmp_path / new_id("store"), keys, "test", lease=10)) as store:
            store.listeners.append(note)
            guard = Guard(policy, store, keys, enforcing=True, log_source=True, log_arguments="sanitised", console=True)
            capacity.Claim(capacity.Capacity(10, 2**32)).begin_request()
            enforcer, parties = guard.enforcer(guard.audit("app"), request.request), Parties(replies)
            threading.setprofile(anywhere)
            sys.setprofile(on_the_loop)
            try:
                await exchange(request, enforcer, guard.approvals, parties, parties)
            finally:
                sys.setprofile(None)
                threading.setprofile(None)
        return work

    return lambda exchanged: asyncio.run(play(*exchanged))


@pytest.mark.parametrize(
    ("api", "stream", "few"), [(responses, True, 80), (responses, False, 30), (chat, True, 30), (messages, True, 30)]
)
def test_ten_times_the_calls_are_at_most_twelve_times_the_work_and_others_get_their_turns(play, api, stream, few):
    small, large = (play(api([call("look", n=n % 2, at=n) for n in range(size)], stream)) for size in (few, 10 * few))
    assert large.verdicts == ["allow", "deny"] * 5 * few
    assert large.all <= 12 * small.all
    assert large.longest < LONGEST_TURN


@pytest.mark.parametrize(
    ("item", "verdicts"),
    [
        (call("look", text=SECRETS), ["allow"]),
        (call("look", rows=[[n] for n in range(5000)]), ["allow"]),
        (call("ask", text=SECRETS), ["hold", "deny"]),
        (call(SECRETS), ["deny"]),
        (call("look") | {"call_id": SECRETS}, ["allow"]),
        (program(SECRETS), []),
        (call("run", source=f"const s = '{SECRETS[:1300]}';" + "await tools.inner({s});" * 30), ["allow"] * 31),
        ({"type": "web_search_call", "id": "ws_1", "action": {"query": SECRETS}}, []),
    ],
    ids=["text", "wide", "held", "name", "id", "source", "carried", "hosted"],
)
def test_one_large_item_is_not_worked_on_by_the_event_loop(play, item, verdicts):
    work = play(responses([item], False))
    assert work.verdicts == verdicts
    assert work.longest < LONGEST_TURN < work.all // 4


@pytest.mark.parametrize("api", [responses, chat, messages])
def test_a_response_with_too_many_calls_is_refused_and_the_limit_is_named(play, api, monkeypatch):
    monkeypatch.setattr(responders, "MOST_CALLS", 3)
    assert play(api([call("look", at=n) for n in range(3)], False)).verdicts == ["allow"] * 3
    with pytest.raises(UpstreamFault, match="over 3 calls and programs"):
        play(api([call("look", at=n) for n in range(4)], False))


def error_of_half(play, request, stream, monkeypatch):
    """Plays the first half of a stream. If the application's stream has begun, the error is written to it."""
    written = []

    async def write(_, data, last=False):
        written.append(data.decode())

    monkeypatch.setattr(Parties, "write", write)
    try:
        play((request, [stream[: stream.index(b"\n\n", len(stream) // 2) + 2]]))
    except UpstreamFault as error:
        return str(error)
    return written[-1]


@pytest.mark.parametrize("api", [responses, chat, messages])
def test_a_stream_with_too_many_calls_is_refused_before_its_end(play, api, monkeypatch):
    monkeypatch.setattr(responders, "MOST_CALLS", 3)
    assert play(api([call("look", at=n) for n in range(3)], True)).verdicts == ["allow"] * 3
    request, [stream, _] = api([call("look", at=n) for n in range(20)], True)
    assert "over 3 calls and programs" in error_of_half(play, request, stream, monkeypatch)


@pytest.mark.parametrize("api", [responses, chat, messages])
def test_a_large_stream_that_breaks_off_is_summed_up_on_a_thread(play, api, monkeypatch):
    request, [stream, _] = api([call("look", text="a" * 1000) for _ in range(200)], True)
    splice, threads = type(request.splice(lambda: 0)), []
    so_far = splice.so_far
    monkeypatch.setattr(splice, "so_far", lambda self: threads.append(threading.current_thread()) or so_far(self))
    assert "ended before" in error_of_half(play, request, stream, monkeypatch)
    assert len(threads) == 1 and threading.current_thread() not in threads


def test_the_calls_in_a_client_s_programs_count_towards_that_limit(play, monkeypatch):
    monkeypatch.setattr(carried, "MOST_CALLS", 5)
    programs = [call("run", source="await tools.inner({}); await tools.inner({});") for _ in range(2)]
    assert play(responses(programs, False)).verdicts == ["allow", "allow", "allow", "deny"]
