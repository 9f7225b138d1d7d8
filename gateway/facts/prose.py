"""Passes over a message's text. Each goes a window at a time, since a thread keeps the GIL for all of one call."""

import re
from collections.abc import Iterator

_WINDOW = 2**17
_WORDS = re.compile(rf".{{1,{_WINDOW}}}\S*+", re.DOTALL)
_START = re.compile(r'\{\s*+"')
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"|["{}]')
_AFTER_STRING = re.compile(r"\s*+[,:\]}]")


def single_spaced(text: str) -> str:
    return " ".join(filter(None, (" ".join(window[0].split()) for window in _WORDS.finditer(text))))


def short_matches(pattern: re.Pattern[str], text: str, longest: int) -> Iterator[re.Match[str] | None]:
    """Yields what `finditer` would, for a pattern that never looks more than `longest` characters on.

    None ends each window, so that the caller can give way.
    """
    at = 0
    while at < len(text):
        end = at + _WINDOW
        for match in pattern.finditer(text, at, end + longest):
            if match.start() >= end:
                break
            at = match.end()
            yield match
        at = max(at, end)
        yield None


def object_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yields where each outermost pair of braces begins and ends. What is between them may still not be JSON."""
    at = 0
    while start := _START.search(text, at):
        opened: list[int] = []
        closed: list[tuple[int, int]] = []
        at = len(text)
        for token in _TOKEN.finditer(text, start.start()):
            if token[0] == "{":
                opened.append(token.start())
            elif token[0] == "}":
                begin = opened.pop()
                while closed and closed[-1][0] > begin:
                    closed.pop()
                closed.append((begin, token.end()))
            elif token[0][:-1].rstrip().endswith("{") and not _AFTER_STRING.match(text, token.end()):
                at = token.start()  # The string was cut short, and what seemed to close it opens the next object.
                break
            if not opened or token[0] == '"':
                at = token.end()
                break
        yield from closed
