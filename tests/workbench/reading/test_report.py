import gzip

import pytest

from gateway.model.errors import ConfigError
from gateway.workbench.reading import tally
from tests.guard.holds.refund_gateway import RefundGateway, at_once, refund
from tests.telemetry.traffic import opened

FREE_CALLS = {"run_cost_usd": 0, "tool_cost_usd": 0}


def by(report, table):
    return {next(iter(row.values())): row for row in report[table]["rows"]}


def picked(row, *keys):
    return [row[key] for key in keys]


def test_sums_by_principal_tool_hash_and_code(day, audit):
    report = audit("report", day.log)
    assert picked(by(report, "principals")[day.coder], "runs", "failed_runs", "programs") == [3, 1, 3]
    assert picked(by(report, "tools")["refund"], "released", "denied", "held") == [2, 7, 4]
    assert picked(by(report, "tools")["look_up"], "released", "programmatic", "results") == [3, 2, 3]
    hashes = [picked(row, "programs", "completed", "stopped", "released") for row in report["programs"]["rows"]]
    assert hashes == [[2, 2, 0, 4], [1, 0, 1, 0]]
    assert picked(by(report, "codes")["ARGUMENT_NOT_ALLOWED"], "calls", "stops") == [5, 1]
    assert by(report, "codes")["APPROVAL_REJECTED"]["calls"] == 2


def test_cost_is_tokens_and_released_tools(day, audit):
    tokens = sum(event["cost_usd"] for event in day.events if event["event"] == "response.finished")
    assert tokens > 0
    assert audit("report", day.log)["totals"]["cost_usd"] == pytest.approx(tokens + 3 * 0.25)


def test_programmatic_runs_stand_beside_direct_ones(day, audit):
    kinds = audit("report", day.log)["comparison"]
    assert [picked(kind, "runs", "failed") for kind in kinds.values()] == [[3, 1], [1, 0], [1, 0]]
    assert kinds["programmatic"]["calls"] == {"total": 4, "mean": pytest.approx(4 / 3), "median": 1, "p95": 3}
    assert kinds["direct"]["turns"]["mean"] == 2
    assert "Runs with a program: 3. Runs with only direct calls: 1." in audit("report", day.log, format="table")
    responses = [e for e in day.events if e["event"] == "response.finished" and e["principal"] == day.coder]
    assert kinds["programmatic"]["tokens"]["total"] == sum(e["input_tokens"] + e["output_tokens"] for e in responses)


def test_holds_that_wait_side_by_side_count_once_and_not_as_duration(audit, edited):
    report = audit("report", edited(lambda event: event["event"] == "hold.closed" and {"duration_ms": 600_000}))
    assert report["totals"]["waited_ms"] == 2 * 600_000
    assert report["comparison"]["programmatic"]["duration_ms"]["median"] == 0


def test_would_be_verdicts_are_released_calls(tmp_path, audit):
    with opened(tmp_path, "--mode", "observe", audit={"arguments": "none"}) as servers:
        refunds = RefundGateway(*servers)
        refunds.ask(at_once(refund(500), refund(9000))).result(60)
        [started] = refunds.events("program.started")
    report = audit("report", refunds.gateway.audit_file)
    assert picked(report["totals"], "released", "denied", "would_deny", "would_hold", "failed_runs") == [2, 0, 1, 1, 0]
    assert picked(by(report, "codes")["ARGUMENT_NOT_ALLOWED"], "calls", "would_be") == [0, 1]
    shown = audit("show", started["program_id"], refunds.gateway.audit_file, format="table")
    assert "would deny" in shown and "would hold" in shown and "(arguments not logged)" in shown


def test_an_unknown_price_is_not_zero(audit, edited):
    log = edited(lambda event: {"cost_usd": None} if event["event"] == "response.finished" else FREE_CALLS)
    assert audit("report", log)["comparison"]["direct"]["cost_usd"] is None
    text = audit("report", log, format="table")
    assert "Cost: unknown" in text and "no known price" in text


def test_spilling_to_disk_changes_no_figure(day, audit, monkeypatch):
    whole = audit("report", day.log)
    monkeypatch.setattr(tally, "MOST_IN_MEMORY", 0)
    monkeypatch.setattr(tally.Tally, "at", lambda self, *key, at=tally.Tally.at: self.flush() or at(self, *key))
    assert audit("report", day.log) == whole


def test_repeats_and_a_torn_line_change_no_figure(day, audit, tmp_path):
    (copy := tmp_path / "copy.gz").write_bytes(gzip.compress(day.log.read_bytes() + b'{"schema_version":1,"id'))
    report = audit("report", day.log, copy)
    assert report["totals"] == audit("report", day.log)["totals"]
    assert len(report["warnings"]) == 1


def test_the_rows_that_are_left_out_are_summed(day, audit):
    report = audit("report", day.log, "--top", 1)
    [first], others = report["tools"].values()
    assert first["released"] + others["released"] == report["totals"]["released"]


def test_filters(day, audit):
    assert by(audit("report", day.log, "--principal", day.caller), "principals").keys() == {day.caller}
    middle = next(event["time"] for event in day.events if event["principal"] == day.caller)
    assert [audit("report", day.log, flag, middle)["totals"]["runs"] for flag in ("--until", "--since")] == [3, 2]
    with pytest.raises(ConfigError, match="--since"):
        audit("report", day.log, "--since", "yesterday")


@pytest.mark.parametrize("format", ["table", "html"])
def test_an_empty_log(audit, format):
    assert "No event matches" in audit("report", "-", format=format, input="")


def test_a_gap_is_told(day, audit, edited):
    gap = {"event": "audit.gap", "first_sequence": 1, "last_sequence": 2, "dropped": 2, "sinks": ["file"]}
    log = edited(lambda event: event["event"] == "policy.loaded" and gap)
    for report in (audit("report", log), audit("show", day.events[-1]["run_id"], log)):
        assert "audit.gap" in report["warnings"][0]


def test_two_periods_add_up_wherever_a_run_is_cut(day, audit):
    whole = audit("report", day.log)
    for cut in [event["time"] for event in day.events if event["event"] == "hold.closed"]:
        before, after = (audit("report", day.log, flag, cut) for flag in ("--until", "--since"))
        assert before["totals"]["cost_usd"] + after["totals"]["cost_usd"] == pytest.approx(whole["totals"]["cost_usd"])
        assert before["read"]["events"] == after["read"]["left_out"] == len(day.events) - after["read"]["events"]
