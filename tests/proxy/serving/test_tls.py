"""TLS on both listeners, and the way out to upstream."""

import base64
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import httpx
import pytest
import trustme
from websockets import InvalidStatus
from websockets.sync.client import connect

from gateway.model.errors import ConfigError
from gateway.proxy.destinations import destinations_of
from gateway.proxy.tls import Certificate
from gateway.settings import Settings
from tests.exchange.responses.responses_client import CONFIG, TOKEN
from tests.proxy.serving.mounts import complaints, mount
from tests.support.gateway import eventually

ASKING = {"model": "m", "input": "Go."}
NO_PROXIES = {name: "" for name in os.environ if name.lower().endswith("_proxy")}


def issued(authority):
    leaf = authority.issue_cert("127.0.0.1")
    return {
        "cert": leaf.cert_chain_pems[0].bytes(),
        "key": leaf.private_key_pem.bytes(),
        "ca": authority.cert_pem.bytes(),
    }


def trusting(authority):
    return ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())


def command(*arguments, **env):
    return subprocess.run(
        [sys.executable, "-m", "gateway", *map(str, arguments)], capture_output=True, text=True, env=os.environ | env
    )


def over_socket(gateway, **options):
    try:
        with connect(f"ws{gateway.url[4:]}/responses", proxy=None, **options) as connection:
            connection.send(json.dumps({"type": "response.create", **ASKING}))
            return json.loads(connection.recv(30))["type"]
    except InvalidStatus as refusal:
        return refusal.response.status_code


@pytest.fixture
def upstream(simulator):
    simulator.play({"say": "Hello."})
    return simulator


def test_both_listeners_serve_tls_and_follow_their_certificates(serve, upstream, tmp_path):
    first, second = trustme.CA(), trustme.CA()
    secret = mount(tmp_path / "tls", **issued(first))
    files = {f"{side}tls_{name}_file": str(secret / name) for side in ("", "admin_") for name in ("cert", "key")}
    gateway = serve(upstream.url, {}, config=CONFIG | files)
    key = {"authorization": "Bearer key"}

    def is_signed_by(authority):
        with suppress(httpx.ConnectError), httpx.Client(verify=trusting(authority), headers=key, timeout=60) as client:
            return (
                client.post(f"{gateway.url}/responses", json=ASKING).is_success
                and client.get(f"{gateway.admin}/readyz").is_success
            )
        return False

    assert (is_signed_by(first), is_signed_by(second)) == (True, False)
    assert over_socket(gateway, ssl=trusting(first), additional_headers=key) == "response.created"
    assert "secure" in httpx.get(f"{gateway.admin}/login", verify=False, timeout=60).headers["set-cookie"].lower()

    listing = ["holds", "list", "--url", gateway.admin, "--token", TOKEN]
    assert "--ca-file" in command(*listing).stderr
    assert command(*listing, "--ca-file", secret / "ca").returncode == 0
    probe = command(
        "health", "--config", gateway.folder / "gateway.yaml", PTC_GATEWAY_ADMIN_LISTEN=gateway.admin_listen
    )
    assert (probe.returncode, probe.stdout) == (0, "ok\n")

    mount(secret, **issued(second) | {"key": issued(first)["key"]})
    eventually(lambda: len(complaints(gateway)) == 2)
    assert is_signed_by(first)
    mount(secret, **issued(second))
    eventually(lambda: is_signed_by(second))
    gateway.stop()
    assert gateway.process.returncode == 0


@contextmanager
def relaying(begin):
    """A loopback server that copies bytes between the two sockets that `begin` makes of a connection."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                near, port = begin(self.request)
                with near, socket.create_connection(("127.0.0.1", port)) as far:
                    while data := (source := select.select([near, far], [], [])[0][0]).recv(2**16):
                        (far if source is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture
def private(upstream, tmp_path):
    """The simulator behind a private CA: its URL, and the CA's file."""
    secret = mount(tmp_path / "upstream", **issued(trustme.CA()))
    context, port = Certificate("tls", secret / "cert", secret / "key").context, httpx.URL(upstream.url).port
    with relaying(lambda connection: (context.wrap_socket(connection, server_side=True), port)) as front:
        yield f"https://127.0.0.1:{front}/v1", secret / "ca"


def both_ways(gateway):
    return gateway.post(ASKING).status_code, over_socket(gateway, additional_headers={"authorization": "Bearer key"})


def test_upstream_s_certificate_is_checked(serve, private):
    assert both_ways(serve(private[0], {}, env=NO_PROXIES)) == (502, 502)


def test_the_environment_can_name_the_roots(serve, private):
    url, ca_file = private
    assert both_ways(serve(url, {}, env=NO_PROXIES | {"SSL_CERT_FILE": str(ca_file)})) == (200, "response.created")


@pytest.mark.parametrize(("no_proxy", "tunnels"), [("other.invalid", 2), ("other.invalid, 127.0.0.1", 0)])
def test_http_and_websocket_take_the_same_way_out(serve, private, no_proxy, tunnels):
    (url, ca_file), heads = private, []

    def tunnel(connection):
        heads.append(connection.recv(2**16))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return connection, httpx.URL(url).port

    with relaying(tunnel) as port:
        env = {"https_proxy": f"http://user:p%40ss@127.0.0.1:{port}", "no_proxy": no_proxy}
        gateway = serve(url, {}, "--upstream-ca-file", ca_file, env=NO_PROXIES | env)
        assert both_ways(gateway) == (200, "response.created")
    assert [head.split()[:2] for head in heads] == [[b"CONNECT", httpx.URL(url).netloc]] * tunnels
    assert all(base64.b64encode(b"user:p@ss") in head and b"Bearer" not in head for head in heads)


def test_a_bad_file_or_variable_says_what_to_change(tmp_path, monkeypatch):
    (junk := tmp_path / "junk").write_text("junk")
    with pytest.raises(ConfigError, match="admin_tls_cert_file and admin_tls_key_file must hold"):
        Certificate("admin_tls", junk, junk)
    with pytest.raises(ConfigError, match="upstream_ca_file must hold certificates"):
        destinations_of(Settings(upstream="https://127.0.0.1:1/v1", upstream_ca_file=junk))
    for name in NO_PROXIES:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", "socks5://user:MARK@127.0.0.1:1")
    with pytest.raises(ConfigError, match=r"^HTTPS_PROXY: must be http(?!.*MARK)"):
        destinations_of(Settings(upstream="https://127.0.0.1:1/v1"))
