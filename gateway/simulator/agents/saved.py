"""The routes of saved agents."""

import time
from dataclasses import dataclass, field
from typing import Any

from starlette.requests import Request
from starlette.routing import Route

from gateway.simulator.agents import environments, settings
from gateway.simulator.checks import Closed, check_metadata
from gateway.simulator.endpoint import Router
from gateway.simulator.errors import find
from gateway.simulator.items import Item, new_id
from gateway.simulator.pages import page

_FIELDS = {**settings.FIELDS, "name": str, "metadata": dict, "default_environment": dict}


@dataclass(frozen=True)
class SavedAgent:
    id: str
    settings: Item = field(default_factory=dict)
    environment: Item | None = None
    facts: Item = field(default_factory=dict)

    @property
    def tools(self) -> list[Item]:
        return list(self.settings["tools"])

    def changed(self, body: Item) -> "SavedAgent":
        check_metadata(body.get("metadata"))
        now = int(time.time())
        facts = {"name": None, "metadata": {}, "created_at": now, **self.facts, "updated_at": now}
        facts |= {name: body[name] or empty for name, empty in (("name", None), ("metadata", {})) if name in body}
        environment = self.environment
        if "default_environment" in body:
            given = body["default_environment"]
            environment = None if given is None else environments.merged(environment, given, "default_environment")
        return SavedAgent(self.id, settings.merged(self.settings, body, saved=True), environment, facts)

    def shown(self) -> Item:
        return {
            "id": self.id,
            "object": "agent",
            **settings.shown(self.settings, saved=True),
            "default_environment": self.environment and environments.shown(self.environment),
            **self.facts,
        }


class SavedRoutes:
    def __init__(self, saved: dict[str, SavedAgent]) -> None:
        self._saved = saved

    def at(self, router: Router, root: str) -> list[Route]:
        return [
            router.route("POST", root, self._create),
            router.route("GET", root, self._list),
            router.route("POST", root + "/{agent}", self._update),
            router.route("GET", root + "/{agent}", self._read),
        ]

    async def _create(self, request: Request, body: Any) -> Item:
        Closed({"model": str}, _FIELDS).check(body)
        return self._save(SavedAgent(new_id("agent")).changed(body))

    async def _update(self, request: Request, body: Any) -> Item:
        Closed(optional=_FIELDS).check(body)
        return self._save(find(self._saved, request.path_params["agent"], "agent").changed(body))

    async def _read(self, request: Request, body: None) -> Item:
        return find(self._saved, request.path_params["agent"], "agent").shown()

    async def _list(self, request: Request, body: None) -> Item:
        return page((agent.shown() for agent in self._saved.values()), request.query_params)

    def _save(self, agent: SavedAgent) -> Item:
        self._saved[agent.id] = agent
        return agent.shown()
