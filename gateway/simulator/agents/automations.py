"""The routes of automations. They are stored and never fire."""

import time
from typing import Any

from starlette.requests import Request
from starlette.routing import Route

from gateway.simulator.agents import environments, inputs, settings
from gateway.simulator.agents.saved import SavedAgent
from gateway.simulator.agents.session import Session
from gateway.simulator.checks import (
    Closed,
    Shape,
    check_metadata,
    check_variant,
)
from gateway.simulator.endpoint import Router
from gateway.simulator.errors import Rejected, find
from gateway.simulator.items import Item, new_id
from gateway.simulator.pages import page

_COMMON: Shape = {"name": str, "target": dict}
_TYPES = {
    "periodic": Closed({**_COMMON, "expression": str, "timezone": str}, {"metadata": dict}),
    "once": Closed({**_COMMON, "run_at": int}, {"metadata": dict}),
}
_TARGETS = {
    "new_session": Closed(
        {"environment": dict, "input": list}, {"agent": dict, "agent_id": str, "metadata": dict, "vault_ids": list}
    ),
    "existing_session": Closed({"instructions": str, "session_id": str}),
}


class AutomationRoutes:
    def __init__(self, saved: dict[str, SavedAgent], sessions: dict[str, Session], held: dict[str, Item]) -> None:
        self._saved = saved
        self._sessions = sessions
        self._held = held

    def at(self, router: Router, root: str) -> list[Route]:
        return [
            router.route("POST", root, self._create),
            router.route("GET", root, self._list),
            router.route("POST", root + "/{automation}", self._update),
            router.route("GET", root + "/{automation}", self._read),
        ]

    async def _create(self, request: Request, body: Any) -> Item:
        check_variant(body, "", _TYPES)
        facts = {"object": "agent.automation", "created_at": int(time.time()), "created_by": {"type": "developer"}}
        return self._save({"id": new_id("auto"), "status": "active", "metadata": {}, **facts}, body)

    async def _update(self, request: Request, body: Any) -> Item:
        held = find(self._held, request.path_params["automation"], "automation")
        shape = _TYPES[held["type"]]
        Closed(optional=shape.required | shape.optional).check(body)
        if body.get("target") and body["target"].get("type") != held["target"]["type"]:
            raise Rejected("An automation's target must keep its type.", "target.type", "invalid_value")
        return self._save(held, body)

    async def _read(self, request: Request, body: None) -> Item:
        return _shown(find(self._held, request.path_params["automation"], "automation"))

    async def _list(self, request: Request, body: None) -> Item:
        return page(map(_shown, self._held.values()), request.query_params)

    def _save(self, held: Item, body: Item) -> Item:
        check_metadata(body.get("metadata"))
        automation = held | {name: value for name, value in body.items() if value is not None}
        if body.get("target") is not None:
            automation["target"] = self._target(body["target"])
        self._held[automation["id"]] = automation
        return _shown(automation)

    def _target(self, target: Item) -> Item:
        check_variant(target, "target", _TARGETS)
        if target["type"] == "existing_session":
            find(self._sessions, target["session_id"], "session")
            return target
        inputs.check_messages(target["input"], "target.input")
        agent, agent_id = target.get("agent"), target.get("agent_id")
        if (agent is None) == (agent_id is None):
            raise Rejected("Provide exactly one of 'target.agent' and 'target.agent_id'.", "target")
        if agent is None:
            find(self._saved, target["agent_id"], "agent")
        else:
            Closed({"model": str}, settings.FIELDS).check(agent, "target.agent")
        return {
            "type": target["type"],
            "agent": agent and settings.merged({}, agent, "target.agent"),
            "agent_id": agent_id,
            "environment": environments.merged(None, target["environment"], "target.environment"),
            "input": [{**message, "type": "message"} for message in target["input"]],
            "metadata": target.get("metadata") or {},
            "vault_ids": target.get("vault_ids") or [],
        }


def _shown(automation: Item) -> Item:
    target = automation["target"]
    if target["type"] == "existing_session":
        return automation
    agent = target["agent"] and settings.shown(target["agent"])
    return automation | {"target": target | {"agent": agent, "environment": environments.shown(target["environment"])}}
