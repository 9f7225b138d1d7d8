"""`Rules` is a user's own Rego once it is compiled. The constants here say what such rules may be."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from gateway.model.approvers import MOST_APPROVALS
from gateway.model.items import Json
from gateway.policy.inputs import PHASES
from gateway.policy.rego.places import RulePlace

RESERVED = ("policy", "standard", "ptc_gateway", "system")
"""The first names under `data` that no package or key of a user's may have."""

ENTRYPOINT = "ptc_gateway/own/answers"
SETS = {phase: ("deny", "stop", "hold") if phase == "call" else ("deny", "stop") for phase in PHASES}

VERDICT_KEYS = ("code", "message", "msg", "mode")
HOLD_KEYS = (*VERDICT_KEYS, "approvers", "count")

TIER_FORM = (
    f"A hold's `approvers` must be a list of names, and its `count` a whole number from 1 to {MOST_APPROVALS} "
    "that they can reach."
)

GENERATED = "ptc_gateway"
"""The modules that the gateway adds to a user's are in this folder."""


class Rules(Struct, frozen=True, kw_only=True):
    sources: dict[str, str]
    """The user's files, by relative path."""
    data: dict[str, Json]
    sets: dict[str, list[str]]
    """For each phase that has rules, the sets that they add to."""
    read_outline: list[str]
    """The phases whose rules read what a parse of a program's source shows."""
    read_sources: bool = False
    """Some rule reads where a call's values came from."""
    places: tuple[RulePlace, ...] = ()
    wasm: bytes | None = None

    def modules(self) -> dict[str, str]:
        return modules_of(self.sources)

    def where(self, root: Path, text: str) -> str:
        """Returns `path:line` of the first line of code that has this text."""
        for name, source in self.sources.items():
            for number, line in enumerate(source.splitlines(), 1):
                if text in line and not line.lstrip().startswith("#"):
                    return f"{root / name}:{number}"
        return str(root)


def modules_of(sources: Mapping[str, str]) -> dict[str, str]:
    """Adds the gateway's entry point, and empty sets that make a `deny` of any other shape a compile error."""
    stubs = {
        f"{GENERATED}/{phase}.rego": f"package rules.{phase}\n"
        + "".join(f"\n{name} contains member if some member in []\n" for name in names)
        for phase, names in SETS.items()
    }
    entry = Path(__file__).with_name("own.rego").read_text()
    return {**{f"own/{name}": text for name, text in sources.items()}, **stubs, f"{GENERATED}/own.rego": entry}
