"""The console, the report, the metrics and the log give the same figures, and those are of what really ran."""

import json
import random
import re
import threading
from collections import Counter

import openai
import pytest

from tests.admin.shop import LOOK, PRICES, REFUND, TOO_MUCH, WIRE, opened_shop
from tests.support.gateway import eventually
from tests.support.staff import AdminClient
from tests.telemetry.traffic import samples


@pytest.fixture(scope="module")
def enforce(tmp_path_factory):
    with opened_shop(tmp_path_factory.mktemp("enforce")) as shop:
        yield shop


@pytest.fixture(scope="module")
def observe(tmp_path_factory):
    with opened_shop(tmp_path_factory.mktemp("observe"), "--mode", "observe") as shop:
        yield shop


def send_traffic(shop, chance):
    for _ in range(10):
        kinds = [LOOK, LOOK, REFUND, TOO_MUCH, WIRE]
        batches = [chance.choices(kinds, k=chance.randint(1, 4)) for _ in range(chance.randint(1, 3))]
        is_direct = chance.random() < 0.4
        tenant, key = chance.choice(["acme", "globex"]), chance.choice(["key", "other-key"])
        asking = shop.ask(*batches, direct=is_direct, tenant=tenant, key=key)
        while holds := shop.holds(asking):
            word = chance.choice(["approve", "approve", "reject", "reject" if is_direct else "stop"])
            if word == "stop":
                shop.admin("POST", f"/api/programs/{holds[0]['program']}/stop").raise_for_status()
            else:
                shop.admin.decide(holds[0], word)


def abandon(shop):
    """One call is approved, one is still held and one is denied when the application leaves."""
    with shop.leaving(WIRE, WIRE, TOO_MUCH) as (approved, _):
        shop.admin.decide(approved)
        assert shop.admin("GET", f"/api/holds/{approved['id']}").json()["call_status"] == "waiting"
    return approved


def in_the_log(events):
    """Counts as an analyst would, with none of the gateway's code."""
    calls = Counter((one["verdict"], one["enforced"]) for one in events if one["event"] == "call.decided")
    responses = [one for one in events if one["event"].startswith("response.")]
    return {
        "released": sum(count for (verdict, enforced), count in calls.items() if verdict == "allow" or not enforced),
        "denied": calls["deny", True] + calls["stop", True],
        "would_deny": calls["deny", False] + calls["stop", False],
        "held": calls["hold", True],
        "would_hold": calls["hold", False],
        "programs": sum(one["event"] == "program.started" for one in events),
        "refused": sum(one["event"] == "request.refused" and one["enforced"] for one in events),
        **{name: sum(one[name] for one in responses) for name in ("input_tokens", "output_tokens")},
        "cost_usd": sum(one["cost_usd"] for one in responses) + sum(one.get("tool_cost_usd", 0) for one in events),
    }


def in_the_metrics(gateway):
    found = samples(gateway)

    def total(name, **labels):
        own = (one for one in found if one.name == f"ptc_gateway_{name}_total")
        return sum(one.value for one in own if labels.items() <= one.labels.items())

    def net(name, **labels):
        return total(name, change="added", **labels) - total(name, change="withdrawn", **labels)

    return {
        "released": total("calls", verdict="allow", enforced="true") + total("calls", enforced="false"),
        "denied": sum(total("calls", verdict=verdict, enforced="true") for verdict in ("deny", "stop")),
        "would_deny": sum(total("calls", verdict=verdict, enforced="false") for verdict in ("deny", "stop")),
        "held": total("calls", verdict="hold", enforced="true"),
        "would_hold": total("calls", verdict="hold", enforced="false"),
        "programs": total("programs_started"),
        "refused": total("refusals", enforced="true"),
        **{
            f"{way}_tokens": total("tokens", direction=way) + net("adjusted_tokens", direction=way)
            for way in ("input", "output")
        },
        "cost_usd": total("token_cost_usd") + net("adjusted_cost_usd") + total("tool_cost_usd"),
    }


def like(figures, expected):
    return {name: figures[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("mode", "seed"), [("enforce", 1), ("enforce", 2), ("observe", 3)])
def test_every_view_agrees_on_random_traffic(request, mode, seed):
    shop, chance = request.getfixturevalue(mode), random.Random(seed)
    send_traffic(shop, chance)
    if mode == "enforce":
        abandon(shop)
    events = shop.gateway.events()
    logged, overview, report = in_the_log(events), shop.overview(), shop.report()

    assert logged["denied" if mode == "enforce" else "would_deny"]
    assert logged["released"] == len(shop.ran)
    assert sum(one.get("tool_cost_usd", 0) for one in events) == pytest.approx(sum(PRICES[n] for _, n in shop.ran))
    for figures in (overview["totals"], report["totals"], in_the_metrics(shop.gateway)):
        assert like(figures, logged), (figures, logged)
    assert f"${logged['cost_usd']:,.2f}" in shop.page("/overview")

    of_acme = in_the_log([one for one in events if one["tenant"] == "acme"])
    assert 0 < of_acme["released"] < logged["released"]
    assert like(shop.overview("acme-desk")["totals"], of_acme)
    assert like(shop.report("--tenant", "acme")["totals"], of_acme)

    shown = Counter()
    for row in overview["denials"]:
        shown[row["code"], row["subject"] if row["enforced"] else "would_be"] += row["count"]
    reported = {(row["code"], name): row[name] for row in report["codes"]["rows"] for name in list(row)[1:]}
    assert shown == +Counter(reported)

    for program in shop.admin.listed("programs"):
        own = [one for one in events if one.get("program_id") == program["program_id"]]
        [end], sums = [one for one in own if one["event"] == "program.ended"], in_the_log(own)
        assert program["used"].get("calls", 0) == end["calls"] == sums["released"]
        assert (program["denied_calls"], program["would_deny_calls"]) == (sums["denied"], sums["would_deny"])
        assert program["used"]["cost_usd"] == pytest.approx(end["cost_usd"]) == pytest.approx(sums["cost_usd"])

    cut = chance.choice([one["time"] for one in events if one["event"] == "result.checked"])
    for flag, is_after in (("--until", False), ("--since", True)):
        part = [one for one in events if (one["time"] >= cut) == is_after]
        report = shop.report(flag, cut)
        assert like(report["totals"], in_the_log(part))
        assert (report["read"]["events"], report["read"]["left_out"]) == (len(part), len(events) - len(part))


def test_a_log_without_each_call_s_cost_gives_the_same_cost_for_any_period(enforce, tmp_path):
    enforce.ask([REFUND, LOOK], [LOOK], [LOOK]).result(60)
    abandon(enforce)
    events, older = enforce.gateway.events(), tmp_path / "older.jsonl"
    older.write_text("".join(json.dumps(one | {"tool_cost_usd": None}) + "\n" for one in events))
    cut = [one["time"] for one in events if one["event"] == "result.checked"][-2]
    for flags in ([], ["--since", cut], ["--until", cut]):
        assert enforce.report(*flags, log=older)["totals"] == pytest.approx(enforce.report(*flags)["totals"])


def test_declarations_do_not_lead_the_denials(enforce):
    for _ in range(3):
        enforce.ask([LOOK], key="declarer").result(60)
    asking = enforce.ask([TOO_MUCH], key="declarer")
    asking.result(60)
    rows = enforce.report("--principal", enforce.program(asking)["principal"])["codes"]["rows"]
    assert [(row["calls"], row["tools"]) for row in rows] == [(1, 0), (0, 4)]
    assert enforce.overview()["denials"][-1]["subject"] == "tools"


def test_an_observing_gateway_refuses_a_stop_and_lists_what_ran(observe):
    asking = observe.ask([TOO_MUCH], pause=(pause := threading.Event()))
    id = observe.program(asking)["id"]
    refused = observe.admin("POST", f"/api/programs/{id}/stop")
    assert (refused.status_code, refused.json()["error"]["code"]) == (409, "NOT_ENFORCING")
    assert "Stop for good" not in observe.page(f"/programs/{id}")
    pause.set()
    asking.result(60)
    program, page = observe.program(asking), observe.page(f"/programs?user={asking.user}")
    assert program["status"] == "completed" and program["used"]["cost_usd"] > PRICES["refund"]
    assert "would deny 1" in page and "denied" not in page and f"${program['used']['cost_usd']:.2f}" in page


def test_an_approved_call_says_what_became_of_it(enforce):
    def fate(hold):
        found = enforce.admin("GET", f"/api/holds/{hold['id']}").json()
        [label] = re.findall(r'class="badge (\w+)">(approved[^<]*)', enforce.page(f"/holds/{hold['id']}"))
        return found["call_status"], found["call_code"], *label

    left = abandon(enforce)
    assert fate(left) == ("unreleased", None, "stop", "approved, never released")
    assert enforce.gateway.events("hold.unused")[-1]["hold_id"] == left["id"]

    [hold] = enforce.holds(asking := enforce.ask([WIRE]))
    enforce.admin.decide(hold)
    asking.result(60)
    assert fate(hold) == ("released", None, "approved", "approved")

    hold, _ = enforce.holds(asking := enforce.ask([WIRE, WIRE]))
    enforce.admin.decide(hold)
    assert enforce.program(asking)["used"]["cost_usd"] < PRICES["wire"]
    enforce.admin("POST", f"/api/programs/{hold['program']}/stop")
    asking.result(60)
    assert fate(hold) == ("stopped", "PROGRAM_STOPPED", "stop", "approved, then stopped")


def test_calls_that_went_through_are_told_from_those_that_were_held(enforce):
    holds = enforce.holds(asking := enforce.ask([LOOK], [WIRE, WIRE]))
    [conversation] = enforce.admin.listed(f"conversations?user={asking.user}")
    pages = enforce.page(f"/programs?user={asking.user}"), enforce.page(f"/conversations/{conversation['id']}")
    for hold in holds:
        enforce.admin.decide(hold, "reject")
    asking.result(60)
    assert re.search(r"1 call\s*<span[^>]*>2 held<", pages[0])
    assert ">look<" in pages[0] and ">wire<" in pages[0]
    assert "1 call went through" in pages[1]


def test_the_loser_is_told_who_decided_and_the_last_to_close_is_listed_first(enforce):
    [[first], [second]] = [enforce.holds(enforce.ask([WIRE], direct=True)) for _ in range(2)]
    for hold in (second, first):
        AdminClient(enforce.gateway, "ada")("POST", f"/api/holds/{hold['id']}/reject", reason="Not ours.")
    lost = enforce.admin("POST", f"/api/holds/{first['id']}/approve")
    assert lost.status_code == 409
    assert lost.json()["error"]["message"] == "This hold has already closed as rejected, by ada: Not ours."
    assert re.findall(r'id="closed-(\w+)"', enforce.page("/"))[:2] == [first["batch_id"], second["batch_id"]]


def test_a_stopped_program_s_wall_time_is_fixed(enforce):
    asking = enforce.ask([LOOK], [LOOK], pause=(pause := threading.Event()))
    id = enforce.program(asking)["id"]
    stopped = enforce.admin("POST", f"/api/programs/{id}/stop").json()
    pause.set()
    asking.result(60)
    gauges = re.findall(r"Wall time.*\n.*", enforce.page(f"/programs/{id}"))
    with pytest.raises(openai.PermissionDeniedError):
        asking.application.send(asking.application.results_for(asking.application.responses[-1]))
    assert enforce.program(asking)["used"] == stopped["used"]
    assert len(gauges) == 1
    assert re.findall(r"Wall time.*\n.*", enforce.page(f"/programs/{id}")) == gauges


def test_the_overview_has_what_waits_for_this_approver_and_what_is_broken(enforce):
    [hold] = enforce.holds(asking := enforce.ask([WIRE], tenant="globex"))
    assert [enforce.overview(name)["waiting"]["calls"] for name in ("on-call", "acme-desk")] == [1, 0]
    assert enforce.overview("acme-desk")["waiting"]["longest_seconds"] is None
    enforce.admin.decide(hold, "reject")
    asking.result(60)
    assert enforce.admin("GET", "/api/overview?period=year").status_code == 400

    assert "Healthy" in enforce.page("/overview?period=30d")
    enforce.gateway.write_policy("tools: [")
    faults = eventually(lambda: [check["name"] for check in enforce.overview()["health"] if not check["ok"]])
    assert faults == ["Policy"] and "1 problem" in enforce.page("/overview")
