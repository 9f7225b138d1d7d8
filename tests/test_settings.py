import json
import os
import socket
from pathlib import Path

import pytest

from gateway.facts.addresses import Address
from gateway.model.errors import ConfigError
from gateway.settings import Settings, load_settings
from scripts.command_line import commands, flags

HASH = "ab" * 32


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("PTC_GATEWAY_")]:
        monkeypatch.delenv(name)

    def load(yaml=None, env=(), **flags):
        for name in env:
            monkeypatch.setenv(f"PTC_GATEWAY_{name}", env[name])
        config = None if yaml is None else Path("etc/gateway.yaml")
        if config:
            config.parent.mkdir(exist_ok=True)
            config.write_text(yaml)
        return load_settings(config, {"policy": Path("p"), **flags})

    return load


def refusal(load, *args, **flags):
    with pytest.raises(ConfigError) as caught:
        load(*args, **flags)
    return str(caught.value)


def test_the_defaults_that_the_flags_show_are_the_real_ones():
    shown = {name: flag.show_default for name, flag in flags(commands()["serve"]).items()}
    values = {name: text for name, text in shown.items() if isinstance(text, str)}
    del values["audit_file"], values["instance"]  # Theirs are descriptions.
    assert values and dict(Settings.model_validate(values)) == dict(Settings())


def test_defaults_and_no_file_is_read_unasked(load):
    Path("gateway.yaml").write_text("mode: observe")
    settings = load()
    assert (settings.mode, settings.upstream) == ("enforce", "https://api.openai.com/v1")
    assert (str(settings.listen), str(settings.admin_listen)) == ("127.0.0.1:8080", "127.0.0.1:8081")
    assert (settings.state, settings.instance) == (Path("ptc-gateway.db"), socket.gethostname())


def test_a_flag_beats_a_variable_and_a_variable_the_file(load):
    assert load("instance: file", instance=None).instance == "file"
    assert load("instance: file", {"INSTANCE": ""}).instance == "file"
    assert load("instance: file", {"INSTANCE": "variable"}).instance == "variable"
    assert load("instance: file", {"INSTANCE": "variable"}, instance="flag").instance == "flag"
    assert load("mode: observe", {"MODE": "enforce"}).mode == "enforce"


def test_only_the_files_own_paths_are_relative_to_it(load):
    settings = load("policy: rules\naudit_file: /var/audit\nupstream_api_key_file: key", {"STATE": "s"}, policy=None)
    assert (settings.policy, settings.upstream_api_key_file) == (Path("etc/rules"), Path("etc/key"))
    assert (settings.audit_file, settings.state) == (Path("/var/audit"), Path("s"))


def test_anthropic_s_upstream_is_a_url_or_has_a_key_and_the_flag_moves_it(load):
    keyed = "upstreams: {anthropic: {url: 'https://a.test', api_key_file: key}}"
    assert list(load().all_upstreams()) == ["openai"]
    assert load("upstreams: {anthropic: 'https://a.test/'}").all_upstreams()["anthropic"][:2] == (
        "https://a.test",
        None,
    )
    moved = load(keyed, anthropic_upstream="https://b.test")
    assert moved.all_upstreams()["anthropic"][:2] == ("https://b.test", Path("etc/key"))
    assert "could spend this key" in refusal(load, keyed, listen="0.0.0.0:8080")
    assert "gateway.yaml:1" in refusal(load, "upstreams: {antropic: 'https://a.test'}")


def test_a_variable_names_the_file(load):
    Path("other.yaml").write_text("instance: other")
    assert load(env={"CONFIG": "other.yaml"}).instance == "other"
    assert load("instance: flag").instance == "flag"


def test_variables_that_kubernetes_sets_are_ignored(load):
    plain = load()
    assert load(env={"PORT": "tcp://127.0.0.1:80", "SERVICE_HOST": "127.0.0.1"}) == plain


def test_an_empty_section_is_unset(load):
    assert load("clients:\npass_routes:\nopa_url:\n") == load()


def test_variables_hold_lists_numbers_and_switches(load):
    clients = json.dumps([{"name": "a", "key_sha256": HASH.upper()}, {"name": "a", "key_sha256": "cd" * 32}])
    env = {"CLIENTS": clients, "PASS_ROUTES": "/a, /b", "LOG_SOURCE": "true", "UPSTREAM_TIMEOUT": "1.5"}
    settings = load(env=env)
    assert [client.key_sha256 for client in settings.clients] == [HASH, "cd" * 32]
    assert (settings.pass_routes, settings.log_source, settings.upstream_timeout) == (["/a", "/b"], True, 1.5)


@pytest.mark.parametrize(
    ("text", "address", "is_loopback"),
    [
        ("127.0.0.2:0", Address("127.0.0.2", 0), True),
        ("[::1]:8080", Address("::1", 8080), True),
        ("localhost:1", Address("localhost", 1), True),
        (":8080", Address("0.0.0.0", 8080), False),
        ("localhost.example:1", Address("localhost.example", 1), False),
    ],
)
def test_addresses(load, text, address, is_loopback):
    assert load(listen=text).listen == load(listen=address).listen == address
    assert address.is_loopback == is_loopback


def test_the_upstream_loses_its_trailing_slash(load):
    assert load(upstream="http://[::1]:9/v1/").upstream == "http://[::1]:9/v1"


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("listen", "8080", "HOST:PORT"),
        ("admin_listen", ":65536", "HOST:PORT"),
        ("mode", "MARK", "'enforce' or 'observe'"),
        ("upstream", "https://user:MARK@example.com/v1", "no user"),
        ("upstream", "https://example.com/v1?key=MARK", "query"),
        ("upstream", "http://example.com:99999", "http(s) URL"),
        ("upstream", "example.com/v1", "http(s) URL"),
        ("state", "mysql://user:MARK@db/gateway", "postgresql://USER"),
        ("state", "host=db user=gateway password=MARK", "postgresql://USER"),
        ("state", "Host=db;Password=MARK", "postgresql://USER"),
        ("state", "jdbc:postgresql://db/gateway?password=MARK", "postgresql://USER"),
        ("state", Path("postgresql://user:MARK@db/gateway"), "postgresql://USER"),
        ("opa_url", "http://user:MARK@127.0.0.1:8181", "no user, password or query"),
        ("upstream_timeout", "0", "more than 0"),
        ("upstream_timeout", "inf", "finite"),
        ("pass_routes", "v1/batches", "start with /"),
        ("clients", '[{"name": "a", "key_sha256": "MARK"}]', "64 hex digits"),
        ("clients", "[MARK", "must be JSON"),
        ("clients", json.dumps([{"name": n, "key_sha256": HASH} for n in "ab"]), "a and b have the same key"),
    ],
)
def test_a_bad_value_names_its_origin_and_is_not_quoted(load, name, value, advice):
    messages = {
        "--" + name.replace("_", "-"): refusal(load, **{name: value}),
        f"etc/gateway.yaml:2: {name}": refusal(load, f"\n{name}: {json.dumps(str(value))}"),
        f"PTC_GATEWAY_{name.upper()}": refusal(load, env={name.upper(): str(value)}),
    }
    for origin, message in messages.items():
        assert message.startswith(origin)
        assert advice in message
        assert "MARK" not in message


def test_the_hash_of_an_unset_key_is_refused(load):
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    assert "empty key" in refusal(load, f"clients: [{{name: a, key_sha256: {empty}}}]")


def test_an_unknown_key(load):
    assert refusal(load, "\nclient:") == "etc/gateway.yaml:2: client: unknown key; did you mean 'clients'?"


def test_only_observe_mode_runs_without_a_policy(load):
    assert "ptc-gateway init" in refusal(load, policy=None)
    assert load(policy=None, mode="observe").policy is None


def test_a_held_key_needs_clients_off_loopback(load):
    yaml = "upstream_api_key_file: key\n"
    assert refusal(load, yaml, listen=":80").startswith("etc/gateway.yaml:1: upstream_api_key_file: anyone")
    assert load(yaml + f"clients: [{{name: a, key_sha256: {HASH}}}]", listen=":80").upstream_api_key_file


def test_the_secret_is_not_shown(load):
    settings = load(env={"SECRET": "MARK" * 4})
    assert settings.secret.get_secret_value() == "MARK" * 4
    assert "MARK" not in repr(settings)
