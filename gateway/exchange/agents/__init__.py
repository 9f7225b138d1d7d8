"""The Agents API. Upstream runs the loop, so the gateway acts when a request sets tools or shows it a call.

settings ─▶ review tools ─▶ upstream ─▶ a stream, a poll or a list ─▶ judge each new call ─▶ application
                               ▲                                              │
                               └────────── answer denials, cancel stops ──────┘

settings, sessions, reads   the routes;  relay: a session's event stream
view                        one request's view of one session;  own_requests: the gateway's own requests about it
"""

from gateway.exchange.agents import reads, sessions, settings
from gateway.exchange.route_context import Row

_PASS = None
_SESSION = "/agents/sessions/{session}"
_ANY_AGENT = _SESSION + "(/subagents/{subagent})?"
_AUTOMATION = "/agents/automations/{automation}"
_SAVED = "/agents/(?!(?i:sessions|history_stores|automations|environments)){agent}"
"""Never another spelling of a collection's name."""

ROUTES: tuple[Row, ...] = (
    ("POST", "/agents/sessions", sessions.create),
    ("GET", "/agents/sessions", reads.sessions),
    ("GET", _SESSION, reads.session),
    ("POST", _SESSION, sessions.update),
    ("DELETE", _SESSION, sessions.delete),
    ("GET", _SESSION + "/events", sessions.follow),
    ("POST", _SESSION + "/events", sessions.submit),
    ("GET", _ANY_AGENT + "(/turns/{turn})?/items", reads.items),
    ("GET", _ANY_AGENT + "/turns", reads.turns),
    ("GET", _ANY_AGENT + "/turns/{turn}", reads.turn),
    ("GET", _SESSION + "/traces", reads.traces),
    ("GET", _SESSION + "/subagents(/{subagent})?", _PASS),
    ("GET", _SESSION + "/artifacts(/{artifact}(/content)?)?", _PASS),
    ("DELETE", _SESSION + "/artifacts/{artifact}", _PASS),
    ("GET", _SESSION + "/outcomes/{outcome}/evaluations(/{evaluation})?", _PASS),
    ("GET", "/agents/history_stores/{store}/sessions", reads.sessions),
    ("GET|POST|DELETE", "/agents/(history|memory)_stores(/{store})?", _PASS),
    ("GET|POST|DELETE", "/agents/memory_stores/{store}/notes(/{note})?", _PASS),
    ("POST", "/agents/automations(/{automation})?", settings.save_automation),
    ("POST", _AUTOMATION + "/(resume|invocations)", settings.start_automation),
    ("POST", _AUTOMATION + "/pause", _PASS),
    ("GET", "/agents/automations(/{automation}(/invocations(/{invocation})?)?)?", _PASS),
    ("DELETE", _AUTOMATION, _PASS),
    ("POST", "/agents/environments(/templates(/{template})?)?", "an environment that outlives its session"),
    ("GET", "/agents/environments(/{environment})?", _PASS),
    ("GET|DELETE", "/agents/environments/templates/{template}", _PASS),
    ("GET|POST", "/agents/environments/{environment}/files", _PASS),
    ("POST", "/agents", settings.save_agent),
    ("POST", _SAVED, settings.save_agent),
    ("GET", "/agents", _PASS),
    ("GET|DELETE", _SAVED, _PASS),
)
