"""What the store asks of a database."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

T = TypeVar("T")


class Failure(Exception):
    """The transaction may not have committed. The message is safe to log."""


class Access(NamedTuple):
    kind: Literal["exclusive", "scoped", "apart", "read", "long read"]
    """An exclusive transaction runs beside no scoped one. The rest wait for neither, and long reads take turns."""
    names: tuple[str, ...] = ()
    """Transactions that share a name run one at a time."""


class Connection(Protocol):
    """Inside one transaction. SQL has `?` for a parameter, and must suit both databases."""

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]: ...

    def write(self, sql: str, parameters: Sequence[object] = ()) -> None:
        """Costs no round trip: it goes with the next `execute`, or with the commit."""

    def insert(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """As `write`, for each of these rows. The statement ends its `VALUES` with one row of parameters."""

    def lock(self, names: Collection[str]) -> None:
        """Until the transaction ends."""

    def give_way(self) -> None:
        """Lets other requests go on, if the transaction has run for a while. It keeps its locks."""


class Backend(Protocol):
    async def run(self, body: Callable[[Connection], T], access: Access, committed: Callable[[T], None]) -> T:
        """`committed` is called on the event loop, even if the caller has been cancelled."""

    def close(self) -> None: ...
