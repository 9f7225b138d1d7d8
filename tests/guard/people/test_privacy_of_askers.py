"""Who asked reaches every outlet, as private as the log has it, and own rules see it in clear."""

import json

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.notify.endpoint import SECRET, endpoint
from tests.support.dialogue import Dialogue
from tests.support.gateway import Gateway, lines_of
from tests.support.opa import opa_on_path
from tests.support.staff import CONFIG, AdminClient, meanwhile

FIELDS = ("user", "tenant", "conversation_id")
IDS = ("ann-the-user", "acme-the-tenant", "one-long-thread")
HEADERS = dict(zip(("x-ptc-user", "x-ptc-tenant", "x-ptc-conversation"), IDS, strict=True))
ATTRIBUTES = ("ptc_gateway.user", "ptc_gateway.tenant", "gen_ai.conversation.id")
POLICY = {"tools": {"pay": {}}, "limits": {"pay": {"per": ["user", "tenant"], "window": "1h", "calls": 5}}}
RULE = f"""package rules.call

hold contains "It is Ann." if [input.user, input.tenant, input.conversation_id] == {json.dumps(IDS)}
"""


def who(record, names=FIELDS):
    return tuple(record.get(name) for name in names)


def spans_in(posts):
    batches = (ExportTraceServiceRequest.FromString(post.body) for post in posts)
    spans = (span for batch in batches for one in batch.resource_spans for span in one.scope_spans[0].spans)
    return {span.name: {pair.key: pair.value.string_value for pair in span.attributes} for span in spans}


@pytest.mark.usefixtures(opa_on_path.__name__)
@pytest.mark.parametrize("level", ["sanitised", "digests", "none"])
def test_spans_records_and_notifications_follow_the_privacy_level(tmp_path, puppet, level):
    (tmp_path / "secret").write_text(SECRET)
    with endpoint(lambda _: (200, {}, b"")) as collector, endpoint() as standard, endpoint() as slack:
        sinks = [{"type": "file", "path": str(tmp_path / "ocsf.jsonl"), "format": "ocsf"}]
        hooks = [{"url": standard.url, "secret_file": str(tmp_path / "secret")}, {"url": slack.url, "format": "slack"}]
        config = CONFIG | {"audit": {"arguments": level, "sinks": sinks}, "webhooks": hooks}
        gateway = Gateway(tmp_path, puppet.url, POLICY, config=config | {"traces_url": collector.url})
        (tmp_path / "policy/ann.rego").write_text(RULE)
        try:
            dialogue, admin = (
                Dialogue(gateway.start(), puppet, ["pay"], headers=HEADERS).add("Pay."),
                AdminClient(gateway),
            )
            asking = meanwhile(dialogue.calls, "pay")
            hold = admin.hold_of(dialogue)
            assert (who(hold), hold["why"]) == (IDS, ["It is Ann."])
            assert (admin.decide(hold), asking.result().code) == ("approved", "allow")
            [logged] = set(map(who, dialogue.events()))
            [closed], [used] = admin.listed("holds?status=approved"), admin.listed("limits")
            metrics = admin("GET", "/metrics").text
        finally:
            gateway.stop()
    expected = {"sanitised": [id[:5] for id in IDS], "digests": ["hmac:"] * 3, "none": [None] * 3}[level]
    assert [id and id[:5] for id in logged] == expected
    assert (who(closed), who(used)) == (logged, (*logged[:2], None))
    records = [one for one in map(json.loads, lines_of(tmp_path / "ocsf.jsonl")) if "user" in one["actor"]]
    assert {who(record["unmapped"]) for record in records} == {logged}
    assert [who(post.json()["data"]) for post in standard.posts] == [logged] * 2
    assert [all(id in post.body.decode() for id in logged if id) for post in slack.posts] == [True] * 2
    spans = spans_in(collector.posts)
    assert {name: who(span, ATTRIBUTES) for name, span in spans.items() if name != "POST"} == dict.fromkeys(
        ("chat free", "call.decided pay", "hold pay"), logged
    )
    sent = [post.body for to in (collector, standard, slack) for post in to.posts]
    kept = [path.read_bytes() for path in tmp_path.iterdir() if path.is_file()]
    everything = b"".join(sent + kept if level != "sanitised" else []) + metrics.encode()
    assert [id for id in IDS if id.encode() in everything] == []
