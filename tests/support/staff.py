"""Approvers of several kinds, and the admin API as each of them uses it."""

from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

from tests.support.dialogue import http
from tests.support.gateway import eventually


def token(name):
    return f"token-of-{name}"


def approver(name, **fields):
    return {"name": name, "token_sha256": sha256(token(name).encode()).hexdigest(), **fields}


CONFIG = {
    "approvers": [
        approver("on-call"),
        approver("ada", groups=["finance"]),
        approver("Ada", groups=["finance"]),
        approver("bo", groups=["finance"]),
        approver("acme-desk", tenants=["acme", 7]),
    ]
}

meanwhile = ThreadPoolExecutor(4).submit


class AdminClient:
    def __init__(self, gateway, name="on-call"):
        self.gateway, self.name = gateway, name

    def __call__(self, method, path, **body):
        headers = {"authorization": f"Bearer {token(self.name)}"}
        return http().request(method, self.gateway.admin + path, headers=headers, json=body or None)

    def listed(self, path):
        return self("GET", f"/api/{path}").raise_for_status().json()["data"]

    def hold_of(self, client):
        """Waits for the one hold that is pending for this client."""
        [hold] = eventually(lambda: [one for one in self.listed("holds") if one["principal"] == client.principal])
        return hold

    def decide(self, hold, word="approve"):
        """Returns the hold's status, or the code of the refusal."""
        answer = self("POST", f"/api/holds/{hold['id']}/{word}").json()
        return answer["error"]["code"] if "error" in answer else answer["status"]

    def block(self, **names):
        reply = self("POST", "/api/blocks", reason="Incident 12", **names)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def lift(self, id):
        self("DELETE", f"/api/blocks/{id}").raise_for_status()
