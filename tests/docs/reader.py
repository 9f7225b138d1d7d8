"""Someone who follows a page: saves each sample that names its file, and types each command into bash.

The text is the page's own, except that ports move to free ones, and a made-up call id becomes one from the log.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from tests.docs.pages import commands, samples, statements
from tests.support import needs
from tests.support.gateway import eventually
from tests.support.opa import write_folder

OUT_OF_REACH = {"docker", "kubectl", "make", "pg_dump", "psql"}
"""A sample that uses one of these is only parsed."""

PROXY, ADMIN, SIMULATOR, OPA = "8080", "8081", "8090", "8181"
SERVERS = {("ptc-gateway", "serve"): PROXY, ("ptc-gateway", "simulate"): SIMULATOR, ("opa", "run"): OPA}
TOKEN = "an-approver-s-token"


def can_follow(sample):
    """Never one that names another machine."""
    if set(re.findall(r"\w+://([^/:\s\"']+)", sample.text)) - {"127.0.0.1"}:
        return False
    if sample.language == "sh":
        return OUT_OF_REACH.isdisjoint(words[0] for words in commands(sample.text))
    return bool(sample.file)


class Reader(ExitStack):
    def __init__(self, folder, upstream, call_id=None):
        super().__init__()
        self.folder, self.call_id, self.ports, self.background = folder, call_id, {}, {}
        self.printed = ""  # By every command that has ended.
        self.http = self.enter_context(httpx.Client(verify=False, trust_env=False, timeout=60))
        programs = [Path(sys.executable).parent, needs.ROOT / ".tools/bin", os.environ["PATH"]]
        self.environment = {
            "PATH": os.pathsep.join(map(str, programs)),
            "PTC_GATEWAY_UPSTREAM": upstream,
            "PTC_GATEWAY_LISTEN": self.address(PROXY),
            "PTC_GATEWAY_ADMIN_LISTEN": self.address(ADMIN),
            "PTC_GATEWAY_ADMIN_URL": f"http://{self.address(ADMIN)}",
        }

    def address(self, port):
        """The socket stays bound, so that no other test is given its port. A server can still listen there."""
        if port not in self.ports:
            self.ports[port] = self.enter_context(socket.socket())
            self.ports[port].setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.ports[port].bind(("127.0.0.1", 0))
        return f"127.0.0.1:{self.ports[port].getsockname()[1]}"

    def follow(self, page):
        for sample in filter(can_follow, samples(pages=[page])):
            if sample.file:
                write_folder(self.folder, {sample.file: sample.text})
                continue
            text = re.sub(r"127\.0\.0\.1:(\d+)", lambda found: self.address(found[1]), sample.text)
            for statement in statements(re.sub(r"\bcall_[0-9a-f]+\b", lambda _: self.call_id, text)):
                self.type(*statement)

    def type(self, statement, in_background=False):
        programs = {words[0] for words in commands(statement)}
        called = {tuple(words[:2]) for words in commands(statement)}
        if "pip" in programs:  # tests/test_install.py installs it.
            return
        for program in programs - {"ptc-gateway"}:
            if f"BASH_FUNC_{program}%%" not in self.environment:  # The page defined it.
                needs.program(program)
        if ("curl" in programs or ("ptc-gateway", "health") in called) and PROXY not in self.background:
            self.environment |= {"PTC_GATEWAY_TOKEN": TOKEN}
            self.type("ptc-gateway serve --config running.yaml")
        if port := next((SERVERS[words] for words in called if words in SERVERS), None):
            self.start(port, statement + (f" --listen {self.address(port)}" if port == SIMULATOR else ""))
            self.wait(port, lambda: self.get(ADMIN if port == PROXY else port, "/readyz"))
        elif in_background:
            self.start("request", statement)
            self.wait("request", lambda: "\nptc_gateway_holds_open 1" in self.get(ADMIN, "/metrics").text)
        else:
            self.run(statement)

    def run(self, statement):
        """The variables that it sets are there for the next."""
        script = f"set -aeuo pipefail\n{statement}\nenv -0 > .environment"
        done = subprocess.run(["bash", "-c", script], cwd=self.folder, env=self.environment, capture_output=True)
        assert done.returncode == 0, f"{statement}\n{(done.stdout + done.stderr).decode()}"
        self.printed += (done.stdout + done.stderr).decode()
        variables = (self.folder / ".environment").read_text().split("\0")[:-1]
        self.environment = dict(variable.split("=", 1) for variable in variables)

    def start(self, name, statement):
        """In place of the last one of that name."""
        self.stop(name)
        with (self.folder / f".{name}").open("w") as output:
            options = {"cwd": self.folder, "env": self.environment, "stdout": output, "stderr": output}
            self.background[name] = subprocess.Popen(["bash", "-c", statement], start_new_session=True, **options)
        self.callback(self.stop, name, signal.SIGKILL)

    def stop(self, name, how=signal.SIGTERM):
        if (process := self.background.pop(name, None)) and process.poll() is None:
            os.killpg(process.pid, how)
            process.wait()

    def wait(self, name, is_ready):
        def probe():
            assert self.background[name].poll() is None, self.output(name)
            return is_ready()

        eventually(probe, 60)

    def get(self, port, path):
        with suppress(httpx.TransportError):
            return self.http.get(f"http://{self.address(port)}{path}", headers={"connection": "close"})

    def output(self, name):
        return (self.folder / f".{name}").read_text()
