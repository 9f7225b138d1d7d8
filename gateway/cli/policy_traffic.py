"""`ptc-gateway policy explain`, `learn` and `replay`: the commands that read traffic."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from gateway.model.errors import ConfigError
from gateway.model.verdicts import Verdict

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The policy folder, or a bundle.")]
Logs = Annotated[list[Path], typer.Argument(metavar="AUDIT...", help="Audit logs, plain or .gz, or - for stdin.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


class Change(StrEnum):  # Typer takes no list of a Literal.
    stricter = "stricter"
    looser = "looser"
    undecidable = "undecidable"


def explain(
    folder: Folder,
    tool: Annotated[str | None, typer.Argument(help="The tool, as policy.yaml spells it.")] = None,
    arguments: Annotated[str, typer.Argument(help="Its arguments, as a JSON object.")] = "{}",
    caller: Annotated[
        Literal["direct", "programmatic"] | None, typer.Option(help="Who calls it; direct by default.")
    ] = None,
    principal: Annotated[str | None, typer.Option(help="The client's name.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="A label that the conversation has. Repeatable.")] = None,
    unknown_history: Annotated[bool, typer.Option("--unknown-history", help="Its history is in doubt.")] = False,
    model: Annotated[str | None, typer.Option(help="The request's model.")] = None,
    metadata: Annotated[str | None, typer.Option(help="The request's metadata, as a JSON object.")] = None,
    user: Annotated[str | None, typer.Option(help="The request's user.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Its tenant.")] = None,
    conversation: Annotated[str | None, typer.Option(help="Its conversation's id.")] = None,
    tools: Annotated[Path | None, typer.Option(help="A JSON file with the application's tool list.")] = None,
    prompt: Annotated[str | None, typer.Option(help="What the user wrote, as the source `user`.")] = None,
    instructions: Annotated[str | None, typer.Option(help="The instructions, as the source `system`.")] = None,
    result: Annotated[list[str] | None, typer.Option(help="An earlier result, as TOOL=JSON. Repeatable.")] = None,
    call_id: Annotated[str | None, typer.Option(help="Explain this logged call instead.")] = None,
    audit: Annotated[list[Path] | None, typer.Option(help="A log to find it in. Repeatable.")] = None,
    run_id: Annotated[str | None, typer.Option(help="Its run, where call ids repeat.")] = None,
    expect: Annotated[Verdict | None, typer.Option(help="Exit 1 unless this is the verdict.")] = None,
    json: AsJson = False,
) -> None:
    """Show a call's verdict, the rule and line behind it, and the input document."""
    from gateway.workbench.explain import TypedCall, explain_logged, explain_typed
    from gateway.workbench.traffic_text import as_json, as_text, explanation_lines

    typed = (principal, model, metadata, user, tools, tenant, conversation)
    sources = (prompt, instructions, result or ())
    if call_id and audit and not any((tool, caller, label, unknown_history, *typed, *sources)):
        told = explain_logged(folder, audit, call_id, run_id)
    elif tool and not (call_id or audit or run_id):
        by_program = caller == "programmatic"
        told = explain_typed(
            folder,
            TypedCall(tool, arguments, by_program, label or (), *typed, unknown_history, *sources),
        )
    else:
        raise ConfigError("give a tool and its arguments, or --call-id with --audit, and do not mix the two")
    typer.echo(as_json(told) if json else as_text(explanation_lines(told)))
    raise typer.Exit(int(expect not in (None, told.verdict)))


def learn(
    logs: Logs,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write DIR/policy.yaml.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a policy that is there.")] = False,
    headroom: Annotated[float, typer.Option(help="Limits are at least this many times the most seen.")] = 2,
    json: AsJson = False,
) -> None:
    """Draft a least-privilege policy.yaml from observed traffic."""
    from gateway.workbench.learn.draft import learn
    from gateway.workbench.traffic_text import as_json, as_text

    draft = learn(logs, headroom, output, force=force)
    if json:
        typer.echo(as_json(draft))
    else:
        _warn(draft.warnings)
        if draft.path:
            typer.echo(as_text([f"Wrote {draft.path}. Read it, above all the lines marked REVIEW."]))
        elif draft.tools:
            typer.echo(draft.policy, nl=False)
    if not draft.tools:
        typer.echo("ptc-gateway: the log has no call to learn from. Record some with `serve --mode observe`.", err=True)
        raise typer.Exit(1)


def replay(
    folder: Folder,
    logs: Logs,
    fail_on: Annotated[list[Change] | None, typer.Option(help="Exit 1 on such a change. Repeatable.")] = None,
    json: AsJson = False,
) -> None:
    """Show what a policy would change on past traffic, grouped by rule."""
    from gateway.workbench.replay.changes import replay
    from gateway.workbench.traffic_text import as_json, as_text, changes_lines

    changes = replay(folder, logs)
    typer.echo(as_json(changes) if json else as_text(changes_lines(changes)))
    _warn(() if json else changes.warnings)
    # A check must not pass for want of traffic.
    raise typer.Exit(int(bool(fail_on) and (not changes.totals or any(map(changes.has, fail_on or ())))))


def _warn(warnings: Iterable[str]) -> None:
    from gateway.workbench.traffic_text import as_text

    for warning in warnings:
        typer.echo(as_text([f"warning: {warning}"]), err=True)


COMMANDS: tuple[Callable[..., None], ...] = (explain, learn, replay)
