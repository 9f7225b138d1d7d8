import pytest

from gateway.simulator import Script, Simulator, serving
from tests.docs.application import FILES, SCRIPT, ask
from tests.docs.reader import PROXY, Reader
from tests.support.opa import write_folder


@pytest.fixture(scope="module")
def upstream():
    with serving(Simulator(Script.model_validate(SCRIPT))) as url:
        yield url


@pytest.fixture(scope="module")
def used(tmp_path_factory, upstream):
    """A folder with a policy, and the store and log of a gateway that has served one run."""
    folder = write_folder(tmp_path_factory.mktemp("used"), FILES)
    with Reader(folder, upstream) as reader:
        reader.type("ptc-gateway serve --policy policy --audit-file audit.jsonl")
        ask(f"http://{reader.address(PROXY)}/v1", "Go.")
        reader.stop(PROXY)
    return folder
