import re

from tests.docs.reader import Reader
from tests.support.gateway import eventually
from tests.support.needs import ROOT


class Approver(Reader):
    def run(self, statement):
        """A person reads the log only after curl has printed, when the sink has caught up."""
        if "audit.jsonl" in statement:
            eventually(lambda: '"program.ended"' in (self.folder / "audit.jsonl").read_text())
        super().run(statement)


def test_the_program_reads_the_reason_and_the_log_names_the_approver(tmp_path, upstream):
    with Approver(tmp_path, upstream) as reader:
        reader.follow(ROOT / "docs/guides/approve-calls.md")
        assert reader.background["request"].wait() == 0
        assert re.search("APPROVAL_REJECTED.*Already refunded", reader.output("request"))
        assert "1 rejected by on-call" in reader.printed
        assert re.search("tool=issue_refund +lifted", reader.printed)
