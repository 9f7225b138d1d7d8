"""Where a shell would see quotes. In `echo "token="; reboot; "x"`, what looks like a quoted value is a command."""

import re
from bisect import bisect_right

from gateway.facts.scans import fit

_QUOTED = re.compile(rb"""\\.|(?<!\S)#[^\n]*+|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?""", re.DOTALL)
_RUN = rb"""["']?\$\{?(\w++)"""
_RUN_AS_COMMAND = re.compile(rb"(?:[;|(`]|&&|& |(?<!\\)\n|\b(?:eval|exec|sudo|env|then|do)[ \t]|sh -c )[ \t]*+" + _RUN)
_RUN_AS_SCRIPT = re.compile(_RUN + rb"""\}?["']? ?\| ?(?:base64 (?:-d|--decode) ?\| ?)?(?:sudo )?(?:ba|z|da)?sh\b""")
_LOOK_BACK = 2000


class Quotes:
    """The quoted stretches of one text. It is read only when first asked about, which few texts ever are."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        # Not `cached_property`: in Python 3.11 its one lock makes a short text wait for a long one on another thread.
        self._as_commands: frozenset[bytes] | None = None
        self._as_scripts: frozenset[bytes] | None = None
        self._stretches: list[tuple[int, int]] | None = None

    def encloses(self, start: int, end: int) -> bool:
        """Returns whether this stretch lies inside one pair of quotes, or in a comment."""
        first, last = self._around(start)
        return first < start and end <= last

    def is_value(self, start: int, end: int, quote: bytes) -> bool:
        """Says if the `quote` before this stretch opens it, also for a shell that is handed the string around it."""
        first, last = self._around(start)
        if first == start - 1:
            return last == end + 1
        if not self.encloses(start, end):
            return False
        since = first + 1 if start - first <= _LOOK_BACK else self._data.rfind(b"\n", start - _LOOK_BACK, start)
        return since >= 0 and self._data.count(quote, since, start) % 2 == 1

    @property
    def run_as_commands(self) -> frozenset[bytes]:
        """The variables that the text runs. A line of a here-document is no command."""
        if self._as_commands is None:
            self._as_commands = _variables(_RUN_AS_COMMAND, self._data.partition(b"<<")[0])
        return self._as_commands

    @property
    def run_as_scripts(self) -> frozenset[bytes]:
        """The variables that the text pipes to a shell."""
        if self._as_scripts is None:
            self._as_scripts = _variables(_RUN_AS_SCRIPT, self._data)
        return self._as_scripts

    def _around(self, position: int) -> tuple[int, int]:
        if self._stretches is None:
            found = fit(_QUOTED, self._data).finditer(self._data)
            self._stretches = [match.span() for match in found if not match[0].startswith(b"\\")]
        index = bisect_right(self._stretches, (position, 0))
        return self._stretches[index - 1] if index else (0, 0)


def _variables(pattern: re.Pattern[bytes], data: bytes) -> frozenset[bytes]:
    return frozenset(fit(pattern, data).findall(data) if b"$" in data else ())
