from tests.docs.reader import Reader
from tests.support.needs import ROOT


def test_the_gateway_takes_the_agent_s_key_and_not_the_vendor_s(tmp_path, upstream):
    with Reader(tmp_path, upstream) as reader:
        reader.follow(ROOT / "docs/guides/govern-a-coding-agent.md")
        url = f"{reader.environment['ANTHROPIC_BASE_URL']}/v1/models"
        keys = reader.environment["PTC_GATEWAY_KEY"], (tmp_path / "openai.key").read_text().strip()
        assert [reader.http.get(url, headers={"authorization": f"Bearer {key}"}).status_code for key in keys] == [
            200,
            401,
        ]
    assert " 0 failed." in reader.printed
