"""Further rows for the gateway in `comparing`: a request with more switched on, and a history that it released."""

import json
from dataclasses import replace
from pathlib import Path

from benchmarks.contenders import POLICY, Contender, Invalid, audited, check_audit, gateway, write_policy
from benchmarks.measure import Lane
from benchmarks.running import ask_store
from benchmarks.workloads import ANSWER, HISTORY, LOOKUP, ONE_CALL, encode

GUARDED = "with identity, limits, sources"
RELEASED = gateway("after releasing that history", POLICY)

_ASKER = {"user": "ann", "tenant": "acme"}
_LIMITS = {
    "rows": {"tools": ["get_sales"], "per": ["tenant", "arguments.region"], "window": "24h", "sum": {"limit": 10**9}},
    "fair-use": {"per": ["tenant", "user"], "window": "1h", "requests": 10**7, "tokens": 10**11},
}
_NAMED = {"safety_identifier": _ASKER["user"], "metadata": {"tenant_id": _ASKER["tenant"]}}
NAMED_CALL = replace(ONE_CALL, request=encode(json.loads(ONE_CALL.request) | _NAMED))


def guarded(scratch: Path) -> Contender:
    """It requires a user and a tenant, charges three meters, and admits only a region that the user wrote."""
    identity = {"tenant": ["metadata.tenant_id"], "required": list(_ASKER)}
    from_user = {"arguments": {"region": {"from": ["user"]}}}
    policy = write_policy(scratch, {"identity": identity, "limits": _LIMITS, "tools": {"get_sales": from_user}})
    return replace(gateway(GUARDED, policy), check=_check_guarded)


def _check_guarded(folder: Path, calls: int) -> None:
    check_audit(folder, calls)
    for event in audited(folder, "call.decided"):
        if not _ASKER.items() <= event.items() or "user" not in json.loads(event["origins"])["region"]:
            raise Invalid(f"a call was decided without its user, its tenant or its sources: {event}")
    # Each request is one, asks for 100 rows and takes 1,580 tokens.
    if (used := ask_store(folder, "SELECT amount FROM tallies ORDER BY amount")) != [calls, 100 * calls, 1580 * calls]:
        raise Invalid(f"after {calls} requests, the limits have counted {used}")


def release_history(lane: Lane) -> None:
    """Gives the lane `HISTORY`, with calls that its gateway released one turn at a time, and the model's answer."""
    request = json.loads(HISTORY.request)
    first, *pairs, question = request["input"]
    request["input"] = items = [first]
    for result in pairs[1::2]:
        [call] = lane.turn(LOOKUP, request)["output"]
        items += call, result | {"call_id": call["call_id"]}
    items += *lane.turn(ANSWER, request)["output"], question
    lane.workload = replace(HISTORY, request=encode(request))
    lane.send(lane.workload, 1)
    lane.check()
    if any("unknown" in (event.get("labels_from") or ()) for event in audited(lane.server.folder, "tool.reviewed")):
        raise Invalid("the gateway did not know the history that it had released")
