"""`make bench`. Exits 1 if a target is missed or the run is invalid."""

import argparse
import os
import platform
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

from rich.console import Console

from benchmarks import (
    comparing,
    footprint,
    growth,
    holds,
    limits,
    logs,
    neighbours,
    overload,
    reporting,
    sources,
    stalls,
    verifying,
)
from benchmarks.contenders import Invalid
from benchmarks.large_inputs import INPUTS
from benchmarks.peers import find_peers
from benchmarks.report import setting, show
from benchmarks.results import Outcome, Results, Run
from benchmarks.running import ROOT

Part = Callable[[Run], Outcome]

PROXY_PARTS: dict[str, Part] = {
    "one-call": comparing.one_call,
    "history": comparing.history,
    "unseen": comparing.unseen,
    "stream": comparing.stream,
    "messages": comparing.messages,
    "messages-history": comparing.messages_history,
    "messages-stream": comparing.messages_stream,
    "neighbours": neighbours.beside_large_requests,
    "stalls": stalls.stalls,
    "refusals": overload.refusals,
    "greedy": overload.greedy,
    "wal": overload.write_ahead_log,
    "batch": growth.batch,
    "tenfold": growth.tenfold,
    "stored": growth.stored,
    "sources": sources.sources,
    "keys": limits.keys,
    "open-streams": footprint.open_streams,
    "start": footprint.start_and_idle,
    "holds": holds.open_holds,
}
LOG_PARTS: dict[str, Part] = {
    "logs": logs.learn_and_replay,
    "verify": verifying.verify,
    "report": reporting.report,
}
PARTS = PROXY_PARTS | LOG_PARTS

_SIZES = {
    # A field of `Run`: its least value, and its meaning.
    "rounds": (1, "turns for each proxy, after one to warm up"),
    "requests": (1, "in a turn of one-call; heavier workloads have fewer"),
    "clients": (1, "at once, for requests a second"),
    "seconds": (0, "for each proxy, for requests a second"),
    "programs": (10, "in the larger store"),
    "keys": (10, "of a limit, in the larger store"),
    "streams": (1, "open at once, and the max_connections of greedy"),
    "events": (1000, "in an audit log"),
    "percent": (1, "of the full size of each input of stalls"),
}


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", allow_abbrev=False)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--only", nargs="+", choices=PARTS, metavar="PART", help=f"any of {', '.join(PARTS)}")
    which.add_argument("--stall", nargs="+", choices=INPUTS, metavar="INPUT", help=f"any of {', '.join(INPUTS)}")
    which.add_argument("--no-logs", action="store_true", help=f"leave out the slow parts: {', '.join(LOG_PARTS)}")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the results, for benchmarks.publish")
    parser.add_argument("--peers", type=Path, default=ROOT / ".peers", metavar="FOLDER", help="has litellm and nginx")
    for name, (_, meaning) in _SIZES.items():
        default = getattr(Run, name)
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"{meaning} ({default:,})")
    options = parser.parse_args(arguments)
    for name, (least, _) in _SIZES.items():
        if getattr(options, name) < least:
            parser.error(f"--{name} must be at least {least}")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def _machine() -> str:
    processor = platform.machine()
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = model[1]
    return f"{os.cpu_count()} CPUs, {processor}, {platform.system()}"


def main(arguments: list[str]) -> int:
    options, console = _options(arguments), Console(highlight=False)
    sizes = {name: getattr(options, name) for name in _SIZES}
    names = ["stalls"] if options.stall else options.only or list(PROXY_PARTS if options.no_logs else PARTS)
    peers, skipped = find_peers(options.peers.resolve())

    # The command that repeats the run, without this machine's paths.
    flags = ["--only", *names] if options.only else ["--no-logs"] if options.no_logs else []
    flags += ["--stall", *options.stall] if options.stall else []
    flags += [f"--{name}={size}" for name, size in sizes.items() if size != getattr(Run, name)]
    command = f"make bench ARGS={shlex.quote(' '.join(flags))}" if flags else "make bench"
    versions = {"Python": platform.python_version()} | {peer.name: peer.version for peer in peers}
    results = Results(command, _machine(), versions, skipped, {})
    console.print(setting(results), markup=False, soft_wrap=True)
    for name, reason in skipped.items():
        console.print(f"Skipping {name}: {reason}.", markup=False, soft_wrap=True)

    met = True
    for name in names:
        began = time.monotonic()
        # In the checkout, because the system's temporary folder may be in memory.
        with tempfile.TemporaryDirectory(prefix=".bench-", dir=ROOT) as folder:
            outcome = PARTS[name](Run(Path(folder), tuple(peers), inputs=tuple(options.stall or ()), **sizes))
        show(outcome, console)
        results.parts[name] = outcome
        met &= all(target.verdict != "missed" for target in outcome.targets)
        console.print(f"[dim]{name} took {time.monotonic() - began:.0f} s\n")
        if options.json:
            results.save(options.json)
    return 0 if met else 1


if __name__ == "__main__":
    # An installed gateway has compiled bytecode, so no command that is measured may inherit this.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        sys.exit(main(sys.argv[1:]))
    except (Invalid, ConnectionError, TimeoutError, HTTPException) as error:
        sys.exit(f"The run is invalid: {error}.")
