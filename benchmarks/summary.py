"""Writes the figures that size a deployment, for `docs/performance.md`. A part that a run lacks is left out."""

from benchmarks.contenders import DIRECT, GATEWAY, PASS_THROUGH
from benchmarks.report import number, setting, table
from benchmarks.results import Outcome, Results, Row

_REQUESTS = {
    "one-call": "**6 KB**",
    "history": "**500 KB**",
    "unseen": "**500 KB, never seen**",
    "stream": "**Stream**",
    "messages": "**Messages, 6 KB**",
    "messages-history": "**Messages, 500 KB**",
    "messages-stream": "**Messages, stream**",
}
_STALL_COLUMNS = ("CPU ms", "CPU growth", "Added MB", "Longest wait ms", "Store MB")
_SENTENCES = {
    # A number is a row of the part's table, and `name` is that row's heading.
    "start": "The gateway is ready in {ours[Ready s]} s, and idles in {ours[MB idle after use]} MB.",
    "open-streams": "With {title} it takes {ours[MB while open]} MB, or {ours[KB a stream]} KB more for each.",
    "holds": "With {1[name]} it takes {1[Resident MB]} MB, and {1[Idle % of a core]}% of a core while idle. Another "
    "request then takes {1[CPU ms]} ms, against {0[CPU ms]}.",
    "batch": "In a reply with {title}, each after the first adds {3[CPU ms]} ms.",
    "tenfold": "A request with {1[name]} takes {1[CPU ms]} ms, one with {3[name]} {3[CPU ms]} ms, and a reply with "
    "{5[name]} {5[CPU ms]} ms.",
    "neighbours": "Beside 5 MB requests, a stream's deltas take {3[p99 ms]} ms at p99, against {2[p99 ms]}.",
    "stored": "With {1[Programs at the start]} programs stored, a request takes {1[CPU ms]} ms, against {0[CPU ms]} "
    "with a tenth as many.",
    "keys": "Under a limit with {1[Keys at the start]} users, a request takes {1[CPU ms]} ms, against {0[CPU ms]} with "
    "ten.",
    "sources": "Tracing sources takes a mail after 100 calls and results from {1[Without]} to {1[With]} ms. It takes "
    "the store from {3[Without]} to {3[With]} MB, for {size} of a message, two calls and 20 rows.",
    "wal": "Under steady load, SQLite's write-ahead log reaches {0[Largest MB]} MB, or {1[Largest MB]} MB with "
    "{1[name]}.",
    "refusals": "Input past a limit is refused within {last[Refused in ms]} ms.",
    "logs": "On {size}, `policy learn` takes {1[CPU s]} s and {1[Peak MB]} MB, and `policy replay` {3[CPU s]} s and "
    "{3[Peak MB]} MB.",
    "verify": "On {size}, `audit verify` takes {0[CPU s]} s and {0[Peak MB]} MB.",
    "report": "On {size}, `audit report` takes at worst {0[CPU s]} s and {0[Peak MB]} MB.",
}


def summary(results: Results) -> str:
    parts = results.parts
    blocks = [f"Measured on {setting(results)}."]
    if requests := [row for name in _REQUESTS if name in parts for row in _request_rows(name, parts[name])]:
        blocks.append(table(requests))
    if "stalls" in parts:
        rows = parts["stalls"].rows.items()
        blocks.append(
            table([(name, {key: row.get(key) for key in _STALL_COLUMNS}) for name, row in rows if "Store MB" in row])
        )
    blocks.append("\n".join(f"- {_sentence(name, parts[name])}" for name in _SENTENCES if name in parts))
    return "\n\n".join(filter(None, blocks))


def _request_rows(part: str, outcome: Outcome) -> list[tuple[str, Row]]:
    """The gateway's row has the workload's name, and leads the others. The ratio stands for the pass-through's."""
    left_out = (GATEWAY.name, PASS_THROUGH.name, DIRECT.name)
    others = sorted((name for name in outcome.rows if name not in left_out), key=lambda name: " " not in name)
    return [
        (label, {key: figure for key, figure in outcome.rows[name].items() if not key.startswith("Ratio,")})
        for label, name in [(_REQUESTS[part], GATEWAY.name), *zip(others, others, strict=True)]
    ]


def _sentence(part: str, outcome: Outcome) -> str:
    rows = {name: {"name": name} | {key: number(row[key]) for key in row} for name, row in outcome.rows.items()}
    *_, last = rows.values()
    # Where a part's size is not in its title, it ends the heading of its last row.
    size = outcome.title.partition(" on ")[2] or last["name"].partition(", ")[2]
    words = {"title": outcome.title, "ours": rows.get(GATEWAY.name), "last": last, "size": size}
    return _SENTENCES[part].format(*rows.values(), **words)
