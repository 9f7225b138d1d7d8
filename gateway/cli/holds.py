"""`ptc-gateway holds`: an approver's commands, over the admin listener's API."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from gateway.cli.admin_options import LOCAL, AsJson, CaFile, Token, TokenFile, Url, connect
from gateway.cli.askers import Conversation, Tenant, User

if TYPE_CHECKING:
    from gateway.cli.admin_api import AdminApi

holds = typer.Typer(name="holds", help="See and decide the calls that wait for approval.", no_args_is_help=True)

_RECENT = 100

Status = Literal["pending", "approved", "rejected", "expired", "abandoned", "all"]
Ids = Annotated[list[str], Argument(metavar="ID...", help="As `holds list` shows them.")]
Reason = Annotated[str | None, Option(metavar="TEXT", help="For the record. The program reads why it was rejected.")]


@holds.command("list")
def list_holds(
    status: Annotated[Status, Option(help="Which holds.")] = "pending",
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="At most this many.", show_default=f"all pending, or {_RECENT}")
    ] = None,
    user: User = None,
    tenant: Tenant = None,
    conversation: Conversation = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
) -> None:
    """List the holds that are waiting, oldest first. Any other --status lists the newest first."""
    from gateway.cli import hold_text

    with connect(url, token, token_file, ca_file) as api:
        asker = {"user": user, "tenant": tenant, "conversation_id": conversation}
        found, has_more = api.holds(status, limit or (None if status == "pending" else _RECENT), asker)
    if as_json:
        typer.echo(hold_text.as_json({"data": found, "has_more": has_more}))
    else:
        typer.echo(hold_text.listing(found, status))
        if has_more:
            typer.echo("There are more: raise --limit to see them.", err=True)


@holds.command()
def show(
    ids: Ids,
    unfold: Annotated[bool, Option("--unfold", help="Show its secrets too. The audit log records that.")] = False,
    as_json: AsJson = False,
    url: Url = LOCAL,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
) -> None:
    """Show all of a hold: its arguments, its program, and that program's calls so far."""
    from gateway.cli import hold_text

    with connect(url, token, token_file, ca_file) as api:
        for hold in api.each(ids, api.unfold if unfold else api.hold):
            typer.echo(hold_text.as_json(hold) if as_json else hold_text.card(hold))


@holds.command()
def approve(
    ids: Ids,
    reason: Reason = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
) -> None:
    """Let these calls reach the application."""
    with connect(url, token, token_file, ca_file) as api:
        _decide(api, ids, "approve", reason, as_json)


@holds.command()
def reject(
    ids: Ids,
    reason: Reason = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
) -> None:
    """Deny these calls."""
    with connect(url, token, token_file, ca_file) as api:
        _decide(api, ids, "reject", reason, as_json)


def _decide(api: "AdminApi", ids: list[str], decision: str, reason: str | None, as_json: bool) -> None:
    from gateway.cli import hold_text

    for hold in api.each(ids, lambda id: api.decide(id, decision, reason)):
        typer.echo(hold_text.as_json(hold) if as_json else hold_text.decided(hold))
