"""What a policy asks of an engine, and how a batch is cut to fit one."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Protocol, TypeVar

import msgspec

from gateway.model.errors import ConfigError, Unavailable
from gateway.model.items import Json

BATCH_BYTES = 96 * 2**10
"""Wasm frees nothing during an evaluation, so a batch beyond this is asked in parts."""

encode = msgspec.json.Encoder(decimal_format="number").encode

T = TypeVar("T")


class Engine(Protocol):
    def ask(self, entrypoint: str, document: Json, shape: type[T]) -> T:
        """Blocks. Raises `Unavailable` unless there is a whole answer of this shape."""

    def close(self) -> None: ...


class ServerDown(ConfigError):
    """The policy itself may be sound, so loading it is worth another try."""


class Undecided(Unavailable):
    """The engine is sound, and has no answer for this input. The other subjects of a batch can be asked again."""

    def __init__(self, builtin: str) -> None:
        cause = f"the embedded engine cannot be sure of OPA's answer to `{builtin}` here"
        super().__init__("POLICY_ERROR", failure(cause).message)
        self.builtin = builtin


def failure(cause: str) -> Unavailable:
    return Unavailable("POLICY_ERROR", f"The policy gave no verdict ({cause}), so nothing was released.")


def in_parts(documents: Iterable[bytes]) -> Iterator[list[msgspec.Raw]]:
    """Yields the documents in batches. There is always at least one, which may be empty."""
    part: list[msgspec.Raw] = []
    size = 0
    for document in documents:
        if part and size + len(document) > BATCH_BYTES:
            yield part
            part, size = [], 0
        part.append(msgspec.Raw(document))
        size += len(document)
    yield part


def one_each(decisions: Sequence[T], subjects: Sized) -> tuple[T, ...]:
    if len(decisions) != len(subjects):
        raise failure("an answer is missing")
    return tuple(decisions)
