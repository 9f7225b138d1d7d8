import json
import re

from tests.docs.application import ask
from tests.docs.pages import samples
from tests.docs.reader import PROXY, Reader
from tests.support.gateway import eventually
from tests.support.needs import ROOT

README = ROOT / "README.md"


def test_the_quick_start_ends_in_the_denial_that_it_shows(tmp_path, upstream):
    [shown] = samples("json", pages=[README])
    with Reader(tmp_path, upstream) as reader:
        reader.follow(README)
        assert json.loads(ask(reader.environment["OPENAI_BASE_URL"], "overspend")) == json.loads(shown.text)
        eventually(lambda: re.search(r'"call\.decided".*"CALL_BUDGET_EXCEEDED"', reader.output(PROXY)))
