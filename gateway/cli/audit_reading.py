"""`ptc-gateway audit`: the commands that read a log."""

import json
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from gateway.cli.askers import Conversation, Tenant, User
from gateway.model.errors import ConfigError

if TYPE_CHECKING:
    from gateway.workbench.reading.document import Document


Format = Literal["table", "json", "html"]
Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="Flat or OCSF, plain or gzipped, or - for stdin.")]
As = Annotated[Format, typer.Option("--format", help="html is one self-contained page.")]
Principal = Annotated[str | None, typer.Option(metavar="NAME", help="Only this client's events.")]


def show(
    id: Annotated[
        str, typer.Argument(help="A program's id or hash, or the id of a conversation, run, call, hold or request.")
    ],
    logs: Logs,
    run: Annotated[bool, typer.Option("--run", help="Show the whole run that it belongs to.")] = False,
    whole: Annotated[bool, typer.Option("--whole", help="Show the whole conversation that it belongs to.")] = False,
    principal: Principal = None,
    user: User = None,
    tenant: Tenant = None,
    conversation: Conversation = None,
    format: As = "table",
) -> None:
    """Print one program, run or conversation as a timeline: what it did, who approved it, and what it cost."""
    from gateway.workbench.reading.report import Whose
    from gateway.workbench.reading.timeline import timeline
    from gateway.workbench.reading.timeline_view import timeline_document

    whose = Whose(principal, user, tenant, conversation)
    _print(timeline(logs, id, whole_run=run, whole_conversation=whole, whose=whose), timeline_document, format)


def report(
    logs: Logs,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From this date or time, UTC by default.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to this one, which is left out.")] = None,
    principal: Principal = None,
    user: User = None,
    tenant: Tenant = None,
    conversation: Conversation = None,
    top: Annotated[int, typer.Option(min=1, max=1000, help="Rows in a table. One more sums the rest.")] = 15,
    format: As = "table",
) -> None:
    """Sum a log by principal, tool, program hash and denial code, and compare programmatic with direct runs."""
    from gateway.workbench.events import EventLog
    from gateway.workbench.reading.report import Whose, report
    from gateway.workbench.reading.report_view import report_document

    start, end = _moment(since, "--since") if since else -inf, _moment(until, "--until") if until else inf
    whose = Whose(principal, user, tenant, conversation)
    _print(report(EventLog(logs), top=top, since=start, until=end, whose=whose), report_document, format)


def _moment(text: str, flag: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ConfigError(f"{flag}: write a date or a time, such as 2026-03-01 or 2026-03-01T09:30+01:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _print(found: dict[str, Any], describe: Callable[[dict[str, Any]], "Document"], format: Format) -> None:
    if format == "json":
        typer.echo(json.dumps(found, indent=2))
    elif format == "html":
        from gateway.workbench.reading.page import page

        typer.echo(page(describe(found), found.get("activity")).encode())
    else:
        from rich.console import Console

        from gateway.workbench.reading.terminal import PIPE_WIDTH, print_document

        print_document(describe(found), Console(width=None if sys.stdout.isatty() else PIPE_WIDTH))


COMMANDS: tuple[Callable[..., None], ...] = (show, report)
