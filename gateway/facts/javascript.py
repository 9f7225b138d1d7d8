"""What a program's source shows, by a tree-sitter parse. Names are matched as written, with no regard to scope."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gateway.facts.outlines import Place, Reader
from gateway.model.names import tool_name
from gateway.model.verdicts import Outline

if TYPE_CHECKING:
    from tree_sitter import Node

_GLOBALS = frozenset({"globalThis", "self", "this"})
_EVALUATORS = frozenset({"eval", "Function", "WebAssembly"})
_TIMERS = frozenset({"setTimeout", "setInterval"})
_ITERATORS = frozenset(
    {"map", "flatMap", "forEach", "filter", "reduce", "reduceRight", "some", "every", "find", "from", "fromAsync"}
)
_NAMES = frozenset({"identifier", "shorthand_property_identifier"})
_TEXTS = frozenset({"string", "template_string"})
_ACCESSES = frozenset({"member_expression", "subscript_expression"})
_FUNCTIONS = frozenset({"arrow_function", "function_expression", "generator_function"})
_LOOPS = frozenset({"for_statement", "while_statement", "do_statement"})
_LONGEST_PATH = 4
"""The longest path to a tool is one such as `globalThis.tools.crm.get_user.call`."""

_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{0*([0-9a-fA-F]{1,5})\}|(\r\n|.))", re.DOTALL)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}


def outline(source: str) -> Outline:
    return _Reader().outline(source)


class _Reader(Reader):
    language = "javascript"

    def ways_to_tools(self) -> set[str]:
        return {"tools"}

    def read(self, node: "Node", place: Place) -> Iterator[tuple["Node", Place]]:
        kind, field = node.type, node.child_by_field_name
        once = node.named_children
        if (path := _path(node)) and path[0] == "tools":
            self.use("tools", place)
            self._name_tool(path[1:])
            once = list(_subscripts(node))
        elif kind in _NAMES or kind in _ACCESSES:
            name = path[0] if path else _key(node)
            self.use(name, place)
            self.computed_access |= bool(path) and name is None
            self.dynamic_code |= name in _EVALUATORS if path else name == "constructor"
        elif kind in _TEXTS:
            self.find_urls(_value(node))
        elif kind == "variable_declarator" and (name_node := field("name")) and (value := field("value")):
            reached = _path(value)
            if reached and reached[0] == "tools" and name_node.type == "object_pattern":
                self._unpack(name_node, reached[1:])
                return
            if value.type in _FUNCTIONS or (reached and reached[0] == "tools"):
                once, place = [value], place._replace(owner=_key(name_node))
        elif kind.endswith(("function_declaration", "method_definition")) and (name_node := field("name")):
            once, place = [part for part in once if part != name_node], place._replace(owner=_key(name_node))
        elif kind in _LOOPS or kind == "for_in_statement":
            self.unbounded_loops |= kind in _LOOPS and not _has_bound(field("condition"))
            before = field("right") or field("initializer")
            yield from ((part, place._replace(repeated=True)) for part in once if part != before)
            once = [before] if before else []
        elif kind == "call_expression" and (callee := field("function")) and (arguments := field("arguments")):
            given = arguments.named_children
            timed_text = _key(callee) in _TIMERS and given and given[0].type in _TEXTS
            self.dynamic_code |= callee.type == "import" or bool(timed_text)
            if callee.type in _ACCESSES and (method := _key(callee)) in _ITERATORS and not _path(callee):
                index = int(str(method).startswith("from"))
                yield from ((part, place._replace(repeated=True)) for part in given[index : index + 1])
                once = [callee, *given[:index], *given[index + 1 :]]
        elif kind == "with_statement":
            self.dynamic_code = True
        yield from ((part, place) for part in once)

    def shape_of(self, node: "Node") -> tuple[Sequence["Node"], bytes]:
        """Comments, white space, the kind of quotes and the semicolons that end statements make no difference."""
        if node.type == "string":
            return (), (node.text or b"")[1:-1]
        skipped = ("comment", "html_comment") if node.type == "for_statement" else ("comment", "html_comment", ";")
        return [
            part for part in node.children if part.type not in skipped
        ], b"" if node.child_count else node.text or b""

    def _name_tool(self, path: list[str | None]) -> None:
        if len(path) > 1 and path[-1] in ("call", "apply", "bind"):
            path = path[:-1]
        self.dynamic_code |= "constructor" in path
        if path and None not in path:
            self.tools.add(".".join(tool_name(str(part)) for part in path))
        else:
            self.computed_access = True

    def _unpack(self, pattern: "Node", path: list[str | None]) -> None:
        for part in pattern.named_children:
            key, alias = part.child_by_field_name("key") or part, part.child_by_field_name("value") or part
            if key.type.endswith(("identifier", "identifier_pattern")) and alias.type != "object_pattern":
                self._name_tool([*path, _text(key)])
                self.used_by["tools"].add(_text(alias))
            elif part.type != "comment":
                self.computed_access = True


def _path(node: "Node") -> list[str | None]:
    """The names from a global downwards, with None for a computed one. Empty for another object's member."""
    keys: list[str | None] = []
    while node.type in _ACCESSES and len(keys) < _LONGEST_PATH and (inner := node.child_by_field_name("object")):
        keys.insert(0, _key(node))
        node = inner
    if node.type not in _NAMES and node.type != "this":
        return []
    name = _text(node)
    if name in _GLOBALS and keys:
        return keys
    return [name, *keys] if name == "tools" or not keys else []


def _subscripts(node: "Node") -> Iterator["Node"]:
    while inner := node.child_by_field_name("object"):
        if index := node.child_by_field_name("index"):
            yield index
        node = inner


def _key(node: "Node") -> str | None:
    """The last name in an expression, if it is written out."""
    if (index := node.child_by_field_name("index")) is None:
        name = node.child_by_field_name("property") or node
        return None if name.child_count else _text(name)
    is_literal = index.type in _TEXTS and all(part.type != "template_substitution" for part in index.children)
    return _value(index) if is_literal else None


def _has_bound(condition: "Node | None") -> bool:
    """Returns whether the loop goes on only while some comparison by size holds."""
    pending = [condition] if condition else []
    while pending:
        node = pending.pop()
        operator = node.child_by_field_name("operator")
        sign = operator.type if operator else None
        if sign in ("<", "<=", ">", ">=") and all(_key(side) != "Infinity" for side in node.named_children):
            return True
        if sign == "&&" or node.type in ("parenthesized_expression", "expression_statement"):
            pending += node.named_children
    return False


def _value(literal: "Node") -> str:
    return "".join("${}" if part.type == "template_substitution" else _text(part) for part in literal.named_children)


def _text(node: "Node") -> str:
    return _ESCAPE.sub(_unescaped, (node.text or b"").decode(errors="replace"))


def _unescaped(escape: re.Match[str]) -> str:
    if escape[4]:
        return _LETTERS.get(escape[4], escape[4])
    return chr(int(escape[escape.lastindex or 0], 16)).encode(errors="replace").decode()
