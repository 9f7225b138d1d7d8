"""A document as one HTML file, which loads nothing and runs nothing."""

from importlib.resources import files
from math import ceil, log10

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gateway.facts.visible import one_line
from gateway.workbench.reading.document import Document
from gateway.workbench.reading.report import Json
from gateway.workbench.reading.report_view import CALL_TONES

_MOST_TICKS = 6


def page(document: Document, activity: Json | None) -> str:
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else one_line(value),
    )
    templates.filters["percent"] = lambda share: f"{share:.2%}"
    sheets = (files("gateway.admin.console") / "static/theme.css", files("gateway.workbench.reading") / "page.css")
    style = Markup("".join(sheet.read_text() for sheet in sheets))
    chart = _chart(activity) if activity and len(activity["rows"]) > 1 else None
    return templates.get_template("page.html").render(document=document, chart=chart, style=style)


def _chart(activity: Json) -> Json:
    """Positions are shares of the plot, so that it stretches and its text does not."""
    rows, minutes = activity["rows"], activity["minutes"]
    most = max(2, *(sum(row[key] for key in CALL_TONES) for row in rows))
    unit = 2 * 10 ** max(0, int(log10(most / 4)))
    ceiling, width = ceil(most / unit) * unit, 1 / len(rows)
    clock = slice(5, 10) if minutes >= 1440 else slice(11, 16) if minutes * len(rows) <= 1440 else slice(5, 16)
    bars = []
    for place, row in enumerate(rows):
        top = 1.0
        for key, tone in CALL_TONES.items():
            if row[key]:
                top -= (height := row[key] / ceiling)
                tip = f"{row['time'][:16].replace('T', ' ')} UTC: {row[key]:,} {key}"
                bars.append({"x": (place + 0.12) * width, "y": top, "height": height, "tone": tone, "tip": tip})
    every = ceil(len(rows) / _MOST_TICKS)
    step = next((f"{minutes // size} {name}" for size, name in ((1440, "d"), (60, "h")) if minutes >= size), None)
    return {
        "step": step or f"{minutes} min",
        "bars": bars,
        "width": width * 0.76,
        "levels": [(1 - part / 2, f"{ceiling * part // 2:,}") for part in range(3)],
        "ticks": [((at + 0.5) * width, rows[at]["time"][clock].replace("T", " ")) for at in range(0, len(rows), every)],
        "legend": [(tone, key) for key, tone in CALL_TONES.items() if any(row[key] for row in rows)],
    }
