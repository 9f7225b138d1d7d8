"""A YAML 1.2 file, checked against a model, that remembers the line of every key."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from gateway.facts.mistakes import Location, explain
from gateway.model.errors import ConfigError
from gateway.model.items import Json

M = TypeVar("M", bound=BaseModel)

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
"""Values are counted with every alias expanded."""
MAX_DEPTH = 64

_TAG = "tag:yaml.org,2002:"
_SCALARS: dict[str, Callable[[str], Json]] = {
    _TAG + "null": lambda _: None,
    _TAG + "bool": lambda text: ["false", "true"].index(text.lower()) == 1,
    _TAG + "int": lambda text: int(text, 0 if text.lstrip("+-")[1:2].isalpha() else 10),
    _TAG + "float": TypeAdapter(Decimal).validate_python,  # Unlike Decimal(), it refuses infinity and NaN.
    **dict.fromkeys((_TAG + name for name in ("str", "timestamp", "value", "merge")), str),
}
_ADVICE = {
    "alias": "put quotes round a value that starts with *",
    "'\\t'": "indent with spaces, not tabs",
    "another document": "remove the --- line",
    "escape": "use single quotes round a value that holds a backslash",
}
_OTHER_VERSION = re.compile(r"^%YAML +(?! |1\.2\b)", re.MULTILINE)
_QUOTATION = re.compile(r""" ('.{3,}'|".{3,}")$""")


@dataclass(frozen=True)
class YamlFile(Generic[M]):
    value: M
    path: Path
    lines: Mapping[Location, int] = field(repr=False)

    def where(self, *keys: str | int) -> str:
        """`path:line` of the nearest key that exists."""
        return f"{self.path}:{_line(self.lines, keys)}"


def read_yaml(path: Path, model: type[M], content: bytes | None = None) -> YamlFile[M]:
    """With `content`, the path only names the file in messages."""
    reader = _Reader(path)
    data = reader.read(read_text(path, content))
    try:
        return YamlFile(model.model_validate(data), path, reader.lines)
    except ValidationError as error:
        mistakes = sorted((_line(reader.lines, m.place), str(m)) for m in explain(error, model, data))
        raise ConfigError("\n".join(f"{path}:{line}: {text}" for line, text in mistakes)) from None


def read_text(path: Path, content: bytes | None = None) -> str:
    try:
        if content is None:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path}:1: the file is over {MAX_BYTES >> 20} MiB; shorten it")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read ({error.strerror}); check the path and its mode") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: this is not UTF-8; save the file as UTF-8") from None


def _line(lines: Mapping[Location, int], place: Location) -> int:
    while place and place not in lines:
        place = place[:-1]
    return lines.get(place, 1)


class _Reader:
    """Builds plain values from ruamel's nodes. Its own constructor would lose the lines and round the numbers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Location, int] = {}
        self._values = 0

    def read(self, text: str) -> Json:
        if other := _OTHER_VERSION.search(text):
            raise self._error(text.count("\n", 0, other.start()) + 1, "only YAML 1.2 is read; remove the %YAML line")
        try:
            root = YAML(typ="safe", pure=True).compose(text)
            data = None if root is None else self._value(root, ())
        except MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._error(line, "there is a control character; remove it, and save the file as UTF-8") from None
        except RecursionError:
            raise self._error(1, f"this nests deeper than {MAX_DEPTH} levels; flatten it") from None
        return {} if data is None else data

    def _value(self, node: Node, place: Location) -> Json:
        self._count(node, len(place))
        if isinstance(node, MappingNode) and node.tag == _TAG + "map":
            members = self._members(node, len(place))
            self.lines |= {(*place, name): _start(key) for name, (key, _) in members.items()}
            return {name: self._value(value, (*place, name)) for name, (_, value) in members.items()}
        if isinstance(node, SequenceNode) and node.tag == _TAG + "seq":
            self.lines |= {(*place, index): _start(item) for index, item in enumerate(node.value)}
            return [self._value(item, (*place, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, ScalarNode) or node.tag not in _SCALARS:
            raise self._error(_start(node), "tags are not supported; put quotes round a value that starts with !")
        try:
            return _SCALARS[str(node.tag)](node.value)
        except ValueError:
            raise self._error(_start(node), "this is not a finite number; write one, or put quotes round it") from None

    def _members(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        """A mapping's keys and values: its own, over those that `<<` merges in."""
        self._count(node, depth)
        if not isinstance(node, MappingNode):
            raise self._error(_start(node), "<< merges only mappings; give it an alias of one")
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            self._count(key, depth)
            if not isinstance(key, ScalarNode):
                raise self._error(_start(key), "a key must be plain text; put quotes round it")
            if key.value in own:
                first = _start(own[key.value][0])
                raise self._error(_start(key), f"the key {key.value!r} is repeated from line {first}; keep one")
            own[key.value] = key, value
        merged: dict[str, tuple[Node, Node]] = {}
        if "<<" in own and own["<<"][0].tag == _TAG + "merge":
            _, sources = own.pop("<<")
            for source in reversed(sources.value) if isinstance(sources, SequenceNode) else [sources]:
                merged |= self._members(source, depth + 1)
        return merged | own

    def _count(self, node: Node, depth: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._error(_start(node), f"the file expands to over {MAX_VALUES:,} values; use fewer aliases")
        if depth > MAX_DEPTH:
            raise self._error(_start(node), f"this nests deeper than {MAX_DEPTH} levels, or holds itself; flatten it")

    def _syntax_error(self, error: MarkedYAMLError) -> ConfigError:
        found = f"{error.context or ''} {error.problem}"
        advice = next((text for sign, text in _ADVICE.items() if sign in found), "check indentation, quotes and colons")
        line = error.problem_mark.line + 1
        if error.context_mark and error.context_mark.line + 1 != line:
            advice += f", from line {error.context_mark.line + 1} on"
        # ruamel quotes the name of an alias or tag, which may be a secret that starts with * or !.
        problem = error.problem if "expected" in error.problem else _QUOTATION.sub("", error.problem)
        return self._error(line, f"this is not valid YAML ({problem}); {advice}")

    def _error(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self.path}:{line}: {message}")


def _start(node: Node) -> int:
    return int(node.start_mark.line) + 1
