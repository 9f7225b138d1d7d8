"""A check's report, for a terminal. Whatever came from a file is shown as text, never as markup."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from gateway.facts.units import counted
from gateway.facts.visible import one_line
from gateway.workbench.checking.check import Report
from gateway.workbench.checking.permissions import Permission
from gateway.workbench.checking.problems import Problem

_COLUMNS = ("Tool", "Declared callers", "Granted callers", "Effect", "Constraints", "Approval")


def errors_text(errors: Iterable[Problem]) -> Iterator[Text]:
    for error in errors:
        yield Text.assemble(f"{one_line(error.place)}: ", ("error", "bold red"), f": {one_line(error.message)}")


def check_text(report: Report) -> Iterator[RenderableType]:
    if report.permissions is not None:
        yield from _review(report.permissions)
    yield from errors_text(report.errors)
    for warning in report.warnings:
        words = f": {one_line(warning.message)} "
        yield Text.assemble(f"{one_line(warning.place)}: ", ("warning", "yellow"), words, (f"[{warning.code}]", "dim"))
    summary = f"{counted(len(report.errors), 'error')}, {counted(len(report.warnings), 'warning')}"
    summary += f", {len(report.accepted)} accepted." if report.accepted else "."
    yield Text(summary + (f" Revision {report.revision}." if report.revision else ""), "green" if report.ok else "red")


def _review(rows: list[Permission]) -> Iterator[RenderableType]:
    table = Table(*(Column(name, overflow="fold") for name in _COLUMNS), box=box.SQUARE, show_lines=True)
    for row in rows:
        is_cut = set(row.granted_callers) != set(row.declared_callers)
        table.add_row(
            _cell([row.tool]),
            _cell(row.declared_callers),
            _cell(row.granted_callers or ["none"], "yellow" if is_cut else ""),
            _cell([row.effect or ""]),
            _cell(row.constraints),
            _cell([row.approval or ""]),
        )
    yield table
    yield from (Text(one_line(f"{row.tool}: {note}")) for row in rows for note in row.notes)
    # In a cell a hash would be folded, and could not be copied.
    if pinnable := {(row.tool, row.definition_sha256): row for row in rows if row.definition_sha256 and row.entry}:
        yield Text("\nTo pin a definition, copy its hash to the tool's `sha256`:")
        for row in pinnable.values():
            yield Text(f"  {row.definition_sha256}  {one_line(row.tool)}{' (has a pin)' if row.pinned else ''}")
    yield Text()


def _cell(lines: Iterable[str], style: str = "") -> Text:
    return Text("\n".join(map(one_line, lines)), style)
