"""`ptc-gateway demo`."""

import signal
import sys

from gateway.cli.extras import need_demo_extra
from gateway.cli.invocation import command

_WIDEST = 100


def demo() -> None:
    """Watch the gateway judge an SDK application's programs. Needs no key and no network."""
    need_demo_extra("quickjs", "uvicorn", "openai")
    from rich.console import Console

    from gateway.demo import SCRIPT, tour
    from gateway.facts.yamlfile import read_yaml
    from gateway.simulator import Script

    # Dying of these signals would skip the clean-up, and leave the demo's gateway running.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    console = Console()
    console.width = min(console.width, _WIDEST)
    tour.play(read_yaml(SCRIPT, Script).value, console, command())
