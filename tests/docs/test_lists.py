"""The pages that list tests and other pages are true to them."""

import re

from tests.support.needs import ROOT


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_each_promise_names_a_test():
    promises = re.findall(r"^### \d+\. .*?(?=^#)", read("docs/threat-model.md"), re.MULTILINE | re.DOTALL)
    assert ["::test_" in promise for promise in promises] == [True] * 11


def test_the_tests_that_the_threat_model_names_exist():
    named = re.findall(r"`(tests/\S+)::(\S+)`", read("docs/threat-model.md"))
    assert named
    assert [(file, name) for file, name in named if f"def {name}(" not in read(file)] == []


def test_the_readme_s_table_has_each_page_once():
    listed = re.findall(r"\(docs/(.*?)\)", read("README.md").partition("## Documentation")[2])
    assert sorted(listed) == sorted(page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md"))
