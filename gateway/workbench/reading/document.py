"""What the terminal and the page both show."""

from collections.abc import Sequence
from typing import NamedTuple

from gateway.facts import units


class Bar(NamedTuple):
    """Where it starts and how wide it is, as shares of its chart."""

    tone: str
    start: float
    width: float


class Row(NamedTuple):
    cells: Sequence[str]
    bars: Sequence[Bar] = ()
    tone: str = ""


class Table(NamedTuple):
    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Row]
    kind: str = "figures"
    """Or `comparison`, `steps` or `words`."""
    legend: Sequence[tuple[str, str]] = ()


class Document(NamedTuple):
    title: str
    facts: Sequence[tuple[str, str]]
    figures: Sequence[tuple[str, str]]
    warnings: Sequence[str]
    tables: Sequence[Table]


def dollars(amount: float) -> str:
    return "<$0.0001" if 0 < amount < 0.00005 else units.dollars(amount)


def elapsed(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.1f} s" if 1000 <= milliseconds < 60_000 else units.duration(milliseconds / 1000)


def period(start: str, end: str) -> str:
    first, last = (moment[:19].replace("T", " ") for moment in (start, end))
    return f"{first} to {last.removeprefix(first[:11])} UTC"
