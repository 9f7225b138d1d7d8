import pytest

from tests.support.canned import new_id
from tests.support.dialogue import Dialogue
from tests.support.gateway import Gateway
from tests.support.staff import CONFIG, AdminClient

TIERS = [
    {"unless": {"amount": {"max": 100}}},
    {"unless": {"amount": {"max": 1000}}, "approvers": ["group:finance"], "count": 2},
]
BOTH = {"callers": ["direct", "programmatic"]}
POLICY = {
    "tools": {
        "look": {**BOTH, "effect": "read"},
        "mail": {},
        "refund": {**BOTH, "effect": "write", "approval": TIERS},
        "builtin:web_search": {"effect": "read"},
        "mcp:tickets.search": {"effect": "read"},
    },
    "mcp_servers": {"tickets": {"hosts": ["t.invalid"]}},
}


@pytest.fixture(scope="package")
def gateway(puppet, tmp_path_factory):
    config = CONFIG | {"upstreams": {"anthropic": puppet.url.removesuffix("/v1")}}
    gateway = Gateway(tmp_path_factory.mktemp("gateway"), puppet.url, POLICY, config=config).start()
    yield gateway
    gateway.kill()


@pytest.fixture
def admin(gateway):
    admin = AdminClient(gateway)
    yield admin
    for block in admin.listed("blocks"):
        admin.lift(block["id"])
    for hold in admin.listed("holds"):
        AdminClient(gateway, "ada").decide(hold, "reject")


@pytest.fixture
def begin(gateway, puppet, transport):
    def begin(tools=("look", "mail", "refund"), tenant="acme", user=None):
        user, headers = user or new_id("user"), {"x-ptc-tenant": tenant} if tenant else {}
        named = {"metadata": {"user_id": user}} if "messages" in transport else {"user": user}
        dialogue = Dialogue(gateway, puppet, list(tools), transport, headers=headers, **named)
        return dialogue.fork(user=user).add("See to it.")

    return begin
