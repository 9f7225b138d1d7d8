"""`ptc-gateway simulate`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.extras import need_demo_extra
from gateway.facts.addresses import Address, host_and_port
from gateway.model.errors import ConfigError

_RECORDS_KEPT = 1000


def simulate(
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to listen.")] = "127.0.0.1:8090",
    script: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What the model does, as YAML.", show_default="the demo's and the doctor's"),
    ] = None,
) -> None:
    """Serve a stand-in for the OpenAI and Anthropic APIs, to try a policy with no key."""
    need_demo_extra("quickjs", "uvicorn")
    from gateway import demo, doctor
    from gateway.facts.yamlfile import read_yaml
    from gateway.simulator import Listener, Script, Simulator

    if script:
        played = read_yaml(script, Script).value
    else:
        played = Script(turns=[turn for each in (demo, doctor) for turn in read_yaml(each.SCRIPT, Script).value.turns])
    simulator = Simulator(played, keep=_RECORDS_KEPT)
    address = _address(listen)
    try:
        listener = Listener(simulator, address.host, address.port)
    except OSError as error:
        raise ConfigError(f"--listen: cannot listen on {listen} ({error.strerror}); choose another address") from None
    flags = f"--upstream {listener.url} --anthropic-upstream {listener.url.removesuffix('/v1')}"
    typer.echo(f"Simulating the OpenAI and Anthropic APIs. Give the gateway {flags}", err=True)
    listener.run()


def _address(listen: str) -> Address:
    """The simulator checks no key, so a bare `:PORT` does not open it to every interface."""
    with suppress(ValueError):
        if not listen.startswith(":"):
            return host_and_port(listen)
    raise ConfigError("--listen: must be HOST:PORT, such as 127.0.0.1:8090")
