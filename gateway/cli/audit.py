"""`ptc-gateway audit`: the commands that need the gateway's keys or its store."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from gateway.cli import audit_reading
from gateway.model.errors import ConfigError

if TYPE_CHECKING:
    from pydantic import SecretStr

audit = typer.Typer(name="audit", no_args_is_help=True, help="Verify, search and read the audit log.")

_STATE = "ptc-gateway.db"

State = Annotated[
    str,
    Option(
        metavar="FILE|URL",
        envvar="PTC_GATEWAY_STATE",
        help="The gateway's store. A file's secret is beside it, unless PTC_GATEWAY_SECRET is set.",
    ),
]
KeyFile = Annotated[Path | None, Option(metavar="FILE", help="From `audit key`, in place of the secret.")]


@audit.command()
def verify(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Flat or OCSF, plain or .gz, in any order; or -.")],
    checkpoint: Annotated[
        list[Path] | None, Option(metavar="FILE", help="The log must reach this checkpoint. May be repeated.")
    ] = None,
    from_start: Annotated[bool, Option("--from-start", help="Each chain must start at its first event.")] = False,
    sink: Annotated[str | None, Option(metavar="NAME", help="Accept only the gaps declared for this sink.")] = None,
    key_file: KeyFile = None,
    state: State = _STATE,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Check that no event was edited, removed, inserted or reordered. Exits 1 if one was."""
    from gateway.workbench.verifying import verify as work
    from gateway.workbench.verifying.checkpoints import read_checkpoints
    from gateway.workbench.verifying.verdict import describe

    keys = _keys("chain", key_file, state)
    verdict = work.verify(files, keys, read_checkpoints(checkpoint or []), from_start=from_start, sink=sink)
    typer.echo(_json(verdict) if as_json else describe(verdict))
    raise typer.Exit(0 if verdict.ok else 1)


@audit.command()
def checkpoint(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE...]", help="Logs to verify and take it from, not the store.")
    ] = None,
    instance: Annotated[list[str] | None, Option(metavar="NAME", help="Only this chain. May be repeated.")] = None,
    key_file: KeyFile = None,
    state: State = _STATE,
) -> None:
    """Print where each chain has got to. Keep it out of the gateway's reach, for `verify --checkpoint`."""
    from gateway.workbench.verifying import verify as work
    from gateway.workbench.verifying.checkpoints import Checkpoint, from_store
    from gateway.workbench.verifying.verdict import describe

    if files:
        verdict = work.verify(files, _keys("chain", key_file, state))
        if not verdict.ok:
            typer.echo(describe(verdict), err=True)
            raise typer.Exit(1)
        found = [Checkpoint(chain.instance, chain.last_sequence, chain.last_mac) for chain in verdict.chains]
    else:
        found = from_store(_store(state))
    known = [one.instance for one in found]
    if not known:
        raise ConfigError(f"{state}: this store has no event yet")
    if unknown := [name for name in instance or [] if name not in known]:
        raise ConfigError(f"--instance: there is no chain {unknown[0]}; there are {', '.join(known)}")
    for one in found:
        if one.instance in (instance or known):
            typer.echo(_json(one))


@audit.command()
def digest(
    value: Annotated[str, Argument(help="The value, or - to read it from stdin.")],
    is_json: Annotated[bool, Option("--json-value", help="The value is JSON, such as a number, not a string.")] = False,
    key_file: KeyFile = None,
    state: State = _STATE,
) -> None:
    """Print the digest that stands for a value in the log: one for each key, newest first."""
    from gateway.audit.keys import digest as digest_of
    from gateway.facts import jsontext

    keys = _keys("digest", key_file, state)
    data = sys.stdin.buffer.read().removesuffix(b"\n") if value == "-" else os.fsencode(value)
    try:
        canonical = jsontext.canonical(jsontext.loads(data) if is_json else data.decode())
    except UnicodeError:
        raise ConfigError("the value is not UTF-8") from None
    except jsontext.Unreadable as error:
        raise ConfigError(f"the value is not JSON ({error}); for a string, leave out --json-value") from None
    for one in keys.values():
        typer.echo(digest_of(one, canonical))


@audit.command()
def key(
    purpose: Annotated[Literal["chain", "digest"], Argument(help="chain for an auditor, digest for an analyst.")],
    state: State = _STATE,
) -> None:
    """Print a key for --key-file. Neither gives away the other, or opens the store."""
    from gateway.audit.keys import export_keys

    typer.echo(export_keys(purpose, _keys(purpose, None, state)), nl=False)


@audit.command()
def set_aside(
    state: Annotated[str, Option(metavar="FILE|URL", envvar="PTC_GATEWAY_STATE", help="The gateway's store.")] = _STATE,
    sink: Annotated[str | None, Option(metavar="NAME", help="Only this sink's.")] = None,
) -> None:
    """Print the events that a receiver would not accept, as JSON lines with the sink and the cause."""
    from gateway.workbench.set_aside import as_line, read_set_aside

    rows = read_set_aside(_store(state))
    if sink and (others := {row.sink for row in rows}) and sink not in others:
        typer.echo(f"Nothing is set aside for {sink}. There is for: {', '.join(sorted(others))}.", err=True)
    for row in rows:
        if sink in (None, row.sink):
            typer.echo(as_line(row))


for command in audit_reading.COMMANDS:
    audit.command()(command)


def _keys(purpose: Literal["chain", "digest"], key_file: Path | None, state: str) -> dict[str, bytes]:
    from gateway.audit.keys import derive_keys, import_keys

    if key_file:
        return import_keys(purpose, key_file)
    return derive_keys(purpose, os.environ.get("PTC_GATEWAY_SECRET") or None, _store(state))


def _store(state: str) -> "Path | SecretStr":
    from gateway.settings import file_or_database

    try:
        return file_or_database(state)
    except ValueError as error:
        raise ConfigError(f"--state: {error}") from None


def _json(value: object) -> str:
    import msgspec

    return json.dumps(msgspec.to_builtins(value))
