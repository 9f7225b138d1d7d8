"""Searches of long texts. `re` keeps every other thread waiting until it finds a match, and `regex` does not."""

import re
from functools import cache
from typing import AnyStr, cast

import regex

LONG = 64 * 2**10
"""`re` searches so many characters in a few milliseconds, and is the quicker of the two to start."""


def fit(pattern: re.Pattern[AnyStr], text: AnyStr) -> re.Pattern[AnyStr]:
    """Returns the pattern in the form in which it should search this text."""
    return pattern if len(text) <= LONG else _concurrent(pattern)


@cache
def _concurrent(pattern: re.Pattern[AnyStr]) -> re.Pattern[AnyStr]:
    return cast(re.Pattern[AnyStr], regex.compile(pattern.pattern, pattern.flags & (re.DOTALL | re.IGNORECASE)))
