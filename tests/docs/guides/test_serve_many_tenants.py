import re

from tests.docs.reader import Reader
from tests.support.needs import ROOT


def test_one_refund_is_released_and_two_are_denied(tmp_path, upstream):
    with Reader(tmp_path, upstream) as reader:
        reader.follow(ROOT / "docs/guides/serve-many-tenants.md")
    answers = re.findall(
        "function_call|LIMIT_EXCEEDED|ARGUMENT_NOT_ALLOWED", reader.printed.partition("Audit report")[0]
    )
    assert answers == ["function_call", "LIMIT_EXCEEDED", "ARGUMENT_NOT_ALLOWED"]
