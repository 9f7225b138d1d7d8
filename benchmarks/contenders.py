"""The proxies that are measured, and how to tell that each did its work."""

import json
import secrets
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

SERVERS = (sys.executable, "-m", "benchmarks.servers")
POLICY = Path(__file__).with_name("policy")
KEY = f"sk-{secrets.token_hex()}"
"""What every client sends. LiteLLM checks it, and the others forward it."""


class Invalid(Exception):
    """The run did not do what it set out to measure, so it has no figures."""


@dataclass(frozen=True)
class Contender:
    name: str
    command: tuple[str, ...]
    """`{port}`, `{admin_port}`, `{upstream}`, `{upstream_port}` and `{folder}` are filled in."""
    ready: str = "http://127.0.0.1:{port}/readyz"
    check: Callable[[Path, int], None] | None = None
    """Given its folder and the number of calls that it has carried."""
    config: Path | None = None
    """Copied into its folder, with `$port` and the others filled in."""
    environment: tuple[tuple[str, str], ...] = ()
    slowness: int = 1
    """Divides the requests in its turn, to keep the run short."""
    version: str = ""


def audited(folder: Path, name: str) -> list[dict[str, Any]]:
    """Returns the events of this name in a gateway's audit file."""
    *lines, _unfinished = (folder / "audit.jsonl").read_bytes().split(b"\n")
    events = (json.loads(line) for line in lines if name.encode() in line)
    return [event for event in events if event["event"] == name]


def check_audit(folder: Path, calls: int, patience: float = 10, held: int = 0) -> None:
    """Every call was judged afresh, allowed under enforcement, and written to the file. `held` others still wait."""
    deadline = time.monotonic() + patience
    while True:
        decided = audited(folder, "call.decided")
        if len(decided) >= calls + held or time.monotonic() >= deadline:
            break
        time.sleep(0.2)
    allowed = {event["call_id"] for event in decided if event["verdict"] == "allow" and event["enforced"]}
    if not len(allowed) == len(decided) - held == calls:
        raise Invalid(f"of {calls + held} calls, the audit file decides {len(decided)} and allows {len(allowed)}")


def write_policy(scratch: Path, additions: dict[str, Any]) -> Path:
    """Returns a folder with the usual policy, and these keys merged into it."""

    def merged(base: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
        return base | {key: merged(base[key], value) if key in base else value for key, value in more.items()}

    (folder := scratch / "policy").mkdir()
    (folder / "policy.yaml").write_text(json.dumps(merged(YAML(typ="safe").load(POLICY / "policy.yaml"), additions)))
    return folder


def gateway(name: str, policy: Path, *flags: str, held: int = 0) -> Contender:
    command = (
        *(sys.executable, "-m", "gateway", "serve", "--policy", str(policy), "--upstream", "{upstream}"),
        *("--anthropic-upstream", "{upstream}"),
        *("--listen", "127.0.0.1:{port}", "--admin-listen", "127.0.0.1:{admin_port}"),
        *("--state", "{folder}/state.db", "--audit-file", "{folder}/audit.jsonl", *flags),
    )
    return Contender(name, command, "http://127.0.0.1:{admin_port}/readyz", partial(check_audit, held=held))


DIRECT = Contender("no proxy", ())
"""The upstream itself, which added latency is counted from."""
PASS_THROUGH = Contender("starlette pass-through", (*SERVERS, "pass-through", "{port}", "{upstream}"))
GATEWAY = gateway("ptc-gateway", POLICY)
