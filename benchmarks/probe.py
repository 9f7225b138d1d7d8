"""Another client, which sends small governed requests and times each. It is a process, so only a server delays it."""

import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from benchmarks.client import ask, check_reply
from benchmarks.contenders import Invalid
from benchmarks.running import ROOT, RunningServer
from benchmarks.workloads import ONE_CALL

_PAUSE = 0.005
"""Seconds between a reply and the next request. A stall can read as this much shorter than it was."""


@contextmanager
def probing(server: RunningServer) -> Iterator[list[float]]:
    """The list gets the milliseconds of each round trip when the block ends. The client has a key of its own."""
    command, pipe, waits = [sys.executable, "-m", __name__, str(server.port)], subprocess.PIPE, list[float]()
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        assert process.stdout
        process.stdout.readline()
        yield waits
        output, errors = process.communicate()
    if process.returncode:
        raise Invalid(f"the other client was not served: {errors[-400:]}")
    waits += map(float, output.split())


def _round_trip(connection: HTTPConnection) -> float:
    began = ask(connection, ONE_CALL)
    response = connection.getresponse()
    check_reply("the gateway", ONE_CALL, response.status, response.read())
    return (time.perf_counter() - began) * 1000


def _main(port: int) -> None:
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        _round_trip(connection)
        print("warm", flush=True)
        waits = [_round_trip(connection)]
        while not select.select([sys.stdin], [], [], _PAUSE)[0]:
            waits.append(_round_trip(connection))
    print(*waits)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
