"""A shop with priced tools and two tenants, for tests of the figures that the console and the report give."""

import json
import threading
from concurrent.futures import Future
from contextlib import contextmanager, suppress

import httpx
import openai
from typer.testing import CliRunner

from gateway.cli import cli
from gateway.simulator import Script, Simulator, serving
from tests.support.applications import Python
from tests.support.canned import new_id
from tests.support.gateway import Gateway, eventually
from tests.support.staff import CONFIG, AdminClient, token

PRICES = {"look": 0.01, "refund": 0.25, "wire": 2.0}
_BOTH = {"callers": ["direct", "programmatic"]}
POLICY = {
    "tools": {
        "look": {**_BOTH, "effect": "read", "cost_usd": PRICES["look"]},
        "refund": {**_BOTH, "effect": "write", "cost_usd": PRICES["refund"], "arguments": {"amount": {"max": 100}}},
        "wire": {**_BOTH, "effect": "write", "cost_usd": PRICES["wire"], "approval": "required"},
    },
    "budgets": {"program": {"calls": 6, "cost_usd": 100}, "run": {"cost_usd": 100, "wall_time": "1h"}},
}
TOOLS = [
    {"type": "programmatic_tool_calling"},
    *(
        {"type": "function", "name": name, "parameters": {"type": "object"}, "allowed_callers": _BOTH["callers"]}
        for name in (*PRICES, "unlisted")
    ),
]
LOOK, REFUND, TOO_MUCH, WIRE = ("look", {}), ("refund", {"amount": 5}), ("refund", {"amount": 500}), ("wire", {})


class Shop:
    def __init__(self, gateway, simulator):
        self.gateway, self.admin, self.ran = gateway, AdminClient(gateway), []
        self._simulator, self._turns = simulator, []

    def ask(self, *batches, direct=False, tenant="acme", key="key", pause=None):
        """Starts an application whose model makes these batches of calls. Each tool waits for `pause`, an event."""
        if direct:
            steps = [{"calls": [{"name": name, "arguments": given} for name, given in batch]} for batch in batches]
        else:
            made = (", ".join(f"tools.{name}({json.dumps(given)})" for name, given in batch) for batch in batches)
            steps = [{"program": "".join(f"await Promise.all([{calls}]);" for calls in made) + "text('done');"}]
        user, asking = new_id("user"), Future()
        self._turns.append({"when": user, "steps": steps})
        self._simulator.script = Script.model_validate({"turns": self._turns})

        def tool(name):
            return lambda **_: (self.ran.append((tenant, name)), pause and pause.wait(60), "done")[-1]

        tools, fields = {name: tool(name) for name in PRICES}, {"user": user, "extra_headers": {"x-ptc-tenant": tenant}}
        asking.user, asking.application = user, Python(self.gateway.url, TOOLS, tools, api_key=key, fields=fields)

        def run():
            with suppress(openai.APIError):
                asking.application.ask(user)
            asking.set_result(None)

        threading.Thread(target=run, daemon=True).start()
        return asking

    def holds(self, asking):
        """Waits for its pending holds. There are none if it has ended."""
        eventually(lambda: asking.done() or self.admin.listed(f"holds?user={asking.user}"))
        return self.admin.listed(f"holds?user={asking.user}")

    def program(self, asking):
        return eventually(lambda: self.admin.listed(f"programs?user={asking.user}"))[0]

    @contextmanager
    def leaving(self, *calls):
        """Gives the holds of one response, whose application has hung up when the block ends."""
        user = new_id("user")
        steps = [{"calls": [{"name": name, "arguments": given} for name, given in calls]}]
        self._turns.append({"when": user, "steps": steps})
        self._simulator.script = Script.model_validate({"turns": self._turns})
        body = {"model": "gpt-5.6-sol", "input": user, "user": user, "tools": TOOLS, "stream": True}
        headers = {"authorization": "Bearer key", "x-ptc-tenant": "acme"}
        with httpx.stream("POST", f"{self.gateway.url}/responses", json=body, headers=headers, verify=False):
            yield eventually(lambda: self.admin.listed(f"holds?user={user}"))
        eventually(lambda: not self.admin.listed(f"holds?user={user}"))

    def page(self, path, name="on-call"):
        headers = {"authorization": f"Bearer {token(name)}"}
        return httpx.get(self.gateway.admin + path, headers=headers, verify=False).raise_for_status().text

    def overview(self, name="on-call"):
        return AdminClient(self.gateway, name)("GET", "/api/overview").raise_for_status().json()

    def report(self, *flags, log=None):
        self.gateway.events()
        words = ["audit", "report", str(log or self.gateway.audit_file), "--format", "json", *flags]
        return json.loads(CliRunner().invoke(cli, words, catch_exceptions=False).stdout)


@contextmanager
def opened_shop(folder, *flags, **config):
    simulator = Simulator(Script(turns=[]))
    with serving(simulator) as url:
        gateway = Gateway(folder, url, POLICY, *flags, config=CONFIG | config)
        try:
            yield Shop(gateway.start(), simulator)
        finally:
            gateway.kill()
