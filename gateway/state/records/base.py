"""A record is one row of the store, found by its id."""

import random
import time
from typing import ClassVar

from msgspec import Struct


def new_id(prefix: str) -> str:
    """Ids sort by time, so that new rows land at the end of an index. Knowing one grants nothing."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{random.getrandbits(64):016x}"


class Record(Struct, kw_only=True, omit_defaults=True):
    table: ClassVar[str]
    sealed: ClassVar[bool] = False
    """Whether the record holds a model's or an application's text, and so is encrypted."""

    id: str

    def columns(self) -> dict[str, str | float | None]:
        """What the record is found by, besides its id."""
        return {}
