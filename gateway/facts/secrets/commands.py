"""The flags and phrases after which a program takes a password, though they do not name one."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gateway.facts.secrets.names import PASSWORD, Name, name_of


class _Flag(NamedTuple):
    programs: str
    flag: str
    attached: bool = False
    """The password must touch the flag. `mysql -p orders` asks for one, and opens a database."""


_FLAGS = (
    _Flag(r"mysql\w*|mariadb[\w-]*|7z[ar]?|(?:un)?rar", "-p", attached=True),
    _Flag(r"mongo(?:sh|dump|restore|export|import)?|login|cqlsh|useradd|usermod", "-p"),
    _Flag(r"redis-cli|valkey-cli", "-a"),
    _Flag(r"sqlcmd|bcp|(?:un)?zip|ipmitool|mosquitto_[ps]ub|ssh-keygen", "-P"),
    _Flag(r"ssh-keygen", "-N"),
    _Flag(r"ldap(?:search|add|modify|delete|passwd|whoami)|add-generic-password", "-w"),
    _Flag(r"openssl", "-k"),
    _Flag(r"sshpass", "-p"),
)
_PROGRAMS = {flag: re.compile(flag.programs) for flag in _FLAGS}
_START = r"""(?:^|[\s;&|("'`]|bin/)"""
_BETWEEN = r"(?:[ \t](?:[^\n;&|\\]|\\\r?\n)*?)??[ \t]"


def _lead(flag: _Flag) -> str:
    # The flags after the first that `sshpass` has are those of the command that it runs.
    between = " " if flag.programs == "sshpass" else _BETWEEN
    return f"{_START}(?:{flag.programs}){between}{flag.flag}{'' if flag.attached else ' *'}"


LEADS = (
    *map(_lead, _FLAGS),
    r"""\s(?:-U|--user)[ =]["']?[\w.@\\/-]+%""",
    r"""\s-(?:pass(?:in|out|word)?) ["']?pass:""",
    r"\bhtpasswd -[A-Za-z]*b[A-Za-z]* [^\s;&|]+ [\w.@-]+ ",
    r"\bmachine \S+\s+login \S+\s+password ",
    r"\bIDENTIFIED (?:WITH \w+ )?BY ",
    r"(?i)\b(?:create|alter) user \S+ identified by ",
    r"(?m)^(?:requirepass|masterauth) ",
)
"""Patterns that end where a password starts."""

_READS_ONE = r"(?:sudo -S|passwd --stdin|[^\n;&|]*--password-stdin)"
LITERALS = (
    r"(?i)\bidentified (?:with \w+ )?by '([^'\n]+)'",
    r"(?i)\b(?:with|login|encrypted|(?:user|role) \S+) password '([^'\n]+)'",
    r"""\bauth ?[=:] ?[(\[]["'][^"'\n]+["'], ?["']([^"'\n]+)["']""",
    r"""BasicAuth\(["'][^"'\n]+["'], ?["']([^"'\n]+)["']""",
    r"""\bConvertTo-SecureString (?:-String )?["']([^"'\n]+)["']""",
    r"""\becho ["']?[\w.-]+:([^"'\n|]*[^"'\s|])["']? ?\| ?(?:sudo )?chpasswd""",
    rf"""\becho (?:-n )?["']?([^"'\s|]+)["']? ?\| ?{_READS_ONE}""",
)
"""Patterns whose group is a password."""


def named_arguments(words: Sequence[object]) -> Iterator[tuple[int, int, Name]]:
    """Yields each secret of a command line given as a list: its word's index, its start in that word, and its name."""
    if not any(isinstance(word, str) and word.startswith("-") for word in words):
        return
    known: set[_Flag] = set()
    previous = ""
    for index, word in enumerate(words):
        word = word if isinstance(word, str) else ""
        if word.startswith("-"):
            if any(flag.attached and word.startswith(flag.flag) for flag in known):
                yield index, 2, PASSWORD
        elif previous in ("-u", "--user") and ":" in word:
            yield index, word.index(":") + 1, Name("password", sure=False)
        elif any(not flag.attached and previous == flag.flag for flag in known):
            known = {flag for flag in known if flag.flag != previous}
            yield index, 0, PASSWORD
        elif previous.startswith("-") and "=" not in previous and (name := name_of(previous)):
            yield index, 0, name
        elif len(word) < 64:
            program = word.rpartition("/")[2]
            known.update(flag for flag, pattern in _PROGRAMS.items() if pattern.fullmatch(program))
        previous = word
