"""The application's side. It sends fresh requests, and accepts only replies that arrive whole."""

import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

from benchmarks.contenders import KEY, Invalid
from benchmarks.running import RunningServer
from benchmarks.workloads import FRESH, Workload, stamp

HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
DELTA = re.compile(rb'"type": ?"(?:response\.output_text\.delta|text_delta)"')
_CALL = re.compile(rb'"type": ?"(?:function_call|tool_use)"')
_COMPLETED = re.compile(rb'"type": ?"(?:response\.completed|message_stop)"')
_SENT = re.compile(rb'"(?:obfuscation|text)": ?"(\d+)"')


def fresh(workload: Workload) -> bytes:
    return workload.request.replace(FRESH, uuid.uuid4().hex.encode())


def connect(server: RunningServer) -> closing[HTTPConnection]:
    return closing(HTTPConnection("127.0.0.1", server.port, timeout=60))


def post(server: RunningServer, path: str, body: bytes = b"", headers: dict[str, str] = HEADERS) -> tuple[int, bytes]:
    with connect(server) as connection:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def ask(connection: HTTPConnection, workload: Workload, key: str = KEY) -> float:
    """Returns when it began to send."""
    body, began = fresh(workload), time.perf_counter()
    connection.request(
        "POST", workload.path, body, HEADERS | {"authorization": f"Bearer {key}", "x-workload": workload.name}
    )
    return began


def check_reply(name: str, workload: Workload, status: int, reply: bytes) -> None:
    """A proxy that refuses or drops part of a reply has done less work."""
    if status != 200:
        raise Invalid(f"{name} answered {status}: {reply[:300]!r}")
    found = len(_CALL.findall(reply)), len(DELTA.findall(reply))
    if found != (workload.calls, workload.deltas) or (workload.deltas and not _COMPLETED.search(reply)):
        raise Invalid(f"{name} did not deliver all of {workload.name}; its reply ends {reply[-300:]!r}")


def send(server: RunningServer, workload: Workload, requests: int) -> list[float]:
    """One at a time. Returns the milliseconds of each round trip, or for a stream, of each delta's way here."""
    with connect(server) as connection:
        return [latency for _ in range(requests) for latency in _exchange(server, connection, workload)]


def _exchange(server: RunningServer, connection: HTTPConnection, workload: Workload) -> list[float]:
    began = ask(connection, workload)
    response = connection.getresponse()
    if workload.deltas:
        lines = [(line, stamp()) for line in response]
        reply = b"".join(line for line, _ in lines)
        latencies = [(arrived - int(sent[1])) / 1000 for line, arrived in lines if (sent := _SENT.search(line))]
    else:
        reply = response.read()
        latencies = [(time.perf_counter() - began) * 1000]
    check_reply(server.folder.name, workload, response.status, reply)
    return latencies


def crowd(server: RunningServer, workload: Workload, clients: int, seconds: float) -> tuple[int, float]:
    """Each client sends one request after another. Returns how many were answered, and in how many seconds."""

    def client(_: int) -> int:
        answered = 0
        with connect(server) as connection:
            while not answered or time.perf_counter() < began + seconds:
                ask(connection, workload)
                response = connection.getresponse()
                check_reply(server.folder.name, workload, response.status, response.read())
                answered += 1
        return answered

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, range(clients))), time.perf_counter() - began
