"""The Agents API's routes, and all that it holds."""

from starlette.requests import HTTPConnection

from gateway.simulator.agents.automations import AutomationRoutes
from gateway.simulator.agents.saved import SavedAgent, SavedRoutes
from gateway.simulator.agents.session import Session
from gateway.simulator.agents.sessions import SessionRoutes
from gateway.simulator.agents.world import Behaviour, World
from gateway.simulator.endpoint import Router
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item
from gateway.simulator.service import Service

_BETA = "agents=v1"


class Agents:
    def __init__(self, service: Service) -> None:
        self.saved: dict[str, SavedAgent] = {}
        self.sessions: dict[str, Session] = {}
        self.automations: dict[str, Item] = {}
        service.keeps(self.saved, self.sessions, self.automations)
        router = Router(service, _check_beta)
        self._world = World(service, Behaviour())
        self.routes = [
            *SessionRoutes(self._world, self.saved, self.sessions).at(router, "/v1/agents/sessions"),
            *AutomationRoutes(self.saved, self.sessions, self.automations).at(router, "/v1/agents/automations"),
            # Last, because an agent's id would match the two names above.
            *SavedRoutes(self.saved).at(router, "/v1/agents"),
        ]

    @property
    def behaviour(self) -> Behaviour:
        return self._world.behaviour

    def hang_up(self) -> None:
        """End every open event stream. The sessions go on."""
        for session in list(self.sessions.values()):
            session.feed.hang_up()

    def reset(self) -> None:
        self.hang_up()
        self._world.behaviour = Behaviour()


def _check_beta(request: HTTPConnection) -> None:
    if _BETA not in (name.strip() for name in request.headers.get("openai-beta", "").split(",")):
        raise Rejected(f"The Agents API needs the header 'OpenAI-Beta: {_BETA}'.", None, "invalid_beta")
