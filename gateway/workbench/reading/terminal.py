"""A document on a terminal. All text goes in as `Text`, which Rich reads no markup in."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from gateway.facts.visible import one_line
from gateway.workbench.reading.document import Document, Table

_STYLES = {"good": "green", "bad": "red", "warn": "yellow", "quiet": "dim"}
PIPE_WIDTH = 160


def print_document(document: Document, console: Console) -> None:
    console.print(Text(one_line(document.title), "bold"))
    for name, value in document.facts:
        console.print(Text.assemble((f"{name}: ", "dim"), one_line(value)))
    figures = (Text.assemble((f"{name}: ", "dim"), (value, "bold")) for name, value in document.figures)
    console.print(Text("   ").join(figures))
    for warning in document.warnings:
        console.print(Text(one_line(warning), "yellow"))
    for table in document.tables:
        console.print(Text(f"\n{one_line(table.title)}", "bold"))
        if table.note:
            console.print(Text(table.note, "dim"))
        console.print(_grid(table, is_wide=console.width >= 100))


def _grid(table: Table, *, is_wide: bool) -> Grid:
    """A narrow terminal folds a cell. It never cuts one, which would hide a digit or the end of a name."""
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1 if is_wide else 0))
    is_numeric, last = table.kind in ("figures", "comparison"), len(table.headings) - 1
    for place, heading in enumerate(table.headings):
        is_number = is_numeric and place > 0
        whole = table.kind == "steps" and place in (0, 2)
        grid.add_column(heading, justify="right" if is_number else "left", overflow="fold", no_wrap=whole)
    for row in table.rows:
        texts = [one_line(cell) for cell in row.cells]
        cells = [*map(Text, texts[:last]), Text("\n".join(texts[last:]))]
        cells[2 if table.kind == "steps" else 0].stylize(_STYLES.get(row.tone, ""))
        grid.add_row(*cells)
    return grid
