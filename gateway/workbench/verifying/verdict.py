"""What `audit verify` found, as data and as text."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from gateway.facts.units import counted
from gateway.facts.visible import one_line

_MOST_SHOWN = 20

Kind = Literal["edited", "removed", "inserted", "reordered", "forked", "unknown_key"]


class Problem(Struct):
    kind: Kind
    file: str
    line: int
    instance: str | None
    sequence: int | None
    message: str


class Gap(Struct):
    """Events that the log lacks, and that a signed `audit.gap` event accounts for."""

    first_sequence: int
    last_sequence: int
    sinks: tuple[str, ...]
    file: str
    line: int


class ChainSummary(Struct):
    instance: str
    first_sequence: int
    last_sequence: int = 0
    last_mac: str = ""
    events: int = 0
    key_ids: list[str] = []
    starts_mid_chain: bool = False
    checkpoint: int | None = None
    """The latest sequence that a checkpoint confirmed."""
    gaps: list[Gap] = []


class Verdict(Struct):
    ok: bool
    events: int
    repeats: int
    torn_lines: int
    read_to_end: bool
    chains: list[ChainSummary]
    problems: list[Problem]
    """In the order of the log."""


def span(first: int, last: int) -> str:
    return f"event {first}" if first == last else f"events {first} to {last}"


def describe(verdict: Verdict) -> str:
    """A forged line chooses some of these words, so none may start a line or steer a terminal."""
    return "\n".join(map(one_line, _lines(verdict)))


def _lines(verdict: Verdict) -> Iterator[str]:
    for problem in verdict.problems[:_MOST_SHOWN]:
        yield f"{problem.file}:{problem.line}: {problem.kind.replace('_', ' ')}: {problem.message}"
    if len(verdict.problems) > _MOST_SHOWN:
        yield f"... and {len(verdict.problems) - _MOST_SHOWN} more, which --json lists."
    if not verdict.read_to_end:
        yield "There are too many problems to go on, so the rest of the log was not read."
    for chain in verdict.chains:
        yield f"{chain.instance}: {span(chain.first_sequence, chain.last_sequence)}, key {', '.join(chain.key_ids)}"
        if chain.starts_mid_chain:
            yield f"  The log starts mid-chain: nothing before event {chain.first_sequence} was checked."
        for gap in chain.gaps:
            lost = f"{span(gap.first_sequence, gap.last_sequence)}, dropped for {', '.join(gap.sinks)}"
            yield f"  Declared gap: {lost} ({gap.file}:{gap.line})."
        if chain.checkpoint is None:
            yield "  No checkpoint confirms its end, so events cut from the end would not show."
        else:
            yield f"  A checkpoint confirms event {chain.checkpoint}. Events cut after that would not show."
    gaps = sum(len(chain.gaps) for chain in verdict.chains)
    counts = {"problem": len(verdict.problems), "authentic event": verdict.events, "declared gap": gaps}
    counts |= {"repeat": verdict.repeats, "torn line": verdict.torn_lines}
    totals = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    yield f"{'Verified' if verdict.ok else 'NOT VERIFIED'}: {totals}."
