"""Parses a program with tree-sitter, unless the source would take it quadratic time or memory.

It does so when its lexer reads a stretch over and over, as in `/[/[/[`, and when it recovers from error after error.
The memory goes in one last step, which cannot be stopped. So a trial parse counts the steps that the parser logs.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_RECOVERIES = 100
_RECOVERING = ("resume", "recover", "skip_token")
_STEPS_PER_BYTE = 20
"""Real programs take about 3 steps a byte, and nothing but brackets takes 15."""
_HARMLESS = 512
"""A source of this many bytes is too short to need the trial."""
_CHUNK = 256


def parse(data: bytes, language: str) -> "Node | None":
    from tree_sitter import Parser

    if len(data) > _HARMLESS and not _Trial(data).passes(language):
        return None
    return Parser(_grammar(language)).parse(data).root_node


class _Trial:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._steps_left = _STEPS_PER_BYTE * len(data)
        self._recoveries_left = MAX_RECOVERIES

    def passes(self, language: str) -> bool:
        from tree_sitter import Parser

        try:
            Parser(_grammar(language), logger=self._count).parse(self._read, progress_callback=self._is_spent)
        except ValueError:  # The parse was cancelled.
            return False
        return not self._is_spent()

    def _count(self, _kind: object, step: str) -> None:
        self._steps_left -= 1
        if step.startswith(_RECOVERING):
            self._recoveries_left -= 1

    def _is_spent(self, *_progress: object) -> bool:
        return self._steps_left < 0 or self._recoveries_left < 0

    def _read(self, offset: int, _point: object) -> bytes:
        """Ends the source early, since the parser asks whether to go on only after many tokens."""
        if self._is_spent():
            return b""
        # Whole characters only: after half of one, the lexer reads again, and crashes if the source has ended by then.
        return self._data[offset : offset + _CHUNK].decode(errors="ignore").encode()


@cache
def _grammar(language: str) -> "Language":
    from tree_sitter import Language

    return Language(import_module(f"tree_sitter_{language}").language())
