"""An agent's settings, which a saved agent, a session and an automation each hold a copy of."""

from gateway.simulator.agents import tools
from gateway.simulator.checks import Shape
from gateway.simulator.items import Item

FIELDS: Shape = {
    "model": str,
    "instructions": str,
    "service_tier": str,
    "tools": list,
    **dict.fromkeys(("compaction", "experimental", "multi_agent", "reasoning", "text"), dict),
}
_DEFAULTS: Item = {
    "instructions": None,
    "multi_agent": {"enabled": False, "max_concurrent_subagents": None},
    "reasoning": {"effort": None, "summary": None},
    "service_tier": "auto",
    "text": {"format": {"type": "text"}, "verbosity": "medium"},
    "tools": [],
}


def merged(held: Item, given: Item, where: str = "", saved: bool = False) -> Item:
    """An omitted setting is kept, and a null one goes back to its default."""
    tools.check(given.get("tools"), f"{where}.tools".lstrip("."), saved)
    settings = _DEFAULTS | held
    if given.get("model") is not None:
        settings["model"] = given["model"]
    for name in given.keys() & _DEFAULTS.keys():
        default, value = _DEFAULTS[name], given[name]
        settings[name] = default if value is None else default | value if isinstance(default, dict) else value
    return settings


def shown(settings: Item, saved: bool = False) -> Item:
    return settings | {"tools": tools.shown(settings["tools"], saved)}
