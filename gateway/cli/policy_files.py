"""`ptc-gateway policy check`, `test` and `build`."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from gateway.cli.extras import need_demo_extra
from gateway.facts.visible import reveal
from gateway.model.errors import ConfigError

if TYPE_CHECKING:
    from rich.console import RenderableType

_PIPED_WIDTH = 160

Folder = Annotated[Path, Argument(metavar="DIR", help="The policy's folder.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
ForServer = Annotated[
    bool, Option("--for-server", help="The rules will run only on an OPA server, so they may use any builtin.")
]


def check(
    folder: Folder,
    tools: Annotated[
        Path | None, Option(metavar="FILE", help="Review these tools: a JSON list, or a whole request.")
    ] = None,
    principal: Annotated[str | None, Option(metavar="NAME", help="Review the tools for this client.")] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on a warning too.")] = False,
    for_server: ForServer = False,
    as_json: AsJson = False,
) -> None:
    """Find a policy's errors and risky choices, and review what it grants an application."""
    if principal and not tools:
        raise ConfigError("--principal is for the review of an application's tools. Add --tools FILE.")
    from gateway.workbench.checking.check import check
    from gateway.workbench.checking.text import check_text

    with _working("Checking"):
        report = check(folder, tools, principal, strict=strict, for_server=for_server)
    _finish(report if as_json else None, check_text(report), ok=report.ok)


def test(
    folder: Folder,
    run: Annotated[str, Option(metavar="TEXT", help="Run only the tests with this in their name.")] = "",
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Show every test, with its calls.")] = False,
    for_server: ForServer = False,
    as_json: AsJson = False,
) -> None:
    """Run a policy's cases, in *_test.yaml, and its Rego tests, in *_test.rego."""
    from gateway.workbench.testing.files import find_tests
    from gateway.workbench.testing.reports import results_text, write_junit
    from gateway.workbench.testing.suite import run_suite

    if find_tests(folder, ".yaml", ".yml"):
        need_demo_extra("quickjs", "uvicorn")
    results = run_suite(folder, run, for_server=for_server)
    if junit:
        write_junit(results, junit)
    _finish(results if as_json else None, results_text(results, verbose=verbose), ok=results.ok)


def build(
    folder: Folder,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The bundle.")] = Path("bundle.tar.gz"),
    for_server: ForServer = False,
    as_json: AsJson = False,
) -> None:
    """Build an OPA bundle, which `serve --policy` loads where there is no `opa`."""
    from rich.text import Text

    from gateway.workbench.bundling import build
    from gateway.workbench.checking.text import errors_text

    with _working("Building"):
        built = build(folder, output, for_server=for_server)
    summary = f"Wrote {built.bundle}, revision {built.revision}." if built.ok else "Nothing was written."
    _finish(built if as_json else None, [*errors_text(built.errors), Text(reveal(summary))], ok=built.ok)


@contextmanager
def _working(doing: str) -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (doing, BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        bar.add_task("", total=None)
        yield


def _finish(document: object, lines: "Iterable[RenderableType]", *, ok: bool) -> None:
    import msgspec
    from rich.console import Console
    from rich.text import Text

    if document is not None:
        typer.echo(json.dumps(msgspec.to_builtins(document), indent=2))
    else:
        console = Console()
        if not console.is_terminal:
            console.width = max(console.width, _PIPED_WIDTH)
        for line in lines:
            console.print(line, soft_wrap=isinstance(line, Text))
    raise typer.Exit(0 if ok else 1)


COMMANDS: tuple[Callable[..., None], ...] = (check, test, build)
