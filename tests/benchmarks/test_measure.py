import json
import re
from dataclasses import replace

import pytest

from benchmarks import comparing, footprint, growth, limits, neighbours, variants
from benchmarks.client import check_reply, fresh
from benchmarks.contenders import GATEWAY, PASS_THROUGH, Invalid, check_audit
from benchmarks.holds import measure_holds
from benchmarks.measure import Figures, in_turn, warm_lanes
from benchmarks.peers import find_peers
from benchmarks.results import Run, at_most, under
from benchmarks.running import canned_upstream, start
from benchmarks.workloads import BATCH, BY_NAME, ONE_CALL, STREAM, TENFOLD


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path, rounds=1, requests=2, clients=2, seconds=0, programs=40, streams=3)


def test_the_small_request_is_also_sent_with_identity_limits_and_sources(run):
    outcome = comparing.one_call(run)
    [target] = outcome.targets
    assert target.figure == outcome.rows["ptc-gateway"]["CPU ms"] / outcome.rows[PASS_THROUGH.name]["CPU ms"]
    assert outcome.rows[variants.GUARDED]["CPU ms, 2 clients"] > 0


def test_a_gateway_without_them_cannot_pass_for_that_row(run):
    with warm_lanes([(GATEWAY, variants.NAMED_CALL)], run.scratch, 1) as [lane]:
        lane.check()
    with pytest.raises(Invalid, match="without its user, its tenant or its sources"):
        variants.guarded(run.scratch).check(lane.server.folder, 1)


def test_a_history_that_the_gateway_released_has_a_target_too(run):
    outcome = comparing.history(run)
    assert [each.figure for each in outcome.targets] == [
        outcome.rows[each.name]["Ratio"] for each in (GATEWAY, variants.RELEASED)
    ]


def test_each_delta_of_a_stream_is_a_sample_of_latency(run):
    assert comparing.stream(run).rows["ptc-gateway"]["Added p99 ms"] is not None


@pytest.mark.parametrize("part", [growth.batch, footprint.open_streams, footprint.start_and_idle])
def test_a_part_gives_each_target_a_figure(run, part):
    assert {type(target.figure) for target in part(run).targets} == {float}


def test_a_stream_is_timed_alone_and_beside_large_requests(run):
    rows = neighbours.beside_large_requests(run).rows
    assert len(rows) == 4 and all(0 < row["p50 ms"] <= row["p99 ms"] for row in rows.values())


def test_growth_compares_the_larger_workload_with_the_smaller(run, monkeypatch):
    monkeypatch.setattr(growth, "TENFOLD", {"tools": TENFOLD["tools"]})
    outcome = growth.tenfold(run)
    assert outcome.targets[0].figure == outcome.rows["1,000 tools"]["CPU ms"] / outcome.rows["100 tools"]["CPU ms"]


def test_the_stores_are_filled_before_they_are_compared(run):
    assert [row["Programs at the start"] for row in growth.stored(run).rows.values()] == [11, 41]


def test_a_store_is_given_many_keys_of_a_limit(run):
    assert [row["Keys at the start"] for row in limits.keys(replace(run, keys=50)).rows.values()] == [10, 50]


def test_other_traffic_passes_while_holds_stay_open(tmp_path):
    cost = measure_holds(tmp_path, holds=4, idle_seconds=0.01, rounds=2, requests=3)
    assert [len(figures.latencies_ms) for figures in cost.traffic.values()] == [6, 6]


def test_a_server_does_not_inherit_the_users_settings(tmp_path, monkeypatch):
    names = {"PYTHONDONTWRITEBYTECODE", "PTC_GATEWAY_MODE", "OPENAI_API_KEY"}
    for name in names:
        monkeypatch.setenv(name, "1")
    with canned_upstream(ONE_CALL, tmp_path) as server:
        assert names.isdisjoint(server.process.environ())


def test_a_server_that_fails_to_start_is_quoted(tmp_path):
    broken = replace(PASS_THROUGH, command=("sh", "-c", "echo no such option >&2"))
    with pytest.raises(Invalid, match="no such option"), start(broken, tmp_path, None):
        pass


def test_a_missing_peer_is_skipped_with_the_reason(tmp_path):
    found, skipped = find_peers(tmp_path)
    assert "LiteLLM" not in [peer.name for peer in found]
    assert str(tmp_path / "litellm") in skipped["LiteLLM"]


def test_no_id_repeats_but_those_of_a_replayed_history():
    for workload in BY_NAME.values():
        if workload.path == "/v1/messages":
            ids = re.findall(rb'"(?:id|tool_id)":"([^"]*)"', workload.reply)
            assert ids and all(b"@fresh@" in each for each in ids)
            continue
        first, second = (
            {item[key] for item in json.loads(fresh(workload))["input"] for key in ("id", "call_id") if key in item}
            for _ in range(2)
        )
        assert first == second if "replayed" in workload.title else first.isdisjoint(second)
        if workload.media_type == "application/json":
            ids = [
                item[key] for item in json.loads(workload.reply)["output"] for key in item.keys() & {"id", "call_id"}
            ]
            assert len({each for each in ids if "@fresh@" in each}) == len(ids)


@pytest.mark.parametrize(
    ("workload", "status", "reply"),
    [
        (ONE_CALL, 403, ONE_CALL.reply),
        (BATCH, 200, ONE_CALL.reply),
        (STREAM, 200, STREAM.reply.replace(b'"response.output_text.delta"', b'"other"', 1)),
        (STREAM, 200, STREAM.reply.replace(b"response.completed", b"response.failed")),
    ],
    ids=["refused", "calls dropped", "delta dropped", "stream failed"],
)
def test_a_reply_that_is_not_whole_voids_the_run(workload, status, reply):
    check_reply("proxy", workload, 200, workload.reply)
    with pytest.raises(Invalid):
        check_reply("proxy", workload, status, reply)


@pytest.mark.parametrize("flaw", [{"verdict": "deny"}, {"enforced": False}, {"call_id": "a"}, {"event": "other"}])
def test_a_call_that_was_not_judged_and_allowed_voids_the_run(tmp_path, flaw):
    event = {"event": "call.decided", "call_id": "a", "verdict": "allow", "enforced": True}
    (tmp_path / "audit.jsonl").write_text(f"{json.dumps(event)}\n{json.dumps(event | {'call_id': 'b'} | flaw)}\n")
    with pytest.raises(Invalid, match="of 2 calls"):
        check_audit(tmp_path, 2, patience=0)


def test_the_order_reverses_every_round():
    assert "".join(in_turn("abc", 3)) == "abccbaabc"


def test_added_latency_needs_enough_samples():
    direct, proxied = Figures(latencies_ms=[1.0] * 100), Figures(latencies_ms=[3.0] * 99)
    assert [comparing.added_latency(proxied, direct, percentile) for percentile in (50, 99)] == [2, None]


@pytest.mark.parametrize(("judge", "verdicts"), [(at_most, "met met missed"), (under, "met missed missed")])
def test_a_figure_is_judged_at_its_limit(judge, verdicts):
    assert [judge("", figure, 2).verdict for figure in (1.99, 2, 2.01)] == verdicts.split()
