from tests.docs.reader import Reader
from tests.support.needs import ROOT


def test_the_doctor_is_content_and_only_the_application_s_key_is_accepted(tmp_path, upstream):
    with Reader(tmp_path, upstream) as reader:
        reader.follow(ROOT / "docs/guides/deploy.md")
    assert " 0 failed, 0 unsettled" in reader.printed
    served, _, refused = reader.printed.partition('{"error"')
    assert '"object":"list"' in served.replace(" ", "")
    assert "invalid_api_key" in refused
