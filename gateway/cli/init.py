"""`ptc-gateway init`: a commented policy to start from."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from gateway.cli.invocation import command


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The policy folder, made if need be.")],
    schemas_only: Annotated[
        bool, typer.Option("--schemas-only", help="For a policy that exists: write only what editors need.")
    ] = False,
    preset: Annotated[
        Literal["codex", "claude-code"] | None, typer.Option(help="Write a policy for this coding agent.")
    ] = None,
    workspace: Annotated[
        Path, typer.Option(metavar="DIR", help="For a preset: the project that the agent works in.")
    ] = Path(),
) -> None:
    """Write a commented starter policy, with cases to test it and schemas for editors."""
    from gateway.workbench.scaffold import scaffold

    scaffold(folder, schemas_only=schemas_only, preset=preset, workspace=workspace)
    if schemas_only:
        typer.echo(f"Wrote the schemas in {folder / '.schemas'}.")
        return
    program, quoted = command(), shlex.quote(str(folder))
    if preset:
        typer.echo(
            f"Wrote {folder / 'policy.yaml'}, for work in {workspace.resolve()}. Read it, and try its cases:\n\n"
            f"  {program} policy test {quoted}\n\n"
            "It lets the agent run the tests, and so any code that it has written, unseen by the gateway.\n"
            "It holds calls, so the gateway needs an approver. docs/guides/govern-a-coding-agent.md has the next steps."
        )
        return
    typer.echo(
        f"Wrote {folder / 'policy.yaml'}. List your application's tools in it, and their cases in policy_test.yaml:\n\n"
        f"  {program} policy check {quoted}\n"
        f"  {program} policy test {quoted}\n\n"
        "Then start the gateway:\n\n"
        f"  {program} serve --policy {quoted}\n\n"
        "and point your application at it:\n\n"
        "  export OPENAI_BASE_URL=http://127.0.0.1:8080/v1\n\n"
        "To see first what the policy would deny, without denying it, add --mode observe."
    )
