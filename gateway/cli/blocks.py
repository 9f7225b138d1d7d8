"""`ptc-gateway blocks`: an operator's commands, over the admin listener's API."""

from typing import Annotated

import typer
from typer import Argument, Option

from gateway.cli.admin_options import LOCAL, AsJson, CaFile, Token, TokenFile, Url, connect
from gateway.model.items import Json

blocks = typer.Typer(name="blocks", help="Stop a client, a tenant, a user or a tool everywhere.", no_args_is_help=True)

_SUBJECTS = ("principal", "tenant", "user", "tool")

Name = Annotated[str | None, Option(metavar="NAME")]


@blocks.command()
def add(
    reason: Annotated[str, Option(metavar="TEXT", help="For the record. No application or model reads it.")],
    principal: Name = None,
    tenant: Name = None,
    user: Name = None,
    tool: Annotated[str | None, Option(metavar="NAME", help="As a policy spells it, or a glob.")] = None,
    expires_at: Annotated[
        str | None, Option(metavar="TIME", help="Such as 2030-01-31T09:00:00Z.", show_default="never")
    ] = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
) -> None:
    """Block what matches all of the names that are given."""
    given = {"principal": principal, "tenant": tenant, "user": user, "tool": tool, "expires_at": expires_at}
    with connect(url, token, token_file, ca_file) as api:
        _print(
            api.add_block({"reason": reason} | {key: text for key, text in given.items() if text is not None}), as_json
        )


@blocks.command("list")
def list_blocks(
    as_json: AsJson = False, url: Url = LOCAL, token: Token = None, token_file: TokenFile = None, ca_file: CaFile = None
) -> None:
    """List the blocks in force, newest first."""
    with connect(url, token, token_file, ca_file) as api:
        found = api.blocks()
    if as_json:
        _print({"data": found, "has_more": False}, as_json)
    else:
        typer.echo("\n".join(map(_line, found)) or "No blocks.")


@blocks.command()
def remove(
    ids: Annotated[list[str], Argument(metavar="ID...", help="As `blocks list` shows them.")],
    reason: Annotated[str | None, Option(metavar="TEXT", help="For the record.")] = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
) -> None:
    """Lift these blocks."""
    with connect(url, token, token_file, ca_file) as api:
        for block in api.each(ids, lambda id: api.lift_block(id, reason)):
            _print(block, as_json, "lifted")


def _print(value: Json, as_json: bool, state: str = "") -> None:
    from gateway.cli import hold_text

    typer.echo(hold_text.as_json(value) if as_json else _line(value, state))


def _line(block: Json, state: str = "") -> str:
    from gateway.cli.hold_text import line

    names = " ".join(f"{key}={block[key]}" for key in _SUBJECTS if block[key])
    state = state or f"until {block['expires_at'] or 'lifted'}"
    return line(f"{block['id']}  {names}  {state}  added by {block['added_by']}: {block['reason']}")
