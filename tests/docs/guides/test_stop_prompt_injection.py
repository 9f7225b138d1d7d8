from tests.docs.reader import Reader
from tests.support.needs import ROOT


def test_only_the_mail_to_the_outsider_is_held(tmp_path, upstream):
    with Reader(tmp_path, upstream) as reader:
        reader.follow(ROOT / "docs/guides/stop-prompt-injection.md")
    assert '"bob@example.org"}: allow' in reader.printed
    assert '"eve@example.net"}: hold' in reader.printed
