"""Writes results as text: for the terminal, and as Markdown."""

from collections.abc import Collection, Iterator, Sequence

from rich.console import Console
from rich.table import Column, Table

from benchmarks.results import Outcome, Results, Row

_COLOURS = {"met": "green", "missed": "red"}


def number(value: float | None) -> str:
    """Three significant digits, or all the whole ones."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3f}" if abs(value) < 1 else f"{value:#.3g}"


def show(outcome: Outcome, console: Console) -> None:
    headings, *rows = _cells(outcome.rows.items())
    shown = Table("", *(Column(text, justify="right") for text in headings[1:]), title=outcome.title)
    for row in rows:
        shown.add_row(*row)
    console.print(shown)
    for each in outcome.targets:
        verdict = f"[{_COLOURS[each.verdict]}]{each.verdict}[/]"
        console.print(f"{verdict}: {each.measure}: {number(each.figure)} ({each.bound})", soft_wrap=True)


def setting(results: Results) -> str:
    return "; ".join([results.machine, *(f"{name} {version}" for name, version in results.versions.items())])


def markdown(results: Results) -> str:
    targets = [
        [each.measure, each.bound, number(each.figure), each.verdict]
        for outcome in results.parts.values()
        for each in outcome.targets
    ]
    blocks = [
        f"Measured with `{results.command}` on {setting(results)}.",
        *(f"{name} was not installed, and was skipped." for name in results.skipped),
        "\n".join(_table([["Measure", "Target", "Figure", "Verdict"], *targets], "---")),
    ]
    for outcome in results.parts.values():
        blocks += f"### {outcome.title}", table(outcome.rows.items())
    return "\n\n".join(blocks)


def table(rows: Collection[tuple[str, Row]]) -> str:
    return "\n".join(_table(_cells(rows), "--:"))


def _cells(rows: Collection[tuple[str, Row]]) -> list[list[str]]:
    headings = list(dict.fromkeys(heading for _, row in rows for heading in row))
    return [["", *headings], *([name, *(number(row.get(heading)) for heading in headings)] for name, row in rows)]


def _table(cells: Sequence[Sequence[str]], alignment: str) -> Iterator[str]:
    headings, *rows = cells
    for row in (headings, ["---", *[alignment] * (len(headings) - 1)], *rows):
        yield f"| {' | '.join(row)} |"
