"""This module reads the tree of `ptc-gateway`'s commands."""

from collections.abc import Iterator

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from gateway.cli import cli


def commands() -> dict[str, TyperCommand]:
    """Return each command by the words that call it, such as `policy check`."""

    def walk(words: tuple[str, ...], command: object) -> Iterator[tuple[str, TyperCommand]]:
        if isinstance(command, TyperGroup):
            for word, inner in command.commands.items():
                yield from walk((*words, word), inner)
        elif isinstance(command, TyperCommand):
            yield " ".join(words), command

    return dict(walk((), typer.main.get_command(cli)))


def flags(command: TyperCommand) -> dict[str, TyperOption]:
    return {str(param.name): param for param in command.params if isinstance(param, TyperOption)}
