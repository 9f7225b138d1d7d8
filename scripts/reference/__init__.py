"""This package writes the parts of the manual that come from the code: `make docs`.

A page marks a block with the lines `<!-- generated: NAME -->` and `<!-- end -->`. Each module here reads one source,
and has a function `blocks()` that returns the Markdown of its blocks by name. Nothing lists the modules.
"""

import importlib
import pkgutil
import re
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(
    r"^<!-- generated: (\S+) -->\n(?:(?!<!-- generated: ).*\n)*?(<!-- end -->$)|^<!-- generated:.*", re.M
)


def all_blocks() -> dict[str, str]:
    found: dict[str, str] = {}
    for module in pkgutil.iter_modules(__path__):
        if module.name != "__main__":
            blocks = importlib.import_module(f"{__name__}.{module.name}").blocks()
            if twice := found.keys() & blocks.keys():
                raise ValueError(f"Two modules make the block {min(twice)}. Rename the one in {module.name}.py.")
            found |= blocks
    return found


def stale_pages(folder: Path, blocks: Mapping[str, str]) -> dict[Path, str]:
    """Return the new text of each page under the folder whose blocks are out of date."""
    unused, stale = set(blocks), {}

    def fill(block: re.Match[str]) -> str:
        name, end = block.groups()
        if not end:
            raise ValueError(f"{page}: {block[0]} has no <!-- end --> after it.")
        if name not in blocks:
            raise ValueError(f"{page}: no module in scripts/reference makes the block {name}.")
        unused.discard(name)
        return f"<!-- generated: {name} -->\n{blocks[name].strip()}\n{end}"

    for page in sorted(folder.rglob("*.md")):
        text = page.read_text(encoding="utf-8")
        if (filled := BLOCK.sub(fill, text)) != text:
            stale[page] = filled
    if unused:
        raise ValueError(f"No page has <!-- generated: {min(unused)} -->.")
    return stale
