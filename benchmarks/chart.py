"""Draws CPU per request as SVG: a panel for each workload, and a bar for each proxy on a linear scale from zero."""

from collections.abc import Iterator
from html import escape

from benchmarks.comparing import CPU
from benchmarks.contenders import GATEWAY
from benchmarks.report import number, setting
from benchmarks.results import Results

PANELS = {"one-call": "6 KB, one program call", "history": "500 KB of history", "stream": "Stream of 200 deltas"}

_WIDTH, _MARGIN, _NAMES, _PANEL, _LONGEST, _TOP, _ROW = 880, 24, 166, 226, 160, 112, 32

# It paints its own background, because a page's theme can differ from the system's, which is all that an image sees.
_STYLE = """
svg { --paper: #fff; --line: #d1d9e0; --ink: #1f2328; --faint: #59636e; --bar: #9aa4af; --ours: #0969da }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --line: #3d444d; --ink: #f0f6fc; --faint: #9198a1; --bar: #656c76; --ours: #4493f8 }
}
text { font: 14px system-ui, "Segoe UI", Helvetica, Arial, sans-serif; fill: var(--ink) }
rect { fill: var(--bar) }
path { stroke: var(--line) }
.paper { fill: var(--paper); stroke: var(--line) }
.title { font-size: 18px; font-weight: 600 }
.heading { font-weight: 600 }
.faint { fill: var(--faint); font-size: 13px }
.small { fill: var(--faint); font-size: 11px }
.ours { fill: var(--ours); font-weight: 700 }
"""


def chart(results: Results) -> str:
    costs = {
        heading: {name: cost for name, row in results.parts[part].rows.items() if (cost := row.get(CPU))}
        for part, heading in PANELS.items()
    }
    first, *rest = costs.values()
    names = [name for name in first if all(name in each for each in rest)]
    height = _TOP + _ROW * len(names) + 44
    spoken = ". ".join(
        f"{heading}: " + ", ".join(f"{n} {number(c)}" for n, c in each.items()) for heading, each in costs.items()
    )
    note = f"{GATEWAY.name} enforces a policy, keeps budgets and writes its audit log. The others only forward."
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{_WIDTH}" viewBox="0 0 {_WIDTH} {height}">',
        f"<title>CPU milliseconds per request</title><desc>{escape(spoken)}.</desc><style>{_STYLE}</style>",
        f'<rect class="paper" x="0.5" y="0.5" width="{_WIDTH - 1}" height="{height - 1}" rx="8"/>',
        _text(_MARGIN, 38, "CPU milliseconds per request (less is better)", "title"),
        _text(_MARGIN, 60, note, "faint"),
        *(_text(_MARGIN, _TOP + _ROW * row + 21, name, _kind(name)) for row, name in enumerate(names)),
    ]
    for column, (heading, each) in enumerate(costs.items()):
        lines += _panel(_MARGIN + _NAMES + _PANEL * column, heading, {name: each[name] for name in names})
    lines += _text(_MARGIN, height - 18, f"Each panel has its own scale. {setting(results)}", "small"), "</svg>\n"
    return "\n".join(lines)


def _panel(left: int, heading: str, costs: dict[str, float]) -> Iterator[str]:
    yield _text(left, _TOP - 12, heading, "heading")
    yield f'<path d="M{left - 0.5} {_TOP}v{_ROW * len(costs)}"/>'
    for row, (name, cost) in enumerate(costs.items()):
        top, length = _TOP + _ROW * row, max(1, cost / max(costs.values()) * _LONGEST)
        yield f'<rect class="{_kind(name)}" x="{left}" y="{top + 6}" width="{length:.1f}" height="20"/>'
        yield _text(left + length + 6, top + 21, number(cost), _kind(name))


def _kind(name: str) -> str:
    return "ours" if name == GATEWAY.name else "other"


def _text(x: float, y: float, words: str, kind: str) -> str:
    return f'<text class="{kind}" x="{x:.0f}" y="{y}">{escape(words)}</text>'
