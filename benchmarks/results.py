"""What a part is given, and what it returns. `Results` is also the saved JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from benchmarks.contenders import Contender

Row = dict[str, float | None]
"""By column heading. None is a figure that was not measured."""


@dataclass(frozen=True)
class Run:
    scratch: Path
    peers: tuple[Contender, ...] = ()
    rounds: int = 8
    requests: int = 150
    clients: int = 16
    seconds: float = 1.5
    programs: int = 10_000
    keys: int = 1_000_000
    streams: int = 1000
    events: int = 1_000_000
    inputs: tuple[str, ...] = ()
    """The inputs of `stalls` to run. By default, all."""
    percent: int = 100


@dataclass(frozen=True)
class Target:
    measure: str
    figure: float
    bound: str
    verdict: Literal["met", "missed"]


@dataclass(frozen=True)
class Outcome:
    title: str
    rows: dict[str, Row]
    targets: list[Target]


@dataclass(frozen=True)
class Results:
    command: str
    machine: str
    versions: dict[str, str]
    skipped: dict[str, str]
    parts: dict[str, Outcome]

    def save(self, path: Path) -> None:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def at_most(measure: str, figure: float, limit: float) -> Target:
    return Target(measure, figure, f"at most {limit}", "met" if figure <= limit else "missed")


def under(measure: str, figure: float, limit: float) -> Target:
    return Target(measure, figure, f"under {limit}", "met" if figure < limit else "missed")
