"""Makes a session from a request, and changes one: what is inherited from a saved agent and what is replaced."""

from typing import Any

from gateway.simulator.agents import environments, inputs, settings
from gateway.simulator.agents.saved import SavedAgent
from gateway.simulator.agents.session import Session
from gateway.simulator.agents.world import World
from gateway.simulator.checks import (
    Closed,
    Shape,
    check_metadata,
    check_one_of,
)
from gateway.simulator.errors import Rejected, find
from gateway.simulator.items import Item, new_id

_CHANGEABLE: Shape = {
    **dict.fromkeys(("access_programs", "agent", "expires_after", "metadata", "prompt_cache_options"), dict),
    "spend_control": dict,
    "review": str,
    "vault_ids": list,
}
_CREATE = Closed(
    optional={
        **_CHANGEABLE,
        **dict.fromkeys(("environment", "stream_options"), dict),
        "agent_id": str,
        "events": list,
        "input": (str, list),
        "stream": bool,
    }
)
_AGENT = Closed(
    optional={
        **settings.FIELDS,
        **dict.fromkeys(("id", "object", "name"), str),
        **dict.fromkeys(("created_at", "updated_at"), int),
        **dict.fromkeys(("default_environment", "metadata"), dict),
    }
)
_AGENT_CHANGE = Closed(optional={"model": str, "reasoning": dict, "service_tier": str, "tools": list})


def open_session(world: World, saved: dict[str, SavedAgent], body: Any) -> tuple[Session, list[Item]]:
    """The new session, and the events that it begins with."""
    _CREATE.check(body)
    given = body.get("agent") or {}
    base = _base(saved, body.get("agent_id"), given)
    agent = {"id": base.id, "name": base.facts.get("name"), **settings.merged(base.settings, given, "agent")}
    environment = _environment(base, body.get("environment"), given.get("default_environment"))
    events = inputs.initial_events(body)
    needs_input = environment["type"] == "none" or (body.get("stream") and environment["type"] != "self_hosted")
    if needs_input and not any(event["type"] == inputs.MESSAGE for event in events):
        raise Rejected("Missing required parameter: 'input'.", "input", "missing_required_parameter")
    if body.get("stream_options") is not None and not body.get("stream"):
        raise Rejected("'stream_options' is only allowed when 'stream' is true.", "stream_options")
    session = Session(world, agent, environments.provisioned(environment))
    session.facts |= _facts(body)
    return session, events


def change_session(session: Session, body: Any) -> None:
    Closed(optional=_CHANGEABLE).check(body)
    given = body.get("agent") or {}
    _AGENT_CHANGE.check(given, "agent")
    facts = _facts(body)
    session.agent = settings.merged(session.agent, given, "agent")
    session.facts |= facts


def _base(saved: dict[str, SavedAgent], agent_id: str | None, given: Item) -> SavedAgent:
    _AGENT.check(given, "agent")
    if given.get("id") is not None:
        if agent_id is not None or given.get("object") != "agent":
            raise Rejected("With 'agent.id', include 'agent.object' and omit 'agent_id'.", "agent.id")
        agent_id = given["id"]
    if agent_id is not None:
        return find(saved, agent_id, "agent")
    if given.get("model") is None:
        raise Rejected("Provide 'agent_id', or an 'agent' with a model.", "agent.model", "missing_required_parameter")
    return SavedAgent(new_id("agent"))


def _environment(base: SavedAgent, own: Item | None, agents: Item | None) -> Item:
    if own is not None and agents is not None:
        raise Rejected("Supply at most one of 'environment' and 'agent.default_environment'.", "environment")
    if (given := own if agents is None else agents) is not None:
        return environments.merged(base.environment, given, "environment")
    if base.environment is None:
        message = "Missing required parameter: 'environment'. The agent has no default environment."
        raise Rejected(message, "environment", "missing_required_parameter")
    return base.environment


def _facts(body: Item) -> Item:
    check_metadata(body.get("metadata"))
    empty: Item = {"metadata": {}, "vault_ids": [], "review": "none", "expires_after": None}
    facts = {name: body[name] or empty[name] for name in body.keys() & empty.keys()}
    check_one_of(facts.get("review", "none"), "review", "none", "auto_review")
    if "spend_control" in body:
        control = body["spend_control"] or {}
        Closed(optional={"limit": int}).check(control, "spend_control")
        if control.get("limit") is not None and control["limit"] < 1:
            raise Rejected("Invalid 'spend_control.limit': expected positive cents.", "spend_control.limit")
        facts["spend_control"] = {"limit": control.get("limit"), "consumed": None}
    return facts
