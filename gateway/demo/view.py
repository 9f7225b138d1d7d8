"""Draws the demo. Whatever came from the model goes in as `Text`, so that it is never read as markup."""

import json
from collections.abc import Iterator
from itertools import groupby

import openai
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.rule import Rule
from rich.syntax import Syntax
from rich.table import Column, Table
from rich.text import Text

from gateway.demo.record import Event, named
from gateway.demo.scenes import Scene
from gateway.facts.origins_text import origins_text
from gateway.facts.visible import reveal

_VERDICT_STYLES = {"allow": "green", "hold": "yellow", "deny": "red", "stop": "bold red"}
_LONGEST_UNFOLDED = 4
_GAUGE_CELLS = 20
_NEXT_STEPS = {
    "Write a starter policy, and list your tools in its policy.yaml:": ["{command} init policy"],
    "Start the gateway. With --mode observe it records, and blocks nothing:": ["{command} serve --policy policy"],
    "Change one setting in the application:": ["export OPENAI_BASE_URL=http://127.0.0.1:8080/v1"],
    "With no API key, start these instead, each in its own terminal:": [
        "{command} simulate",
        "{command} serve --policy policy --upstream http://127.0.0.1:8090/v1",
    ],
}


def opening(policy: str) -> RenderableType:
    return Group(
        _heading("ptc-gateway demo"),
        Text("application (openai SDK)  ⇄  ptc-gateway  ⇄  simulated OpenAI API\n", "bold"),
        Text(
            "The model is scripted and needs no key, but its programs really run and the gateway is the real one. "
            "Programs, verdicts and budgets below are read from its audit log.\n"
        ),
        _framed(policy, "yaml", "policy.yaml"),
    )


def question(number: int, scene: Scene) -> RenderableType:
    return Group(_heading(f"{number}. {scene.title}"), _labelled(("User", _text(scene.question, "bold"))))


def invitation(hold: Event, console_url: str, token: str) -> RenderableType:
    return _labelled(
        ("Held", _text(f"A call to {hold['tool']} is waiting for you.", "bold yellow")),
        ("Open", Text(console_url, "underline")),
        ("Token", Text(token)),
        ("", Text("Approve or reject it there, or press Enter to approve it here.")),
    )


def answer(words: str) -> tuple[str, Text]:
    return "Answer", _text(words, "bold")


def refusal(error: openai.APIStatusError) -> tuple[str, Text]:
    message = error.body.get("message") if isinstance(error.body, dict) else error.message
    return "Stopped", _text(f"HTTP {error.status_code} {error.code}: {message}", "bold red")


def outcome(scene: Scene, events: list[Event], calls_run: int, ending: tuple[str, Text]) -> RenderableType:
    calls = named(events, "call.decided")
    programs = [
        _framed(event["source"], "javascript", f"program {event['program_sha256'][:12]}")
        for event in named(events, "program.started")
    ]
    # A held call is decided twice, and keeps its number.
    numbers = {call_id: n for n, call_id in enumerate(dict.fromkeys(call["call_id"] for call in calls), 1)}
    ran = Text(f"{calls_run} of the {len(numbers)} calls that the program asked for")
    holds = [("Hold", _decision(hold)) for hold in named(events, "hold.closed")]
    summary = _labelled(*holds, ("Budget", _budget(events)), ("App ran", ran), ending)
    return Group(
        *programs,
        _verdicts([(numbers[call["call_id"]], call) for call in calls]),
        "",
        summary,
        "",
        Text(scene.lesson, "italic"),
    )


def closing() -> RenderableType:
    return _heading("Your own application")


def next_steps(command: str) -> Iterator[tuple[Text, Text]]:
    """Each piece of advice, and its commands. They carry no comments, which some shells would take for arguments."""
    for advice, lines in _NEXT_STEPS.items():
        yield Text(advice), Text("".join(f"  {line.format(command=command)}\n" for line in lines), "bold")


def _verdicts(calls: list[tuple[int, Event]]) -> Table:
    number = Column("call", justify="right", style="dim", min_width=7)
    table = Table(number, "verdict", Column("", overflow="fold"), box=None, header_style="dim", pad_edge=False)
    for _, same in groupby(calls, lambda row: (row[1]["tool"], row[1]["verdict"], row[1]["code"])):
        for row in _folded(list(same)):
            table.add_row(*row)
    return table


def _folded(same: list[tuple[int, Event]]) -> Iterator[tuple[str, Text, Text]]:
    """The rows for a run of calls with one verdict: its ends if it is long, and its reason once."""
    first = same[0][1]
    style = _VERDICT_STYLES[first["verdict"]]
    rows = [(str(number), Text(call["verdict"], style), _call(call)) for number, call in same]
    if len(rows) > _LONGEST_UNFOLDED:
        rows[2:-1] = [("⋮", Text(first["verdict"], style), Text(f"{len(rows) - 3} more", "dim"))]
    yield from rows
    if first["code"]:
        yield "", Text(), _text(f"{first['code']}: {first['message']}", style)
    if first.get("labelled_destination"):
        yield "", Text(), _text(origins_text(first["origins"])[0], style)


def _call(call: Event) -> Text:
    arguments = ", ".join(f"{name}: {json.dumps(value)}" for name, value in json.loads(call["arguments"]).items())
    return _text(f"{call['tool']}({arguments})")


def _decision(hold: Event) -> Text:
    by = f" by {hold['approver']}" if hold["approver"] else ""
    return _text(f"{hold['outcome']}{by} after {hold['duration_ms'] / 1000:.1f} s. {hold['reason'] or ''}")


def _budget(events: list[Event]) -> Text:
    used = sum(program["calls"] for program in named(events, "program.ended"))
    limit = named(events, "call.decided")[-1]["program_calls_limit"]
    responses = named(events, "response.finished")
    tokens = sum(response["input_tokens"] + response["output_tokens"] for response in responses)
    cost = sum(response["cost_usd"] or 0 for response in responses)
    full = round(_GAUGE_CELLS * used / limit)
    return Text.assemble(
        ("█" * full, "red" if used >= limit else "green"),
        ("░" * (_GAUGE_CELLS - full), "dim"),
        f" {used} of {limit} calls · {tokens:,} tokens · ${cost:.4f}",
    )


def _heading(title: str) -> RenderableType:
    return Padding(Rule(Text(title, "bold cyan"), align="left", style="cyan"), (1, 0))


def _labelled(*rows: tuple[str, Text]) -> Table:
    table = Table.grid(Column(style="dim", min_width=7), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    return table


def _framed(source: str, language: str, title: str) -> Panel:
    # The terminal's own palette reads well on light and dark backgrounds alike.
    code = Syntax(reveal(source.rstrip()), language, theme="ansi_dark", word_wrap=True)
    return Panel(code, title=Text(title), title_align="left", border_style="dim")


def _text(words: str, style: str = "") -> Text:
    return Text(reveal(words), style)
