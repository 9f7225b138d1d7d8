"""What it costs to trace where values came from: CPU for a request, and the store for a long conversation."""

import json
from pathlib import Path

from benchmarks.contenders import gateway
from benchmarks.measure import Lane, take_turns, warm_lanes
from benchmarks.results import Outcome, Row, Run, at_most
from benchmarks.workloads import ANSWER, LOOKUP, MAIL, MAIL_HISTORIES, PROMPT, Workload

POLICY = Path(__file__).with_name("sources_policy")
_TURNS = 500
"""In the default run. A smaller one has fewer."""


def sources(run: Run) -> Outcome:
    plain = run.scratch / "plain"
    plain.mkdir()
    text = (POLICY / "policy.yaml").read_text().replace(", vouches: {order: [rows.order]}", "")
    (plain / "policy.yaml").write_text(text.partition("    after:")[0])
    contenders = {"without": gateway("without sources", plain), "with": gateway("with sources", POLICY)}
    rows: dict[str, Row] = {}
    cpu = []
    for workload in (MAIL, *MAIL_HISTORIES):
        pairs = [(each, workload) for each in contenders.values()]
        with warm_lanes(pairs, run.scratch / workload.name, run.requests) as lanes:
            without, traced = (figures.cpu_ms for figures in take_turns(lanes, run.rounds, run.requests))
        rows[f"CPU ms, {workload.title}"] = {"Without": without, "With": traced}
        cpu.append(traced)
    turns = round(_TURNS * run.requests / Run.requests)
    with warm_lanes([(each, MAIL) for each in contenders.values()], run.scratch / "turns", 1) as lanes:
        sizes = [_converse(lane, turns) for lane in lanes]
    rows[f"Store MB, {turns:,} turns"] = dict(zip(("Without", "With"), sizes, strict=True))
    target = at_most("sources: growth of CPU with ten times the history", cpu[2] / cpu[1], 10)
    return Outcome("Sources of values", rows, [target])


def _converse(lane: Lane, turns: int) -> float:
    """Returns the store's MB. In each turn the user writes, and the model looks up 20 orders, mails and answers."""
    body = json.loads(MAIL.request) | {"store": True}

    def send(workload: Workload, item: dict[str, str]) -> str:
        reply = lane.turn(workload, body | {"input": [item]})
        body["previous_response_id"] = reply["id"]
        return str(reply["output"][0].get("call_id"))

    for turn in range(turns):
        orders = [{"order": f"A-{turn:04}-{row:02}", "region": "north", "total": turn * row} for row in range(20)]
        call = send(LOOKUP, {"role": "user", "content": PROMPT.replace("@fresh@", str(turn))})
        call = send(MAIL, {"type": "function_call_output", "call_id": call, "output": json.dumps({"rows": orders})})
        send(ANSWER, {"type": "function_call_output", "call_id": call, "output": "{}"})
    lane.check()
    return lane.server.store_mb()
