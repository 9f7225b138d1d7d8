"""Limits count across turns, principals and restarts, and say when there will be room."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from tests.exchange.agents.agents_gateway import AgentsGateway, calls, function
from tests.guard.mailroom import TOKEN
from tests.simulator.agents_application import NO_PROGRAMS
from tests.support import postgres
from tests.support.canned import call, new_id
from tests.support.dialogue import Dialogue, Refusal, every_transport
from tests.support.gateway import Gateway, eventually
from tests.support.puppet import prose
from tests.support.simulated import blank_simulator
from tests.workbench.traffic import folder, groups, report

HOSTED = {"builtin:web_search": {}}
TOOLS = {"refund": {}, "ship": {}, "credit": {}, "ping": {}, "wire": {"approval": {"unless": {"amount": {"max": 10}}}}}
LIMITS = {
    "refunds": {"tools": ["refund"], "per": ["tenant", "arguments.customer"], "window": "24h", "sum": {"amount": 500}},
    "one-per-order": {"tools": ["ship"], "per": ["tenant", "arguments.order"], "window": "30d", "calls": 1},
    "credits": {"tools": ["credit"], "per": ["tenant"], "window": "1h", "sum": {"amount": 100}, "over": "hold"},
    "searches": {"tools": [*HOSTED], "per": ["tenant"], "window": "1h", "calls": 1},
    "pace": {"tools": ["wire"], "per": ["tenant"], "window": "1s", "calls": 1},
    "pings": {"tools": ["ping"], "per": ["tenant"], "window": "1h", "calls": 5},
}
OF_CALLS = {"tools": TOOLS | HOSTED, "limits": LIMITS}
OF_REQUESTS = {
    "tools": TOOLS,
    "limits": {
        "rate": {"per": ["user"], "window": "1m", "requests": 2},
        "tokens": {"per": ["tenant"], "window": "1h", "tokens": 300},
        "spend": {"per": ["tenant"], "window": "30d", "cost_usd": 1},
    },
}


def named(**ids):
    return {f"x-ptc-{name}": ids.get(name) or new_id(name) for name in ("user", "tenant")}


@pytest.fixture
def turn(begin):
    """`turn()` is a new conversation of a new principal, in this test's own tenant."""
    tenant = new_id("tenant")

    def turn(under=OF_CALLS, **ids):
        return begin(under, headers=named(**{"tenant": tenant} | ids)).fork(tools=list(TOOLS)).add("Go.")

    turn.tenant = tenant
    return turn


def admin(gateway):
    return httpx.Client(base_url=gateway.admin, headers={"authorization": f"Bearer {TOKEN}"}, verify=False)


def released_in_a_race(puppet, dialogues, each):
    """Upstream answers nobody until all have asked, and then gives each this many calls."""

    def step():
        eventually(lambda: not puppet.steps)
        return [call("ping", n=n) for n in range(each)]

    puppet.play(*[step] * len(dialogues))
    with ThreadPoolExecutor(len(dialogues)) as pool:
        replies = list(pool.map(lambda one: one.post("/responses", one.body()).json(), dialogues))
    return sum(item["type"] == "function_call" for reply in replies for item in reply["output"])


def refused(dialogue):
    with pytest.raises(Refusal) as caught:
        dialogue.answers()
    return caught.value


@every_transport
def test_a_sum_spans_turns_and_principals_and_the_model_is_told_when_there_is_room(turn):
    assert turn().calls("refund", customer=7, amount=300).code == "allow"
    denial = turn().calls("refund", customer="7", amount=200.01)
    assert denial.code == "LIMIT_EXCEEDED"
    assert re.search(r"`refunds` allows a total `amount` of 500 in 1d .* room in (1d|23h 59m.*), at 20", denial.message)
    assert turn().calls("refund", customer=7.0, amount=200).code == "allow"
    assert turn().calls("refund", customer=8, amount=500).code == "allow"
    assert turn(tenant=new_id("other")).calls("refund", customer=7, amount=500).code == "allow"


@pytest.mark.parametrize(
    "spellings",
    [
        (7, " 7", "7\n", "\u00a07", "07", "+7", "7.0", "7e0", "\uff17", "\u0667", "7\u200b"),
        ("ord-Ab", "ORD-AB", "ord-ab ", "ord-\u00adab", "\uff4frd-ab"),
        ("1b4e28ba-2fa1-11d2-883f-0016d3cca427", "{1B4E28BA2FA111D2883F0016D3CCA427}"),
    ],
    ids=["number", "text", "uuid"],
)
def test_another_spelling_of_an_id_opens_no_new_count(turn, spellings):
    codes = [turn().calls("ship", order=order).code for order in spellings]
    assert codes == ["allow", *["LIMIT_EXCEEDED"] * (len(spellings) - 1)]


def test_ids_that_differ_have_counts_of_their_own(turn):
    orders = (70, "7", "-7", "7a", "a7", "nan", "inf", "1e999999999999999999999", "a-b", "ab")
    assert {turn().calls("ship", order=order).code for order in orders} == {"allow"}
    assert "at most 4096 characters" in turn().calls("ship", order="0" * 5000 + "7").message


def test_a_negative_amount_buys_no_room_and_one_past_the_limit_never_fits(turn):
    assert turn().calls("refund", customer=7, amount=-1000).code == "allow"
    assert "more than it will ever have room for" in turn().calls("refund", customer=7, amount=501).message


@pytest.mark.parametrize(
    "arguments",
    [
        *({"customer": 7, "amount": amount} for amount in ("5", None, True, [], {}, [1, "1"])),
        *({"customer": customer, "amount": 5} for customer in (None, "", " ", {}, [7, 8], True)),
        {"customer": 7},
        {"amount": 5},
        {"customer": 7, "amount": 5, "Amount": 5000},
    ],
)
def test_a_call_that_cannot_be_counted_is_over_the_limit(turn, arguments):
    assert turn().calls("refund", **arguments).code in ("LIMIT_EXCEEDED", "ARGUMENTS_INVALID")


def test_so_is_one_with_no_tenant(turn):
    assert "needs one text or number as `tenant`" in turn().fork(headers={}).calls("ping").message


def test_a_hosted_tool_that_is_past_its_limit_is_offered_in_no_new_run(turn):
    def searching():
        return turn().fork(tools=[{"type": "web_search"}])

    assert refused(searching().fork(headers={})).code == "IDENTITY_MISSING"
    search = {"type": "web_search_call", "status": "completed", "action": {"type": "search", "query": "x"}}
    for _ in range(2):
        searching().send([search | {"id": new_id("ws")}, prose()])
    assert refused(searching()).code == "LIMIT_EXCEEDED"
    turn().answers()


def test_a_batch_and_parallel_requests_get_exactly_the_limit(turn, puppet):
    assert released_in_a_race(puppet, [turn() for _ in range(4)], 3) == 5


@pytest.mark.parametrize(("decision", "used"), [("approve", 150), ("reject", 80)])
def test_a_held_call_keeps_its_share_until_it_is_decided(turn, puppet, decision, used):
    assert turn().calls("credit", amount=80).code == "allow"
    dialogue = turn()
    with ThreadPoolExecutor() as pool, admin(dialogue.gateway) as api:

        def level():
            return api.get("/api/limits", params={"tenant": turn.tenant}).json()["data"][0]

        verdict = pool.submit(dialogue.calls, "credit", amount=70)
        [hold] = eventually(lambda: api.get("/api/holds", params={"tenant": turn.tenant}).json()["data"])
        assert ("`credits` allows" in hold["why"][0], level()["used"]) == (True, 150)
        api.post(f"/api/holds/{hold['id']}/{decision}").raise_for_status()
        assert verdict.result().code == {"approve": "allow", "reject": "APPROVAL_REJECTED"}[decision]
        assert [level()[field] for field in ("name", "tenant", "used", "limit")] == ["credits", turn.tenant, used, 100]
        assert turn.tenant in api.get("/limits", params={"tenant": turn.tenant}).text
        metrics = api.get("/metrics").text
    assert float(re.search(r'limit_used_ratio{counter="sum.amount",limit="credits"} (.*)', metrics)[1]) >= used / 100
    assert (turn.tenant in metrics, "one-per-order" in metrics) == (False, False)


def test_a_held_call_keeps_its_share_for_longer_than_the_window(turn):
    dialogue = turn()
    with ThreadPoolExecutor() as pool, admin(dialogue.gateway) as api:
        verdict = pool.submit(dialogue.calls, "wire", amount=50)
        [hold] = eventually(lambda: api.get("/api/holds", params={"tenant": turn.tenant}).json()["data"])
        time.sleep(1.1)
        meanwhile = turn().calls("wire", amount=5).code
        api.post(f"/api/holds/{hold['id']}/approve").raise_for_status()
        assert (meanwhile, verdict.result().code) == ("LIMIT_EXCEEDED", "allow")


@every_transport
def test_requests_are_limited_for_each_user(turn, puppet):
    user = new_id("user")
    for _ in range(2):
        turn(OF_REQUESTS, user=user, tenant=new_id("tenant")).answers()
    assert (refused(turn(OF_REQUESTS, user=user)).code, puppet.received) == ("RATE_LIMITED", [])
    turn(OF_REQUESTS).answers()


def test_a_rate_limit_is_a_429_that_an_sdk_may_retry(turn):
    dialogue = turn(OF_REQUESTS)
    replies = [dialogue.gateway.post(dialogue.body(), headers=dialogue.headers) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert (40 < int(replies[2].headers["retry-after"]) <= 60, "x-should-retry" in replies[2].headers) == (True, False)


@every_transport
def test_tokens_count_once_for_each_response(turn):
    for _ in range(3):
        turn(OF_REQUESTS).answers()
    dialogue = turn(OF_REQUESTS)
    assert "`tokens` allows 300 tokens" in refused(dialogue).message
    with admin(dialogue.gateway) as api:
        [level] = api.get("/api/limits", params={"tenant": turn.tenant, "name": "tokens"}).json()["data"]
    assert level["used"] == 330


def test_cost_needs_a_price_and_a_request_needs_its_key(turn):
    assert refused(turn(OF_REQUESTS).fork(fields={"model": "unheard-of"})).code == "PRICE_UNKNOWN"
    assert refused(turn(OF_REQUESTS).fork(headers={})).code == "IDENTITY_MISSING"
    turn(OF_REQUESTS).fork(fields={"model": "dear"}).answers()
    assert refused(turn(OF_REQUESTS)).message.startswith("The limit `spend` allows 1 USD in 30d")


def test_counts_outlast_a_kill_an_edit_and_a_new_secret_and_no_key_is_stored(tmp_path, puppet):
    def policy(window, most):
        limit = {"per": ["arguments.order"], "window": window, "calls": most}
        budgets = {"principal": {"window": window, "calls": 3}}
        return {"tools": {"ship": {}}, "limits": {"orders": limit}, "budgets": budgets}

    def ship(order):
        return Dialogue(gateway, puppet, ["ship"], key="one").add("Go.").calls("ship", order=order).code

    old, new = "the first secret of the ring", "the second secret of the ring"
    config = {"audit": {"arguments": "none"}}
    gateway = Gateway(tmp_path, puppet.url, policy("300d", 1), config=config, env={"PTC_GATEWAY_SECRET": old}).start()
    try:
        assert [ship("order-one"), ship("order-one")] == ["allow", "LIMIT_EXCEEDED"]
        gateway.kill()
        gateway.write_policy(policy("366d", 2))
        gateway.env["PTC_GATEWAY_SECRET"] = f"{new},{old}"
        gateway.start()
        assert [ship("order-one"), ship("order-one")] == ["allow", "LIMIT_EXCEEDED"]
        assert [ship("order-two"), ship("order-three")] == ["allow", "CALL_BUDGET_EXCEEDED"]
    finally:
        gateway.kill()
    assert not any(b"order-one" in path.read_bytes() for path in tmp_path.iterdir() if path.is_file())


def test_replicas_and_principals_share_one_exact_count(tmp_path, puppet):
    state = postgres.shared().database()
    replicas = [
        Gateway(tmp_path / name, puppet.url, {"tools": {"ping": {}}, "limits": {"pings": LIMITS["pings"]}}, state=state)
        for name in "ab"
    ]
    try:
        dialogues = [
            Dialogue(one.start(), puppet, ["ping"], headers=named(tenant="acme")).add("Go.") for one in replicas
        ]
        dialogues = [one.fork(key=new_id("key")) for one in dialogues * 8]
        assert released_in_a_race(puppet, dialogues, 1) == 5
    finally:
        for one in replicas:
            one.kill()


def test_a_replay_of_the_log_counts_requests_and_tokens(turn, tmp_path):
    user = new_id("user")
    dialogues = [turn(user=user).answers() for _ in range(3)]
    (log := tmp_path / "log.jsonl").write_text("".join(json.dumps(e) + "\n" for one in dialogues for e in one.events()))
    for counter, most in (("requests", 2), ("tokens", 220)):
        policy = {"tools": TOOLS, "limits": {"use": {"per": ["user"], "window": "1h", counter: most}}}
        changes = report("replay", folder(tmp_path / counter, policy), log)
        assert groups(changes, "response") == {("limits.use", "stop"): 1}


def test_the_agents_api_is_limited_too(gateway_under):
    limits = {"one-per-order": LIMITS["one-per-order"], "rate": {"per": ["user"], "window": "1h", "requests": 2}}
    agent = {"model": "free", "tools": [NO_PROGRAMS, function("ship")]}
    with blank_simulator() as upstream:
        rig, headers = AgentsGateway(upstream, gateway_under(upstream, tools=TOOLS, limits=limits)), named()

        def session():
            rig.play(calls(("ship", {"order": 7})), {"say": "Done."})
            made = rig.agents.sessions.create(
                agent=agent, environment={"type": "none"}, input="Go.", extra_headers=headers
            )
            return rig.agents.sessions.retrieve(made.id)

        session(), session()
        assert rig.codes() == ["allow", "LIMIT_EXCEEDED"]
        with pytest.raises(openai.RateLimitError):
            session()
        rig.close()
