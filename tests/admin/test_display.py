import html
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.admin.console.display import markup
from gateway.admin.console.display.arguments import arguments
from gateway.admin.console.display.source import highlighted
from gateway.admin.console.display.templates import TEMPLATES
from gateway.admin.console.display.timeline import entries
from gateway.facts import jsontext, units
from gateway.facts.visible import reveal
from tests.admin.admin_gateway import MARKUP


def read(shown):
    return html.unescape(re.sub(r"<[^>]*>", "", shown))


def said(**event):
    [entry] = entries([{"time": "2026-01-01T00:00:00Z", "enforced": True, **event}])
    return TEMPLATES.get_template("parts.html").module.said(entry)


@pytest.mark.parametrize("hidden", "\0\r\x1b\xa0\xad\u200b\u2028\u202e\u2066\u3164\ufe0f\ufeff\U000e0041\U000e0100")
def test_a_hidden_character_is_named_wherever_it_is(hidden):
    written = f"a{hidden}b"
    places = [
        markup.tool(written),
        markup.sentence(f"`{written}`"),
        highlighted(f"{hidden}// comment"),
        highlighted(written * 10_000),
        arguments(json.dumps({written: 1})),
        arguments(json.dumps({"key": [written, f"{written}\n"]})),
        arguments(json.dumps({"commands": [written]}), "builtin:shell"),
        arguments(json.dumps({"diff": written}), "builtin:apply_patch"),
    ]

    for shown in places:
        assert hidden not in shown and f"<mark>U+{ord(hidden):04X}</mark>" in shown
    assert reveal(written) == ascii(written)[1:-1]


def test_ordinary_text_is_left_alone():
    assert markup.text("Zoë 東京 שלום 🙂\n") == reveal("Zoë 東京 שלום 🙂\n") == "Zoë 東京 שלום 🙂\n"


@settings(deadline=None)
@given(st.text("ab1 \n/*\\'\"`${}<>&#!-="))
def test_highlighting_loses_nothing(source):
    assert read(highlighted(source)) == source.removesuffix("\n") + "\n"


@pytest.mark.parametrize("tool", ["any", "builtin:shell", "builtin:apply_patch"])
@pytest.mark.parametrize("key", ["commands", "diff"])
@pytest.mark.parametrize("value", [MARKUP, [MARKUP], [MARKUP, 1], {MARKUP: 1}, [[[[MARKUP]]]], [0] * 99 + [MARKUP]])
def test_every_shape_of_argument_is_shown_as_text(tool, key, value):
    shown = arguments(json.dumps({key: value, "other": "kept"}), tool)

    assert "<img" not in shown and MARKUP in read(shown) and "kept" in shown


def test_numbers_are_exact_and_differ_from_strings():
    assert "100.000000000000000001" in arguments('{"a": 100.000000000000000001, "b": [[[[1.10]]]]}')
    assert "1.10" in arguments('{"b": [[[[1.10]]]]}')
    assert arguments('{"a": 1}') != arguments('{"a": "1"}')


def test_the_deepest_arguments_and_unreadable_ones_are_shown():
    assert "core" in arguments('{"a":' * 199 + '"core"' + "}" * 199)
    assert "{not json" in read(arguments("{not json"))


def test_arguments_that_are_not_kept_are_not_called_absent():
    assert [read(arguments(text)) for text in ("{}", "null")] == ["No arguments", "The arguments are not kept"]


def test_commands_and_patches_read_as_such():
    shell = arguments(json.dumps({"commands": ["git status", "rm -r build"]}), "builtin:shell")
    patch = arguments(json.dumps({"path": "a.py", "diff": "@@\n-old\n+new\n same\n"}), "builtin:apply_patch")

    assert re.findall(r'<pre class="command">(.*?)</pre>', shell) == ["git status", "rm -r build"]
    assert re.findall(r'"row (\w*)">(.*)', patch) == [
        ("hunk", "@@"),
        ("removed", "-old"),
        ("added", "+new"),
        ("", " same"),
    ]


def test_an_observed_call_is_not_called_released():
    shown = read(said(event="call.observed", call_id="c", tool="mcp:tickets.search", arguments='{"query": "late"}'))

    assert all(word in shown for word in ("observed", "mcp:tickets.search", "late")) and "released" not in shown


def test_observe_mode_says_what_would_have_happened():
    assert "would hold" in said(event="call.decided", tool="t", verdict="hold", enforced=False)


@pytest.mark.parametrize("name", ["invented.later", "hold.closed", MARKUP])
def test_an_unknown_or_changed_event_shows_its_fields(name):
    shown = said(event=name, colour={"shade": MARKUP})

    assert "<img" not in shown and all(word in read(shown) for word in (name, "colour", MARKUP))


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0.25, "250 ms"), (59.9, "59 s"), (300, "5 min"), (11_530, "3 h 12 min"), (90_000, "1 d 1 h")],
)
def test_durations(seconds, expected):
    assert units.duration(seconds) == expected


@pytest.mark.parametrize("odd", ["plain", "half a pair: \ud83d"], ids=["plain", "half a pair"])
def test_a_huge_list_is_shown_whole(odd):
    numbers = [n + 0.5 for n in range(30_000)]
    shown = read(arguments(json.dumps({"path": "a.csv", "rows": [*numbers, odd], "text": "one,\ntwo"})))
    assert shown.startswith("patha.csv") and "one,\ntwo" in shown and odd[:5] in shown
    assert [float(found) for found in re.findall(r"\d+\.5", shown)] == numbers


def test_a_huge_list_is_not_parsed_which_would_keep_the_interpreter_from_the_loop(monkeypatch):
    sizes, loads = [], jsontext.loads
    monkeypatch.setattr(jsontext, "loads", lambda data: sizes.append(len(data)) or loads(data))
    arguments(json.dumps({"path": "a.csv", "rows": [1.5] * 30_000}))
    assert sizes == [len('"a.csv"')]
