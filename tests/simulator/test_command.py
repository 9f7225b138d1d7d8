"""`ptc-gateway simulate`."""

import re
import subprocess
import sys

import openai
import pytest

from gateway.cli.simulate import simulate
from gateway.model.errors import ConfigError
from tests.simulator.application import PROGRAMS, TOOLS, answer, function
from tests.support.needs import ROOT


def test_it_serves_the_script_in_its_docs(tmp_path):
    script = tmp_path / "script.yaml"
    script.write_text(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/reference/simulator.md").read_text(), re.DOTALL)[1])
    command = [sys.executable, "-m", "gateway", "simulate", "--listen", "127.0.0.1:0", "--script", script]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/v1", process.stderr.readline())[0]
            with openai.OpenAI(base_url=url, api_key="test") as client:
                sales = answer(client, text="Any sales?", tools=[PROGRAMS, function("get_sales", output_schema={})])
                user = answer(client, tools=TOOLS)
        finally:
            process.terminate()
    assert sales == 'Sales: [{"region":"north"},{"region":"south"}]'
    assert user == r'["{\"id\":7,\"credit\":0.5}"]'


def test_a_bad_script_is_reported_with_its_line(tmp_path):
    script = tmp_path / "script.yaml"
    script.write_text("turns:\n  - steps:\n      - {say: a, program: b}\n")
    with pytest.raises(ConfigError, match=r"script\.yaml:3: .*exactly one of"):
        simulate(script=script)


@pytest.mark.parametrize("listen", ["nowhere", "8090", "127.0.0.1:99999"])
def test_a_bad_address_is_reported(listen):
    with pytest.raises(ConfigError, match="must be HOST:PORT"):
        simulate(listen)


def test_a_port_in_use_is_reported(client):
    with pytest.raises(ConfigError, match="cannot listen"):
        simulate(f"127.0.0.1:{client.base_url.port}")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "quickjs", None)
    with pytest.raises(ConfigError, match=r"\[demo\]"):
        simulate()
