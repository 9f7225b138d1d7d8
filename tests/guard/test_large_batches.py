"""A large response is settled in one transaction and written in many. The store or the process may fail between two."""

from collections import Counter
from contextlib import contextmanager

import httpx
import pytest

from tests.support.canned import (
    Canned,
    Reply,
    as_json,
    call,
    function,
    message,
    new_id,
    program,
    response,
    result,
    user,
)
from tests.support.gateway import Gateway, principal_of

CALLS, ROOM = 250, 260
POLICY = {
    "tools": {
        "look": {"effect": "read", "callers": ["direct", "programmatic"]},
        "save": {"effect": "write", "callers": ["programmatic"]},
    },
    "budgets": {"program": {"calls": 1000}, "run": {"calls": 1000}},
    "limits": {"looks": {"tools": ["look"], "per": ["principal"], "window": "1h", "calls": ROOM}},
}
IN_THE_LOG = ("rounds", '"logged":200')
AMONG_THE_MARKS = ("marks", '"position":150,')
AT_THE_REPLY = ("replies", "")
every_cut = pytest.mark.parametrize("cut", [IN_THE_LOG, AMONG_THE_MARKS, AT_THE_REPLY], ids=lambda cut: cut[0])


class Application:
    def __init__(self, gateway, upstream):
        self.gateway, self.upstream, self.key = gateway, upstream, new_id("key")

    def post(self, answer, **fields):
        self.upstream.play(as_json(answer))
        body = {"model": "m", "tools": [function("look", "direct", "programmatic")], "input": [user("Look.")]}
        body["tools"] += function("save", "programmatic"), {"type": "programmatic_tool_calling"}
        return self.gateway.post(body | fields, api_key=self.key)

    def start(self, answer):
        self.post(answer | {"status": "queued", "output": [], "usage": None}, background=True).raise_for_status()

    def read(self, answer, method="GET", action=""):
        self.upstream.play(as_json(answer), as_json(answer))
        url = f"{self.gateway.url}/responses/{answer['id']}{action}"
        return httpx.request(method, url, headers={"authorization": f"Bearer {self.key}"}, trust_env=False)

    def events(self, name):
        return [event for event in self.gateway.events(name) if event["principal"] == principal_of(self.key)]

    def room(self):
        return len(released(self.post(looks(ROOM))))


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Canned() as upstream:
        gateway = Gateway(tmp_path_factory.mktemp("gateway"), upstream.url, POLICY).start()
        yield gateway, upstream
        gateway.kill()


@pytest.fixture
def app(pair):
    return Application(*pair)


@contextmanager
def failing(gateway, table, text, column="record"):
    """The store refuses to write a record with this text in it."""
    if isinstance(gateway.state, str):
        body = "RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''cut''; END'"
        when = f"WHEN (NEW.{column} LIKE '%{text}%') EXECUTE FUNCTION cut()"
        make = f"CREATE FUNCTION cut() {body}; CREATE TRIGGER cut BEFORE INSERT ON {table} FOR EACH ROW {when}"
        drop = "DROP FUNCTION cut CASCADE"
    else:
        when = f"WHEN CAST(NEW.{column} AS TEXT) LIKE '%{text}%' BEGIN SELECT RAISE(ABORT, 'cut'); END"
        make, drop = f"CREATE TRIGGER cut BEFORE INSERT ON {table} {when}", "DROP TRIGGER cut"
    with gateway.store() as store:
        store.execute(make)
        try:
            yield
        finally:
            store.execute(drop)


def looks(count=CALLS):
    return response(*(call("look", page=page) for page in range(count)))


def released(reply):
    return [item["call_id"] for item in reply.raise_for_status().json()["output"] if item["type"] == "function_call"]


def assert_unreleased(reply):
    assert reply.json()["error"]["code"] == "STORE_UNAVAILABLE"
    assert "call_" not in reply.text


def assert_counted_once(app, answer, reply):
    ids = [item["call_id"] for item in answer["output"] if item["type"] == "function_call"]
    assert released(reply) == ids
    logged = [(event["run_calls"], event["call_id"], event["verdict"]) for event in app.events("call.decided")]
    # On PostgreSQL, what a dead replica left reaches the sink last.
    assert sorted(logged) == [(number, id, "allow") for number, id in enumerate(ids, 1)]
    assert len(app.events("response.finished")) == 1
    assert app.room() == ROOM - CALLS


def test_each_slice_of_the_log_has_a_commit_of_its_own(app):
    with failing(app.gateway, *IN_THE_LOG):
        assert_unreleased(app.post(looks()))
    assert len(app.events("call.decided")) == 100


@every_cut
def test_a_response_that_is_served_again_after_a_cut_is_charged_and_logged_once(app, cut):
    source = program()
    answer = response(source, *(call("look", by=source, page=page) for page in range(CALLS)))
    with failing(app.gateway, *cut):
        assert_unreleased(app.post(answer))
    assert_counted_once(app, answer, app.post(answer))


@every_cut
def test_a_job_is_finished_by_the_next_process(app, cut):
    app.start(answer := looks())
    with failing(app.gateway, *cut):
        assert_unreleased(app.read(answer))
    app.gateway.kill()
    app.gateway.start()
    reply = app.read(answer)
    assert released(app.read(answer)) == released(reply)
    assert_counted_once(app, answer, reply)


def test_a_job_that_is_cancelled_after_a_cut_shows_no_call(app):
    app.start(answer := looks())
    with failing(app.gateway, *AMONG_THE_MARKS):
        assert_unreleased(app.read(answer))
    assert released(app.read(answer | {"status": "cancelled"}, "POST", "/cancel")) == []
    assert released(app.read(answer)) == []


def paused(app):
    """Returns a program that has had one call released, and the history that answers it."""
    source = program()
    first = response(source, made := call("look", by=source))
    return source, [user("Look."), *app.post(first).json()["output"], result(made)]


def cut_after_its_verdicts(app, answer, **fields):
    with failing(app.gateway, "outbox", answer["output"][150]["call_id"], column="lines"):
        assert_unreleased(app.post(answer, **fields))


def test_a_run_stays_stopped_although_the_log_was_cut(app):
    history = [user("Look."), *app.post(first := looks(1)).json()["output"], result(first["output"][0])]
    cut_after_its_verdicts(app, response(*looks()["output"], call("look", by=program())), input=history)
    assert app.post(looks(1), input=history).json()["error"]["code"] == "UNKNOWN_PROGRAM"


def test_a_program_stays_stopped_although_the_log_was_cut(app):
    source, history = paused(app)
    calls = [call("look", by=source, page=page) for page in range(CALLS)]
    cut_after_its_verdicts(app, response(*calls, call("look", by=program())), input=history)
    reply = app.post(response(call("look", by=source)), input=[*history, user("Go on.")])
    assert reply.json()["error"]["code"] == "UNKNOWN_PROGRAM"


def test_a_stop_is_committed_with_its_first_events(app):
    with failing(app.gateway, "outbox", "call.decided", column="lines"):
        assert_unreleased(app.post(response(*looks()["output"], call("look", by=program()))))
    assert app.events("response.finished") == []


@pytest.mark.parametrize("in_background", [False, True])
def test_a_response_stays_stopped_although_the_log_was_cut(app, in_background):
    answer = response(*looks()["output"], call("look", by=program()))
    if in_background:
        app.start(answer)
    with failing(app.gateway, "outbox", answer["output"][150]["call_id"], column="lines"):
        assert_unreleased(app.read(answer) if in_background else app.post(answer))
    assert app.read(answer).json()["error"]["code"] == "UNKNOWN_PROGRAM"
    assert len(app.events("call.decided")) == 100
    assert app.post(looks(1), previous_response_id=answer["id"]).json()["error"]["code"] == "UNKNOWN_PROGRAM"


def test_a_job_that_is_held_after_a_cut_shows_no_call(pair, tmp_path):
    policy = {"tools": {"look": {}, "ask": {}}, "budgets": POLICY["budgets"]}
    config = {"approvers": [{"name": "ada", "token_sha256": "0" * 64}]}
    gateway = Gateway(tmp_path, pair[1].url, policy, config=config).start()
    try:
        app, answer = Application(gateway, pair[1]), response(*looks()["output"], call("ask"))
        tools = [function("look"), function("ask")]
        app.post(answer | {"status": "queued", "output": [], "usage": None}, background=True, tools=tools)
        with failing(gateway, *AMONG_THE_MARKS):
            assert_unreleased(app.read(answer))
        gateway.write_policy({"tools": {"ask": {"approval": "required"}}})
        gateway.restart()
        reply = app.read(answer)
        assert (reply.json()["status"], released(reply)) == ("in_progress", [])
    finally:
        gateway.kill()


def test_a_denial_bars_a_program_s_writes_although_the_log_was_cut(app):
    source, history = paused(app)
    cut_after_its_verdicts(app, response(*(call("absent", by=source) for _ in range(CALLS))), input=history)
    write = call("save", by=source)
    assert write["call_id"] not in released(app.post(response(write, call("look")), input=history))


def test_the_limit_falls_where_it_would_in_one_transaction(app):
    answer = looks(ROOM + 90)
    assert released(app.post(answer)) == [item["call_id"] for item in answer["output"][:ROOM]]
    assert Counter(event["verdict"] for event in app.events("call.decided")) == {"allow": ROOM, "deny": 90}
    assert released(app.read(answer)) == [item["call_id"] for item in answer["output"][:ROOM]]


def bulky():
    return call("absent", text="word " * 2**18)


def test_a_bulky_hidden_call_is_kept_apart_from_its_reply_and_comes_back_whole(app):
    hidden, last = [call("absent"), bulky(), call("absent")], response(message("No."))
    app.upstream.play(*(as_json(response(each)) for each in hidden), as_json(last))
    body = {"model": "m", "tools": [function("look")], "input": [user("Look.")], "store": False}
    shown = app.gateway.post(body, api_key=app.key).raise_for_status().json()["output"]
    sent = app.upstream.requests[-1].json["input"]
    assert sent[1::2] == hidden
    with app.gateway.store() as store:
        large = store.execute(f"SELECT id FROM replies WHERE length(record) > {2**20}").fetchall()
    assert {id.partition("_")[0] for (id,) in large} == {"hidden"}
    app.post(looks(1), input=[user("Look."), *shown, user("Go on.")], store=False).raise_for_status()
    assert app.upstream.requests[-1].json["input"][: len(sent)] == sent


def test_a_bulky_hidden_call_that_a_cancelled_job_left_is_answered_by_the_next_request(app):
    app.start(answer := response(hidden := bulky()))
    app.upstream.play(as_json(answer), Reply(b"{}", 500))
    url, headers = f"{app.gateway.url}/responses/{answer['id']}", {"authorization": f"Bearer {app.key}"}
    httpx.get(url, headers=headers, trust_env=False)
    assert [seen.method for seen in app.upstream.requests] == ["GET", "POST"]
    assert released(app.read(answer, "POST", "/cancel")) == []
    app.post(looks(1), previous_response_id=answer["id"]).raise_for_status()
    assert app.upstream.requests[-1].json["input"][0].get("call_id") == hidden["call_id"]
