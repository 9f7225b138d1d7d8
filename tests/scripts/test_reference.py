"""The generated parts of the manual are what the code gives today."""

import pytest
from pydantic import BaseModel, Field

from scripts.json_schema import properties
from scripts.markdown import code, table
from scripts.reference import ROOT, all_blocks, stale_pages

OPEN, END = "<!-- generated: one -->\n", "<!-- end -->\n"


def test_no_page_is_stale():
    assert [page.name for page in stale_pages(ROOT / "docs", all_blocks())] == [], "Run `make docs`."


@pytest.mark.parametrize("old", ["", "old\n\nlines\n"])
def test_only_the_block_is_rewritten(tmp_path, old):
    page = tmp_path / "page.md"
    page.write_text(f"Before.\n{OPEN}{old}{END}After.\n")
    filled = f"Before.\n{OPEN}new \\1\n{END}After.\n"
    assert stale_pages(tmp_path, {"one": "new \\1"}) == {page: filled}
    page.write_text(filled)
    assert stale_pages(tmp_path, {"one": "new \\1"}) == {}


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"{OPEN}Prose that must not be lost.\n{OPEN}{END}", "has no <!-- end -->"),
        (f"<!-- generated: two -->\n{END}", "makes the block two"),
        ("Prose.\n", "No page has <!-- generated: one -->"),
    ],
)
def test_a_mistake_in_the_markers_is_an_error(tmp_path, text, error):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(ValueError, match=error):
        stale_pages(tmp_path, {"one": "new"})


def test_a_cell_stays_one_cell():
    assert table(["A", "B"], [["a|b\nc", code(True)]]) == "| A | B |\n|---|---|\n| a\\|b c | `true` |"


def test_the_walk_goes_through_lists_maps_and_choices_and_ends():
    class Node(BaseModel):
        """A node."""

        name: str
        next: "Node | None" = None

    class Tree(BaseModel):
        top: Node | None = Field(None, description="The top.")
        named: dict[str, list[Node]]

    found = {one.path: one for one in properties(Tree.model_json_schema(), closed={"top.next", "named.*[].next"})}
    assert list(found) == ["top", "top.name", "top.next", "named", "named.*[].name", "named.*[].next"]
    assert [found[path].description for path in ("top", "top.next")] == ["The top.", "A node."]
    assert [found[path].required for path in ("top", "top.name")] == [False, True]
    assert "top.next.name" in [one.path for one in properties(Tree.model_json_schema())]
