"""The digest by which a call is known again."""

from contextlib import suppress
from hashlib import sha256

from msgspec import Raw
from msgspec.structs import replace

from gateway.facts import jsontext
from gateway.model.items import Call, Json


def call_digest(call: Call) -> str:
    """Returns a digest that is the same for a call that an application has parsed and written out again."""
    return sha256(jsontext.canonical([call.call_id, call.tool, Raw(_canonical(call))])).hexdigest()[:32]


def ready_for_digests(call: Call) -> Call:
    """Returns the call with the slow part of its digests done, so that a transaction need not do it."""
    return replace(call, canonical=_canonical(call))


def as_written(call: Call) -> Json:
    """Returns what `jsontext.canonical` encodes as it does the call's arguments, and sooner."""
    return Raw(call.canonical) if call.canonical and not isinstance(call.arguments, str) else call.arguments


def _canonical(call: Call) -> bytes:
    if call.canonical:
        return call.canonical
    if isinstance(call.arguments, str):
        with suppress(jsontext.Unreadable):
            return jsontext.canonical(jsontext.loads(call.arguments.encode()))
    return jsontext.canonical(call.arguments)
