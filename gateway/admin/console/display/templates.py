"""The templates, and all that they may call."""

from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined

from gateway.admin import queries
from gateway.admin.bodies import MAX_REASON
from gateway.admin.console.display import markup, timeline
from gateway.admin.console.display.arguments import arguments
from gateway.admin.console.display.fates import fate
from gateway.admin.console.display.gauges import gauges
from gateway.admin.console.display.source import highlighted
from gateway.facts import units
from gateway.facts.origins_text import origins_text
from gateway.facts.times import timestamp

TEMPLATES = Environment(
    loader=PackageLoader("gateway.admin.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(MAX_REASON=MAX_REASON, gauges=gauges)
TEMPLATES.filters.update(
    arguments=arguments,
    amount=units.amount,
    asker=queries.asker,
    calls_so_far=timeline.calls_so_far,
    counted=units.counted,
    dollars=units.dollars,
    duration=units.duration,
    entries=timeline.entries,
    entry=timeline.entry,
    turns=timeline.turns,
    fate=fate,
    highlighted=highlighted,
    line=markup.line,
    origins=origins_text,
    sentence=markup.sentence,
    tally=lambda items: list(Counter(items).items()),
    timestamp=timestamp,
    tool=markup.tool,
)
