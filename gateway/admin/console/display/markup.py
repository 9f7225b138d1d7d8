"""Untrusted text as HTML: escaped, whole, and with nothing in it that cannot be seen."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from gateway.facts.look_alikes import look_alikes
from gateway.facts.visible import runs

_MOST_LINES = 30
_MOST_CHARACTERS = 2000
_MOST_NAMED = 6
_LONG_NAME = re.compile(r"(?=.{29})[a-z0-9-]+(?:[_.@/]+[a-z0-9-]+){2,}", re.IGNORECASE | re.ASCII)
_JOINT = re.compile(r"(?<=[_.@/])(?![_.@/])")
_NAMESPACES = ("builtin", "mcp")


def text(value: object) -> Markup:
    """A hidden character gets an element of its own, so that text which spells out its name cannot pass for it."""
    return join(
        _named(run) if hidden else _look_alike(run) if is_alike else escape(run)
        for piece, is_alike in look_alikes(str(value))
        for run, hidden in runs(piece)
    )


def line(value: object) -> Markup:
    """Shows a name on one line, and keeps its direction of writing inside it."""
    if _LONG_NAME.fullmatch(str(value)):  # Where it must wrap, it does so between its words.
        return Markup("<bdi>{}</bdi>").format(Markup("<wbr>").join(_JOINT.split(str(value))))
    return Markup("<bdi>{}</bdi>").format(_named("\n").join(map(text, str(value).split("\n"))))


def tool(name: object) -> Markup:
    namespace, colon, rest = str(name).partition(":")
    if colon and namespace in _NAMESPACES:
        return Markup('<code class="tool"><span class="quiet">{}:</span>{}</code>').format(namespace, line(rest))
    return Markup('<code class="tool">{}</code>').format(line(name))


def sentence(message: object) -> Markup:
    """Shows a policy's message, which puts names between backticks."""
    parts = str(message).split("`")
    if len(parts) % 2 == 0:
        return line(message)
    return join(Markup("<code>{}</code>").format(line(p)) if n % 2 else line(p) for n, p in enumerate(parts))


def block(kind: str, whole: str, lines: Iterable[Markup] | None = None) -> Markup:
    """The style sheet clips only a block that has a control to open it."""
    shown = Markup('<pre class="{}">{}</pre>').format(kind, text(whole) if lines is None else join(lines))
    count = whole.count("\n") + 1
    if count <= _MOST_LINES and len(whole) <= _MOST_CHARACTERS:
        return shown
    size = f"{count:,} lines" if count > _MOST_LINES else f"{len(whole):,} characters"
    return Markup('<div class="fold">{}<details><summary>Show all {}</summary></details></div>').format(shown, size)


def row(content: Markup, kind: str = "") -> Markup:
    return Markup('<span class="row {}">{}\n</span>').format(kind, content)


def join(parts: Iterable[Markup]) -> Markup:
    return Markup().join(parts)


def _named(hidden: str) -> Markup:
    if not hidden.strip("\t"):
        return Markup('<mark class="tab">{}</mark>').format("⇥" * len(hidden))
    return Markup("<mark>{}</mark>").format(_code_points(hidden))


def _look_alike(letters: str) -> Markup:
    """The style sheet adds the label, so the value can still be copied as it is."""
    label = _code_points(letters[:_MOST_NAMED]) + ("…" if len(letters) > _MOST_NAMED else "")
    shown = Markup('<mark class="alike" data-label="{}" title="Not ASCII: this may imitate other letters">{}</mark>')
    return shown.format(label, letters)


def _code_points(characters: str) -> str:
    return " ".join(f"U+{ord(character):04X}" for character in characters)
