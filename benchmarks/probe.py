"""Two more clients, which send small governed requests and time each. They are a process, so only a server delays them.

One has the benchmark's own key, as every request to a sidecar does. The other is another principal.
"""

import json
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from benchmarks.client import ask, check_reply
from benchmarks.contenders import KEY, Invalid
from benchmarks.running import ROOT, RunningServer
from benchmarks.workloads import ONE_CALL

_PAUSE = 0.01
"""Seconds between a reply and the next request. A stall can read as this much shorter than it was."""


@contextmanager
def probing(server: RunningServer) -> Iterator[list[float]]:
    """When the block ends the list gets the longest round trip of each client in milliseconds, the same key's first."""
    command, pipe, waits = [sys.executable, "-m", __name__, str(server.port), KEY], subprocess.PIPE, list[float]()
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        assert process.stdout
        process.stdout.readline()
        yield waits
        output, errors = process.communicate()
    if process.returncode:
        raise Invalid(f"the other clients were not served: {errors[-400:]}")
    waits += json.loads(output)


def _round_trip(connection: HTTPConnection, key: str) -> float:
    began = ask(connection, ONE_CALL, key)
    response = connection.getresponse()
    check_reply("the gateway", ONE_CALL, response.status, response.read())
    return (time.perf_counter() - began) * 1000


def _longest_wait(connection: HTTPConnection, key: str) -> float:
    longest = _round_trip(connection, key)
    while not select.select([sys.stdin], [], [], _PAUSE)[0]:
        longest = max(longest, _round_trip(connection, key))
    return longest


def _main(port: int, key: str) -> None:
    first, second = (HTTPConnection("127.0.0.1", port, timeout=60) for _ in range(2))
    clients = [first, second], [key, f"{key}-other"]
    with closing(first), closing(second), ThreadPoolExecutor(2) as threads:
        list(map(_round_trip, *clients))
        print("warm", flush=True)
        print(json.dumps(list(threads.map(_longest_wait, *clients))))


if __name__ == "__main__":
    _main(int(sys.argv[1]), sys.argv[2])
