import re
import sys
from decimal import Decimal

import pytest

from gateway.model.errors import ConfigError
from gateway.model.verdicts import Price
from gateway.policy.engines import native
from gateway.policy.language.globs import Keys
from gateway.policy.language.spec import Budget, Entry
from gateway.policy.policy import load_policy
from tests.policy.cases import call, decide, outcome


def entry(text, key="t"):
    return f"tools:\n  '{key}':\n    {text}", 4


def mcp_key(key):
    return f"mcp_servers: {{tickets: {{hosts: [example.com]}}}}\ntools:\n  '{key}':", 4


def matcher(text):
    return f"tools:\n  t:\n    arguments:\n      a:\n        {text}", 6


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (("tols: {}", 2), "did you mean 'tools'"),
        (("tool_list: cut", 2), "'narrow' or 'reject'"),
        (("mcp_servers:\n  tickets:", 3), "say where this server may be"),
        (("mcp_servers:\n  't*': {hosts: [example.com]}", 3), "`server_label` in full"),
        (('tools:\n  "mcp:tickets.*": {}', 3), "no tool of a server in `mcp_servers`"),
        (mcp_key("mcp:ticket.search"), "no tool of a server"),
        (mcp_key("mcp:tickets"), "mcp:LABEL.TOOL"),
        (mcp_key("mcp:tickets.files.read"), "%2E for a dot"),
        (mcp_key("mcp:tickets.files:read"), "no tool of a server"),
        (("tools:\n  builtin:programmatic_tool_calling:", 3), "use `programs.enabled`"),
        (("tools:\n  builtin:web_search:\n  builtin:web_search_preview:", 4), "are the same tool"),
        (entry("arguments: {query: {pattern: a}}", "builtin:web_search_preview"), "`arguments` cannot be enforced"),
        (entry("approval: required", "builtin:code_interpreter"), "`approval` cannot be enforced"),
        (entry("once: true", "builtin:image_generation"), "`once` cannot be enforced"),
        (entry("after: {web: deny}", "builtin:history"), "`after` cannot be enforced"),
        (entry("network: []", "builtin:apply_patch"), "`network` means nothing"),
        (entry("network: [example.com]", "*"), "`network` means nothing"),
        (entry("containers: [cntr_1]", "builtin:web_search"), "`containers` means nothing"),
        (entry("skills: [pdf]", "builtin:code_interpreter"), "`skills` means nothing"),
        (entry("skills: [pdf]", "builtin:com*"), "`skills` means nothing"),
        (entry("network: ['*.example.com']", "builtin:web_search"), "no `*.` and no port"),
        (entry("network: ['example.com:443']", "builtin:*"), "no `*.` and no port"),
        (entry("sha256: abc"), "64 hex digits"),
        (entry("sha256: []"), "64 hex digits"),
        (("tools:\n  t:\n  t:", 4), "repeated"),
        (('tools:\n  "get_*":\n  "*_all":', 4), "equally long"),
        (('tools:\n  "get_[ab]":', 3), "only `*` and `?`"),
        (("tools:\n  t:\n    callers: [programmatic]", 3), "add `effect: read` or `effect: write`"),
        (("budgets:\n  program: {programs: 1}", 3), "unknown key"),
        (("budgets:\n  run: {wall_time: 5 parsecs}", 3), "such as 90s"),
        (("budgets:\n  principal: {window: 0}", 3), "above zero"),
        (("budgets:\n  run: {result_bytes: '1,000'}", 3), "such as 2 MB"),
        (("budgets:\n  run: {cost_usd: -1}", 3), "at least 0"),
        (("prices:\n  m: {input: 1}", 3), "output: is missing"),
        (entry("network: [example.com]"), "`network` means nothing"),
        (entry("callers: [program]"), "'direct' or 'programmatic'"),
        (entry("principals:"), "give this a value"),
        (entry("max_calls: true"), "whole number"),
        (entry("after: {web: allow}"), "'deny' or 'hold'"),
        (entry("approval:"), "give this a value"),
        (entry("approval: true"), "'required'"),
        (entry("approval: {unless: {}}"), "at least 1"),
        (entry("approval: {unless: {a: {max_total: 5}}}"), "move it to `arguments`"),
        (entry("approval: {unless: {a: {pattern: '\\Qa'}}}"), "engine cannot compile"),
        (entry("arguments: {'items[].id': {max: 1}}"), "needs no index"),
        (entry("arguments: {a: {min: 2, max: 1}}"), "`min` is above `max`"),
        (matcher("commands: []"), "at least 1"),
        (matcher("commands: [true]"), "first words of one command"),
        (matcher("commands: ['git *']"), "first words of one command"),
        (matcher("commands: ['ls | wc']"), "first words of one command"),
        (matcher(f"commands: [{'a ' * 17}]"), "at most 16"),
        (matcher("max:"), "give this a value"),
        (matcher("max: true"), "a number"),
        (matcher("max: 1e999"), "at most 100 digits"),
        (matcher("enum: []"), "at least 1"),
        (matcher("enum: [a, null]"), "optional: true"),
        (matcher("pattern: 'a)|(b'"), "not an RE2 pattern"),
        (matcher("pattern: '(?=a)'"), "not an RE2 pattern"),
        (matcher('pattern: "a\\0"'), "engine cannot compile"),
        (matcher("not: {pattern: '\\Qa'}"), "engine cannot compile"),
        (matcher("not: {optional: true}"), "unknown key"),
        (matcher("not: {}"), "at least one matcher"),
        (matcher("hosts: ['https://example.com']"), "no scheme or path"),
        (matcher("hosts: ['*example.com']"), "write a host"),
        (matcher("under: [../up]"), "write a folder"),
        (matcher("under: [/srv/*]"), "write a folder"),
        (matcher("emails: [example.com]"), "write an address"),
        (matcher("same_as: metdata.tenant"), "did you mean `metadata`?"),
        (matcher("same_as: headers.tenant"), "name a field of the request"),
        (matcher("same_as: user.id"), "has no fields"),
        (matcher("same_as: input.0"), "name a field of the request"),
    ],
)
def test_a_mistake_names_its_line(load, mistake, words):
    text, line = mistake
    with pytest.raises(ConfigError, match=rf"policy\.yaml:{line}: .*{re.escape(words)}"):
        load(text)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "ptc-gateway init"),
        ({"policy.yaml": ""}, "version: is missing"),
        ({"policy.yaml": "version: 2"}, "version: must be 1"),
        ({"policy.yaml": "version: 1", "policy.yml": "version: 1"}, "Remove one"),
        ({"policy.yaml": "version: 1\ntools: {builtin:web_search: {redact: [a]}}"}, ":2: .* cannot redact"),
        ({"policy.yaml": "version: 1\ntools: {mcp:a.b: {redact_credentials: true}}"}, ":2: .* cannot redact"),
    ],
)
def test_a_folder_that_cannot_be_enforced(tmp_path, files, words):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(ConfigError, match=words):
        load_policy(tmp_path)


def test_a_file_as_people_save_it(tmp_path, load):
    saved = """\ufeff# Für alle
    ---
    version: 1  # Note
    tools:
      a: &shared {effect: read}
      b: {<<: *shared}
    results:
    budgets:
      program: {wall_time: 90s, result_bytes: 2 MB}
    """
    (tmp_path / "policy.yml").write_bytes(saved.replace("\n    ", "\r\n").encode())
    plain = (
        "tools: {a: {effect: read}, b: {effect: read}}\nbudgets: {program: {wall_time: 1m30s, result_bytes: 2000000}}"
    )
    assert load_policy(tmp_path).revision == load(plain).revision


def test_a_file_is_not_a_folder(tmp_path):
    with pytest.raises(ConfigError, match="Name the folder"):
        load_policy(tmp_path / "policy.yaml")


def test_no_folder_and_empty_sections_are_the_same_policy(tmp_path):
    (tmp_path / "policy.yml").write_text("version: 1\ntools:\nbudgets:\n  run:\nprograms:\nprices:\n")
    empty, blank = load_policy(None), load_policy(tmp_path)
    assert empty.revision == blank.revision
    assert outcome(decide(empty, call("t"))) == "deny TOOL_NOT_ALLOWED"
    assert empty.limits.budgets["run"] == {"programs": 100}
    assert (empty.can_hold, empty.approval_timeout, empty.max_open_holds) == (False, 300, 100)
    empty.close()
    blank.close()


@pytest.mark.parametrize(
    ("script", "cause"), [("#!/bin/sh\nkill -9 $$", "ended with status -9"), ("", "Exec format error")]
)
def test_a_compiler_that_fails_is_named_and_tried_again(tmp_path, monkeypatch, script, cause):
    (python := tmp_path / "python").write_text(script)
    python.chmod(0o700)
    native.compiling.cache_clear()
    with monkeypatch.context() as patch, pytest.raises(ConfigError, match=f"standard rules.*{cause}"):
        patch.setattr(sys, "executable", str(python))
        load_policy(None)
    assert outcome(decide(load_policy(None), call("t"))) == "deny TOOL_NOT_ALLOWED"


def test_the_revision_follows_meaning_and_not_layout(load):
    first = load("tools: {a: , b: {max_calls: 1}}\nbudgets: {run: {wall_time: 2m}}")
    same = load("budgets: {run: {wall_time: 120s}} # Two minutes.\ntools: {b: {max_calls: 1}, a: {once: false}}")
    other = load("tools: {a: , b: {max_calls: 2}}\nbudgets: {run: {wall_time: 2m}}")
    assert first.revision == same.revision != other.revision


def test_a_background_hold_waits_as_long_as_any_unless_told(load):
    assert load("approvals: {timeout: 1m}").background_timeout == 60
    assert load("approvals: {timeout: 1m, background_timeout: 8h}").background_timeout == 8 * 3600


def test_limits_and_prices(load):
    policy = load("""
    max_denied_rounds: {direct: 1}
    budgets:
      program: {calls: 0, wall_time: 90s}
      principal: {window: 1d, programs: 5, cost_usd: 0.10000000000000000001}
    prices: {m: {input: 5, cached_input: 0, output: 30}}
    """)
    limits = policy.limits
    assert limits.budgets["program"] == {"calls": 0, "wall_time": 90, "result_bytes": 2**26, "output_bytes": 10 * 2**20}
    assert limits.budgets["principal"] == {"programs": 5, "cost_usd": Decimal("0.10000000000000000001")}
    assert (limits.window, limits.program_denied_rounds, limits.direct_denied_rounds) == (86400, 25, 1)
    assert policy.prices == {"m": Price(input=5, cached_input=0, cache_write=5, output=30)}


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("wall_time", "1h30m", 5400),
        ("wall_time", "1.5 minutes", 90),
        ("wall_time", "500ms", 0.5),
        ("wall_time", 30, 30),
        ("result_bytes", "2 MB", 2_000_000),
        ("result_bytes", "1.5kib", 1536),
        ("result_bytes", 512, 512),
    ],
)
def test_durations_and_sizes(key, text, expected):
    assert getattr(Budget(**{key: text}), key) == expected


@pytest.mark.parametrize(
    ("first", "second", "tied"),
    [("a*", "*b", True), ("a?", "?b", True), ("a*", "b*", False), ("*a", "*b", False), ("a*", "ab*", False)],
)
def test_only_globs_that_can_meet_are_tied(first, second, tied):
    assert (Keys({first: Entry(), second: Entry()}).tie() is not None) is tied


def test_sql_is_refused_under_the_compiled_build_of_sqlglot(tmp_path, monkeypatch):
    (tmp_path / "policy.yaml").write_text("version: 1\n" + matcher("sql: {dialect: sqlite}")[0])
    (installed := tmp_path / "sqlglotc-30.41.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: sqlglotc\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ConfigError, match=r"policy\.yaml:6: .*uninstall the package sqlglotc"):
        load_policy(tmp_path)
