"""This module lists the audit events and their fields, from the event model."""

from collections.abc import Iterable, Iterator
from types import UnionType

from gateway.audit.events import BlockEvent, Event, Explained, HoldEvent, ProgramEvent, SpendEvent
from gateway.audit.fields import COMMON, DECLARATION
from gateway.audit.schema import event_types, flat_schema
from scripts.markdown import bullets, code, codes

EXPLAINED = ("places", "remedies")


def blocks() -> dict[str, str]:
    return {
        "audit-events": bullets(_event(name, kind) for name, kind in event_types().items()),
        "audit-shared-fields": bullets(_shared()),
        "audit-fields": bullets(f"{codes(names)}: {meaning}" for names, meaning in COMMON.items()),
    }


def _event(name: str, kind: type[Event]) -> str:
    elsewhere = {*EXPLAINED, *(field for names in DECLARATION for field in names)}
    own = [field for field in _own(kind) if field not in elsewhere]
    return f"**{code(name)}**: {kind.__doc__}" + (f" It adds {codes(own)}." if own else "")


def _shared() -> Iterable[str]:
    yield f"Every event has {codes(flat_schema()['properties'])}."
    for base in (ProgramEvent, HoldEvent, SpendEvent, BlockEvent):
        yield f"{_family(base)} events add {codes(_own(base))}."
    yield f"{_family(Explained)} events add [{codes(EXPLAINED)}](#places-and-remedies)."
    yield f"`tool.reviewed` adds the tool's declaration: {codes(name for names in DECLARATION for name in names)}."


def _family(base: type | UnionType) -> str:
    """Return the events of that class, as `hold.*` where all that begin alike are among them."""
    others = {name.partition(".")[0] for name, kind in event_types().items() if not issubclass(kind, base)}
    members = (name.partition(".") for name, kind in event_types().items() if issubclass(kind, base))
    return codes(dict.fromkeys(f"{first}.{rest if first in others else '*'}" for first, _, rest in members))


def _own(kind: type[Event]) -> Iterator[str]:
    inherited = getattr(kind.__base__, "__struct_fields__", ())
    return (field for field in kind.__struct_fields__ if field not in inherited)
