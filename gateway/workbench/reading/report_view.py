"""The report in words and tables."""

from collections.abc import Callable, Mapping

from gateway.facts.units import number, size
from gateway.workbench.reading.document import Bar, Document, Row, Table, dollars, elapsed, period
from gateway.workbench.reading.report import Json

Format = Callable[[float], str]

_KINDS = ("programmatic", "direct")
_FORMATS: dict[str, Format] = {"cost_usd": dollars, "result_bytes": size, "duration_ms": elapsed}
_HEADINGS = {"cost_usd": "Cost", "duration_ms": "Time", "failed_runs": "Failed", "programmatic": "By programs"}
_HEADINGS |= {"would_be": "Would-be", "result_bytes": "Results", "input_tokens": "Tokens in", "output_tokens": "Out"}
_SELDOM = ("hosted", "held", "would_deny", "would_hold", "would_be", "refused")
"""Columns that are left out when they hold only zeros."""
_CALLS = ("released", "denied", "held", "would_deny", "would_hold", "hosted")
CALL_TONES = {"released": "good", "hosted": "other", "denied": "bad"}


def _fraction(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


_MEASURES: dict[str, tuple[str, Format]] = {
    "tokens": ("Tokens", number),
    "cost_usd": ("Cost", dollars),
    "calls": ("Calls", _fraction),
    "turns": ("Model turns", _fraction),
    "duration_ms": ("Duration", elapsed),
}


def report_document(report: Json) -> Document:
    totals = report["totals"]
    facts = [("Period", period(report["from"], report["to"]) if report["from"] else "No event matches")]
    whose = {"Principal": "principal", "Tenant": "tenant", "User": "user", "Conversation": "conversation_id"}
    facts += [(label, report[field]) for label, field in whose.items() if report[field]]
    read = report["read"]
    rest = f", leaving out {number(read['left_out'])} that do not match" if read["left_out"] else ""
    facts += [("Events read", number(read["events"]) + rest)]
    figures = [(_heading(key), number(totals[key])) for key in _used(("runs", "programs", *_CALLS), [totals])]
    figures += [("Tokens", number(totals["input_tokens"] + totals["output_tokens"])), ("Cost", _cell(totals))]
    principals = ("runs", "failed_runs", "refused", "released", "denied", "would_deny", "input_tokens", "output_tokens")
    programs = ("programs", "stopped", "released", "denied", "tokens", "duration_ms", "cost_usd")
    codes = ("calls", "results", "programs", "stops", "requests", "would_be", "tools")
    tables = [
        _comparison(report["comparison"]),
        _ranking(
            report["principals"],
            "Principal",
            "The most costly first.",
            (*principals, "cost_usd"),
            {"cost_usd": "first"},
        ),
        _ranking(
            report["tools"], "Tool", "The most called first.", (*_CALLS, "programmatic", "result_bytes"), CALL_TONES
        ),
        _ranking(
            report["programs"],
            "Program hash",
            "The most often run first. Tokens, time and cost are those of programs that have ended.",
            programs,
            {"programs": "first"},
        ),
        _ranking(
            report["codes"],
            "Denial code",
            "What each code denied. A would-be denial was recorded and not enforced. "
            "Tools are declarations, which are cut again in every run, so they do not count for the order.",
            codes,
            dict.fromkeys(codes[:-1], "bad") | {"would_be": "warn"},
        ),
    ]
    return Document("Audit report", facts, figures, report["warnings"], [table for table in tables if table.rows])


def _comparison(kinds: Json) -> Table:
    sides = [kinds[kind] for kind in _KINDS]
    rows = []
    for key, (title, show) in _MEASURES.items():
        means = [side[key] and side[key]["mean"] for side in sides]
        cells = [show(side[key][part]) if side[key] else "-" for side in sides for part in ("mean", "median", "p95")]
        rows.append(Row([title, *cells, _change(*means)], _paired(means)))
    shares = [side["failed"] / side["runs"] if side["runs"] else None for side in sides]
    failed = [cell for share in shares for cell in ("-" if share is None else f"{share:.1%}", "", "")]
    points = "-" if shares[0] is None or shares[1] is None else f"{(shares[0] - shares[1]) * 100:+.1f} pt"
    rows.append(Row(["Failed", *failed, points], _paired(shares)))
    note = (
        f"Figures are means per run. Runs with a program: {number(sides[0]['runs'])}. "
        f"Runs with only direct calls: {number(sides[1]['runs'])}. "
        f"Runs with no call ({number(kinds['no_calls']['runs'])}) and waits for approval are left out. "
        "The two sets may have had different tasks."
    )
    headings = ["", "Programmatic", "median", "p95", "Direct", "median", "p95", "Change"]
    rows = rows if any(side["runs"] for side in sides) else []
    return Table("Programmatic beside direct runs", note, headings, rows, "comparison")


def _change(programmatic: float | None, direct: float | None) -> str:
    if programmatic is None or not direct:
        return "-"
    ratio = programmatic / direct
    return f"{ratio:,.1f}x" if ratio >= 2 else f"{ratio - 1:+.0%}"


def _paired(values: list[float | None]) -> list[Bar]:
    most = max(value or 0 for value in values) or 1
    return [Bar(tone, 0, (value or 0) / most) for tone, value in zip(("first", "second"), values, strict=True)]


def _ranking(ranked: Json, subject: str, note: str, columns: tuple[str, ...], tones: Mapping[str, str]) -> Table:
    found, others = ranked["rows"], ranked["others"]
    keys = _used(columns, [*found, others] if others else found)
    most = max((sum(row[key] for key in tones) for row in found), default=0) or 1
    rows = []
    for row in found:
        name = row["sha256"][:12] if "sha256" in row else next(iter(row.values()))
        bars, start = [], 0.0
        for tone in dict.fromkeys(tones.values()):
            bars.append(Bar(tone, start, sum(row[key] for key in tones if tones[key] == tone) / most))
            start += bars[-1].width
        rows.append(Row([name or "(unknown)", *(_cell(row, key) for key in keys)], bars))
    if others:
        rows.append(Row([f"{number(others['count'])} more", *(_cell(others, key) for key in keys)], tone="quiet"))
    legend = [(tone, key) for key, tone in tones.items() if key in keys] if tones is CALL_TONES else []
    return Table(f"By {subject.lower()}", note, [subject, *map(_heading, keys)], rows, legend=legend)


def _used(keys: tuple[str, ...], rows: list[Json]) -> list[str]:
    return [key for key in keys if key not in _SELDOM or any(row[key] for row in rows)]


def _heading(key: str) -> str:
    return _HEADINGS.get(key, key.replace("_", " ").capitalize())


def cost_of(row: Json) -> str:
    """An unknown price is never zero."""
    if row.get("unpriced"):
        return f"over {dollars(row['cost_usd'])}" if row["cost_usd"] else "unknown"
    return "unknown" if row["cost_usd"] is None else dollars(row["cost_usd"])


def _cell(row: Json, key: str = "cost_usd") -> str:
    return cost_of(row) if key == "cost_usd" else _FORMATS.get(key, number)(row[key])
