"""These functions write Markdown for the generated parts of the manual."""

import json
from collections.abc import Iterable, Sequence


def code(value: object) -> str:
    """Return a code span. Anything but a string is spelt as JSON, which YAML reads too."""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def codes(values: Iterable[object]) -> str:
    return ", ".join(map(code, values))


def one_line(text: str) -> str:
    return " ".join(text.split())


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(one_line(cell).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {one_line(item)}" for item in items)
