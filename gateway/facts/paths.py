"""A POSIX path in normal form. This reads text only: it cannot see a symbolic link."""

import posixpath
import re

_DISPUTED = re.compile(
    r"""
      [\x00-\x1f\x7f\\]                  # ends a C string, or separates on Windows
    | %(2e|2f|5c)                        # a dot or a separator to a tool that decodes
    | \A(~|[a-z]:|[a-z][a-z0-9+.-]*:/)   # a home folder, a drive or a URL, which only look relative
    | \A\s | \s\Z                        # another path to a tool that trims
    """,
    re.IGNORECASE | re.VERBOSE,
)


def normal_path(path: str) -> str | None:
    """Returns None for a path that tools could read in different ways, or a relative one that leaves its start."""
    if not path or _DISPUTED.search(path):
        return None
    normal = posixpath.normpath(path)
    if normal.partition("/")[0] == "..":
        return None
    return normal[1:] if normal.startswith("//") else normal
