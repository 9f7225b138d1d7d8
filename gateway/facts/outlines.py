"""What the readers of each language share: the limits on a source, and the `Outline` that is made of their findings."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gateway.facts.secrets import redact
from gateway.facts.syntax_trees import parse
from gateway.facts.urls import destination
from gateway.model.verdicts import Outline

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_BYTES = 128 * 2**10
MAX_LISTED = 100
"""A source that has more tools or more URLs than this does not count as parsed."""
MAX_LENGTH = 512

_URL = re.compile(r"""(?i)https?://[^\s"'`<>]+""")
_USERINFO = re.compile(r"(?<=://)[^/]*@")


class Place(NamedTuple):
    """A place says whether a piece of code is in a loop, and in which function."""

    repeated: bool = False
    owner: str | None = None
    """The name of the function, or of the alias, that this code belongs to."""


class Reader:
    """A language's reader fills this in, one node at a time."""

    language: str

    def __init__(self) -> None:
        self.tools: set[str] = set()
        self.urls: set[str] = set()
        self.computed_access = self.unbounded_loops = self.dynamic_code = False
        self.used_by: dict[str, set[str]] = defaultdict(set)
        self._repeated: set[str] = set()

    def outline(self, source: str) -> Outline:
        if len(source) > MAX_BYTES or len(data := source.encode(errors="replace")) > MAX_BYTES:
            return Outline()
        if (root := parse(data, self.language)) is None:
            return Outline()
        pending = [(root, Place())]
        while pending:
            pending += self.read(*pending.pop())
        calls_in_loops = self._is_repeated(self.ways_to_tools())
        tools, urls = sorted(self.tools), sorted(self.urls)
        return Outline(
            parsed=not root.has_error and max(len(tools), len(urls)) <= MAX_LISTED,
            shape_sha256=_shape(root, self.shape_of),
            tools=tuple(redact(name)[:MAX_LENGTH] for name in tools[:MAX_LISTED]),
            computed_access=self.computed_access,
            calls_in_loops=calls_in_loops,
            unbounded_loops=self.unbounded_loops,
            dynamic_code=self.dynamic_code,
            urls=(shown := tuple(redact(url, cards=False)[:MAX_LENGTH] for url in urls[:MAX_LISTED])),
            hosts=tuple(sorted({place[0] for url in shown if (place := destination(url))})),
        )

    def read(self, node: "Node", place: Place) -> Iterable[tuple["Node", Place]]:
        """Gives the parts that are still to be read."""
        raise NotImplementedError

    def ways_to_tools(self) -> set[str]:
        """Returns the names by which the source reaches a tool, once all of it has been read."""
        raise NotImplementedError

    def shape_of(self, node: "Node") -> tuple[Sequence["Node"], bytes]:
        """Returns the parts and the text of a node that are more than layout."""
        raise NotImplementedError

    def use(self, name: str | None, place: Place) -> None:
        if name and place.repeated:
            self._repeated.add(name)
        if name and place.owner:
            self.used_by[name].add(place.owner)

    def find_urls(self, text: str) -> None:
        """Credentials travel in the query, the fragment and the userinfo, so those are left out."""
        for url in _URL.findall(text):
            self.urls.add(_USERINFO.sub("[redacted]@", re.split(r"[?#]", url)[0].rstrip(".,;:!)"), count=1))

    def _is_repeated(self, names: set[str]) -> bool:
        """Returns whether a loop uses one of these names, or a name that leads to one."""
        reaching, pending = set(names), list(names)
        while pending:
            pending += (new := self.used_by[pending.pop()] - reaching)
            reaching |= new
        return not reaching.isdisjoint(self._repeated)


def _shape(root: "Node", shape_of: Callable[["Node"], tuple[Sequence["Node"], bytes]]) -> str:
    digest, pending = hashlib.sha256(), [root]
    while pending:
        parts, text = shape_of(node := pending.pop())
        text = b"" if node == root else text
        digest.update(b"%d %d %d %b" % (node.kind_id, len(parts), len(text), text))
        pending += reversed(parts)
    return digest.hexdigest()
