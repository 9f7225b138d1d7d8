"""Starts a server and reads its meters."""

import os
import resource
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlsplit

import psutil  # type: ignore[import-untyped]

from benchmarks.contenders import SERVERS, Contender, Invalid
from benchmarks.workloads import Workload

ROOT = Path(__file__).resolve().parents[1]
_START_TIMEOUT = 180
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONPYCACHEPREFIX")
"""The user's own settings, keys, proxies and PYTHONDONTWRITEBYTECODE would change what is measured."""


@dataclass(frozen=True)
class RunningServer:
    process: psutil.Process
    port: int
    admin_port: int
    folder: Path
    ready_seconds: float

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(map(_cpu_seconds, self.family()))

    def resident_mb(self) -> float:
        return float(sum(member.memory_info().rss for member in self.family())) / 1e6

    def forget_peak(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def peak_mb(self) -> float:
        """The kernel's high-water mark of the first process's resident set."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def store_mb(self) -> float:
        names = ("page_count", "freelist_count", "page_size")
        pages, free, size = (ask_store(self.folder, f"PRAGMA {name}")[0] for name in names)
        return float((pages - free) * size / 1e6)


def ask_store(folder: Path, query: str) -> list[Any]:
    """Returns the first column of the answer from a gateway's store."""
    with closing(sqlite3.connect(f"{(folder / 'state.db').as_uri()}?mode=ro", uri=True)) as store:
        return [row[0] for row in store.execute(query)]


def _cpu_seconds(process: psutil.Process) -> float:
    if sys.platform == "linux":
        # The id that clock_getcpuclockid gives. psutil counts in ticks of 10 ms, and nginx's whole run is a few.
        return time.clock_gettime(~process.pid << 3 | 2)
    return float(sum(process.cpu_times()[:2]))


def allow_files(count: int) -> None:
    """Servers that start afterwards inherit this limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < count:
        raise Invalid(f"it needs {count} open files, and `ulimit -Hn` is {hard}")
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))


@contextmanager
def start(contender: Contender, scratch: Path, upstream: RunningServer | None) -> Iterator[RunningServer]:
    folder = scratch / contender.name
    folder.mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        port, admin_port = first.getsockname()[1], second.getsockname()[1]
    values = {"port": port, "admin_port": admin_port, "folder": folder}
    if upstream:
        values |= {"upstream": f"http://127.0.0.1:{upstream.port}/v1", "upstream_port": upstream.port}
    if contender.config:
        (folder / contender.config.name).write_text(Template(contender.config.read_text()).substitute(values))
    command = [word.format(**values) for word in contender.command]
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | dict(contender.environment)
    log, began = folder / "output.log", time.perf_counter()
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=ROOT, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            if not _becomes_ready(process, contender.ready.format(**values)):
                raise Invalid(f"{contender.name} did not become ready: {log.read_text(errors='replace')[-1000:]}")
            yield RunningServer(psutil.Process(process.pid), port, admin_port, folder, time.perf_counter() - began)
        finally:
            process.kill()


def canned_upstream(workload: Workload, scratch: Path) -> AbstractContextManager[RunningServer]:
    return start(Contender("upstream", (*SERVERS, "upstream", "{port}", workload.name)), scratch, None)


def _becomes_ready(process: "subprocess.Popen[bytes]", url: str) -> bool:
    address, deadline = urlsplit(url), time.monotonic() + _START_TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(HTTPConnection(address.netloc, timeout=_START_TIMEOUT)) as connection:
            connection.request("GET", address.path)
            if connection.getresponse().status == 200:
                return True
        time.sleep(0.005)
    return False
