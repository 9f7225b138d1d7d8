import re

import pytest

from tests.docs.pages import samples
from tests.docs.reader import PROXY, Reader
from tests.support.gateway import eventually
from tests.support.needs import ROOT

GUIDE = ROOT / "docs/guides/feed-a-siem.md"


class Analyst(Reader):
    def run(self, statement):
        """A person is slower than the sink."""
        if "audit.jsonl" in statement:
            eventually(lambda: (self.folder / "audit.jsonl").read_text().count('"event_code":"response.finished"') == 2)
        super().run(statement)


def test_the_denial_is_found_and_the_log_verifies_until_it_is_edited(tmp_path, upstream):
    [denial], log = samples("json", pages=[GUIDE]), tmp_path / "audit.jsonl"
    with Analyst(tmp_path, upstream) as reader:
        reader.follow(GUIDE)
        assert denial.text in reader.printed
        assert re.search("`(Verified: .*?)`", GUIDE.read_text(encoding="utf-8"))[1] in reader.printed
        assert "Ann Lee" not in log.read_text()
        reader.stop(PROXY)
        log.write_text(log.read_text().replace("Blocked", "Allowed"))
        with pytest.raises(AssertionError, match="edited: event 4"):
            reader.type("ptc-gateway audit verify audit.jsonl --key-file chain.key")
