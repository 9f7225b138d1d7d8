"""Which entry of `tools` applies to a name: the exact one, else the longest glob, and of a list the principal's."""

from collections.abc import Mapping
from copy import copy
from fnmatch import fnmatchcase
from functools import cache
from itertools import combinations
from typing import TYPE_CHECKING, Self

from gateway.policy.language.variants import written_key

if TYPE_CHECKING:
    from gateway.policy.language.spec import Entry

RESERVED = ("builtin:", "mcp:")
"""A glob matches such a name only if it starts with the same prefix."""


class Keys:
    """This finds a tool's key. Until `of` names a principal, a list of entries gives the one that admits nobody."""

    def __init__(self, entries: "Mapping[str, Entry]") -> None:
        self._keys = {key: key for key in entries if key == written_key(key)}
        self._variants = {key: entry.principals for key, entry in entries.items() if key not in self._keys}
        self._named = {principal for principals in self._variants.values() for principal in principals or ()}
        self._globs = sorted((key for key in self._keys if is_glob(key)), key=len, reverse=True)

    def audience(self, principal: str) -> str | None:
        """Returns the same for all the principals that no list names, since they get the same entries."""
        return principal if principal in self._named else None

    def of(self, principal: str) -> Self:
        if not self._variants:
            return self
        admitting = (key for key, named in reversed(self._variants.items()) if named is None or principal in named)
        keys = copy(self)
        keys._keys = {key: key for key in self._keys} | {written_key(key): key for key in admitting}
        return keys

    def resolve(self, name: str) -> str | None:
        key = self.written(name)
        return None if key is None else self._keys[key]

    def written(self, name: str) -> str | None:
        """Returns the key as policy.yaml has it, which is the same for every principal."""
        if name in self._keys:
            return name
        prefix = name[: name.index(":") + 1] if name.startswith(RESERVED) else ""
        for glob in self._globs:
            if glob.startswith(prefix) and fnmatchcase(name, glob):
                return glob
        return None

    def tie(self) -> tuple[str, str] | None:
        """Returns two globs of one length that some name would match both of."""
        return next(((a, b) for a, b in combinations(self._globs, 2) if len(a) == len(b) and _overlap(a, b)), None)


def is_glob(key: str) -> bool:
    return "*" in key or "?" in key


def remainders(glob: str, prefix: str) -> list[str]:
    """A name that starts with `prefix` matches the glob if the rest of it matches one of these."""

    def closed(rests: set[str]) -> set[str]:
        return rests | {rest.lstrip("*") for rest in rests}

    rests = closed({glob})
    for letter in prefix:
        rests = closed({rest if rest[0] == "*" else rest[1:] for rest in rests if rest[:1] in ("*", "?", letter)})
    return sorted(rests)


def _overlap(first: str, second: str) -> bool:
    @cache
    def meet(a: str, b: str) -> bool:
        if not a or not b:
            return not (a + b).strip("*")
        if "*" in (a[0], b[0]):
            return meet(a[1:], b) or meet(a, b[1:])
        return (a[0] == b[0] or "?" in (a[0], b[0])) and meet(a[1:], b[1:])

    return meet(first, second)
