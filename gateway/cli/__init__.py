"""The command line: flags in, one function called, result printed. Each command imports its work when it runs."""

import sys
from typing import Annotated

import typer

from gateway.cli.audit import audit
from gateway.cli.blocks import blocks
from gateway.cli.demo import demo
from gateway.cli.doctor import doctor
from gateway.cli.health import health
from gateway.cli.holds import holds
from gateway.cli.init import init
from gateway.cli.key import key
from gateway.cli.policy import policy
from gateway.cli.serve import serve
from gateway.cli.simulate import simulate
from gateway.facts.visible import reveal
from gateway.model.errors import ConfigError

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (serve, init, doctor, demo, simulate, key, health):
    cli.command()(command)
cli.add_typer(policy)
cli.add_typer(holds)
cli.add_typer(blocks)
cli.add_typer(audit)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"ptc-gateway {version('ptc-gateway')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """A policy and security proxy for programs that call your tools through OpenAI's or Anthropic's API."""


def main() -> None:
    try:
        cli(prog_name="ptc-gateway")
    except ConfigError as error:
        typer.echo(f"ptc-gateway: {reveal(str(error))}", err=True)
        sys.exit(2)
