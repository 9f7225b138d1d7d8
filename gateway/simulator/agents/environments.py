"""Execution environments. They are checked and shown back, but nothing ever runs in one."""

from gateway.simulator.checks import (
    Closed,
    check_one_of,
    check_shape,
    check_variant,
)
from gateway.simulator.items import Item, new_id

_TYPES = {
    "none": Closed(),
    "openai_hosted": Closed(
        optional={
            **dict.fromkeys(("capability_directories", "files", "plugins", "setup_commands", "skills"), list),
            **dict.fromkeys(("desktop", "env", "network", "packages"), dict),
            **dict.fromkeys(("container_size", "environment_id", "environment_template_id"), str),
        }
    ),
    "self_hosted": Closed({"workspace_directory": str}, {"capability_directories": list}),
}


def merged(held: Item | None, given: Item, where: str) -> Item:
    """Within one type, an omitted or null field is kept. Another type replaces the whole."""
    check_variant(given, where, _TYPES)
    if (network := given.get("network")) is not None:
        check_shape(network, f"{where}.network", {"access": str}, {"allowed_domains": list, "blocked_domains": list})
        check_one_of(network["access"], f"{where}.network.access", "enabled", "disabled", "restricted")
    kept = held if held and held["type"] == given["type"] else {}
    return kept | {name: value for name, value in given.items() if value is not None}


def shown(environment: Item) -> Item:
    if environment["type"] == "none":
        return environment
    common = {"type": environment["type"], "capability_directories": environment.get("capability_directories", [])}
    if environment["type"] == "self_hosted":
        return common | {"workspace_directory": environment["workspace_directory"]}
    network = environment.get("network", {"access": "enabled"})
    return common | {
        "network": {"access": network["access"], "allowed_domains": network.get("allowed_domains") or []},
        "packages": {name: environment.get("packages", {}).get(name) or [] for name in ("npm", "python", "system")},
        **{name: [] for name in ("files", "plugins", "skills")},
    }


def provisioned(environment: Item) -> Item:
    if environment["type"] == "none":
        return environment
    remote = {"remote_url": "wss://simulator.invalid"} if environment["type"] == "self_hosted" else {}
    return {"id": environment.get("environment_id") or new_id("env"), **shown(environment), **remote}
