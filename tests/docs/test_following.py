"""Each page's commands, run in order. Those that set nothing up find what an earlier day's use would have left.

A page with a test of its own is left to that: guides/test_feed_a_siem.py follows feed-a-siem.md.
"""

import json
import re
import shutil

import pytest

from tests.docs.pages import PAGES, name_of, samples
from tests.docs.reader import Reader, can_follow
from tests.support.gateway import lines_of
from tests.support.needs import ROOT


def is_followed_here(page):
    own_test = ROOT / f"tests/docs/guides/test_{page.stem.lower().replace('-', '_')}.py"
    return not own_test.exists() and any(map(can_follow, samples("sh", pages=[page])))


@pytest.mark.parametrize("page", list(filter(is_followed_here, PAGES)), ids=name_of)
def test_every_command_succeeds(page, tmp_path, upstream, used):
    writes_a_policy = re.search(r"(init|--output) policy\b", page.read_text(encoding="utf-8"))
    shutil.copytree(used, tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["policy"] if writes_a_policy else [])
    events = map(json.loads, lines_of(used / "audit.jsonl"))
    call_id = next(event["call_id"] for event in events if event["event"] == "call.decided")
    with Reader(tmp_path, upstream, call_id) as reader:
        reader.follow(page)
