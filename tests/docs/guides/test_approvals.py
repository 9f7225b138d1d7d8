import re

from tests.docs.reader import Reader
from tests.support.needs import ROOT

APPROVALS = ROOT / "docs/approvals.md"


def test_the_rejected_program_reads_the_reason(tmp_path, upstream):
    with Reader(tmp_path, upstream) as reader:
        reader.follow(APPROVALS)
        assert reader.background["request"].wait() == 0
        assert re.search("APPROVAL_REJECTED.*Already refunded", reader.output("request"))
