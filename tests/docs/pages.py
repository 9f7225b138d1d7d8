"""The manual's pages, read as Markdown, and their shell samples, read as bash."""

import re
from pathlib import Path
from typing import NamedTuple

import tree_sitter_bash
from markdown_it import MarkdownIt
from tree_sitter import Language, Parser

from tests.support.needs import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


class Sample(NamedTuple):
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{name_of(self.page)}:{self.line}"

    @property
    def file(self):
        """The file that a comment on its first line names, if any."""
        named = re.match(r"# (\S+\.(?:yaml|rego|py))\n", self.text)
        return named and named[1]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def samples(*languages, pages=PAGES):
    fences = ((page, token) for page in pages for token in tokens(page) if token.type == "fence")
    found = (Sample(page, token.map[0] + 1, token.info, token.content) for page, token in fences)
    return [sample for sample in found if not languages or sample.language in languages]


def statements(text):
    """Each statement of a script, with whether `&` follows it."""
    root = Parser(Language(tree_sitter_bash.language())).parse(text.encode()).root_node
    assert not root.has_error, text
    nodes = [node for node in root.named_children if node.type != "comment"]
    return [(node.text.decode(), node.next_sibling is not None and node.next_sibling.type == "&") for node in nodes]


def commands(text):
    """The words of each command of a script, those in pipes and substitutions too."""

    def walk(node):
        if node.type == "command":
            words = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
            yield [re.sub(r"""^(["'])(.*)\1$""", r"\2", word.text.decode(), flags=re.DOTALL) for word in words]
        for child in node.named_children:
            yield from walk(child)

    return list(walk(Parser(Language(tree_sitter_bash.language())).parse(text.encode()).root_node))
