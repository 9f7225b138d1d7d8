"""Makes visible what a reader could not otherwise see."""

import re
from collections.abc import Iterator
from itertools import groupby

# Python calls these printable, yet they draw nothing: fillers, variation selectors and the empty Braille cell.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)


def reveal(text: str) -> str:
    return "".join(ascii(run)[1:-1] if hidden else run for run, hidden in runs(text))


def one_line(text: object) -> str:
    """Returns the text so that it cannot start a line, steer a terminal or reorder what is around it."""
    return reveal(str(text)).replace("\n", "\\n")


def runs(text: str) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether it is invisible or steers the text around it. A line feed is neither."""
    if text.replace("\n", "").isprintable() and not _BLANK.search(text):
        yield text, False
    else:
        yield from (("".join(run), hidden) for hidden, run in groupby(text, _is_hidden))


def _is_hidden(character: str) -> bool:
    return character != "\n" and (not character.isprintable() or bool(_BLANK.match(character)))
