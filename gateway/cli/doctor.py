"""`ptc-gateway doctor`."""

import json
import os
import sys
import textwrap
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO, get_args

import typer
from typer import Option

from gateway.facts.visible import reveal
from gateway.model.errors import ConfigError

if TYPE_CHECKING:
    from gateway.doctor.findings import Finding
    from gateway.model.usage import Usage
    from gateway.settings import Settings

VendorName = Literal["openai", "anthropic"]

_COLOURS = {"ok": "green", "failed": "red", "unsettled": "yellow"}
_WIDTH, _MARGIN = 110, 13
_LONGEST_DETAIL = 2000


def doctor(
    config: Annotated[Path | None, Option(metavar="FILE", help="Settings, as gateway.yaml.")] = None,
    policy: Annotated[Path | None, Option(metavar="DIR", help="The policy's folder, or its bundle.")] = None,
    upstream: Annotated[str | None, Option(metavar="URL", help="OpenAI's base URL, as for serve.")] = None,
    anthropic_upstream: Annotated[str | None, Option(metavar="URL", help="Anthropic's, as for serve.")] = None,
    upstream_api_key_file: Annotated[Path | None, Option(metavar="FILE", help="Holds OpenAI's key.")] = None,
    upstream_ca_file: Annotated[Path | None, Option(metavar="FILE", help="Trust these CAs for upstream.")] = None,
    state: Annotated[str | None, Option(metavar="FILE|URL", help="The store, as for serve.")] = None,
    audit_file: Annotated[Path | None, Option(metavar="FILE", help="The audit file, as for serve.")] = None,
    vendor: Annotated[
        VendorName | None, Option(help="Try only this vendor.", show_default="each that has an upstream and a key")
    ] = None,
    openai_model: Annotated[str | None, Option(metavar="NAME", help="Try OpenAI with this model.")] = None,
    anthropic_model: Annotated[str | None, Option(metavar="NAME", help="Try Anthropic with this model.")] = None,
    skip_api: Annotated[bool, Option("--skip-api", help="Check only the policy, the store and the sinks.")] = False,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the sanitised exchanges here, as JSON.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Spend without asking.")] = False,
) -> None:
    """Try the gateway's assumptions on your own API and key, and check the policy, the store and the sinks."""
    given = locals()
    flags = {name: given[name] for name in given if "upstream" in name or name in ("policy", "state", "audit_file")}

    import asyncio

    from gateway.doctor.examination import LIKELY, Examination, Target, targets_of
    from gateway.doctor.local import LocalChecks

    settings, refusal = _settings(config, flags)
    vendors = [] if skip_api else [vendor] if vendor else list(get_args(VendorName))
    found = targets_of(settings, vendors, {"openai": openai_model, "anthropic": anthropic_model})
    targets = [each for each in found if isinstance(each, Target)]
    reasons = [each for each in found if isinstance(each, str)]
    if reasons and not targets:
        raise ConfigError("\n".join(["No API can be tried. With --skip-api, the rest is still checked.", *reasons]))
    local = LocalChecks(settings, refusal)
    for target in targets:
        _say(f"{target.api.vendor}: {target.model} at {target.url}, with the key in {target.key_origin}.")
        _say(f"About 13 small requests, likely {_amount(LIKELY, target.cost(local.prices, LIKELY))}.", 2)
    for reason in reasons:
        _say(f"Not tried: {reason}")
    if targets and not yes:
        if not sys.stdin.isatty():
            raise ConfigError("Nothing was sent. Add --yes to spend this.")
        typer.confirm("Go on?", abort=True)

    examination = Examination(settings, local, targets)
    with _opened(save) if save else nullcontext() as file:
        try:
            asyncio.run(examination.run(_Printer().tell))
        except asyncio.CancelledError:
            raise typer.Exit(130) from None
        finally:
            if file:
                json.dump(examination.saved(), file, indent=1)
    counts = Counter(finding.status for finding in examination.findings)
    typer.echo(f"\n{counts['ok']} ok, {counts['failed']} failed, {counts['unsettled']} unsettled.")
    for target in targets:
        _say(f"{target.api.vendor} reported {_amount(target.used, target.cost(local.prices, target.used))}.")
    if save:
        _say(f"The sanitised exchanges are in {save}. Read them before you share them.")
    raise typer.Exit(1 if counts["failed"] else 3 if counts["unsettled"] else 0)


def _settings(config: Path | None, flags: Mapping[str, object]) -> tuple["Settings", ConfigError | None]:
    """A user may try the API before writing a policy, so the want of one is a finding, and does not end the command."""
    from gateway.settings import load_settings

    try:
        return load_settings(config, flags), None
    except ConfigError as refusal:
        return load_settings(config, {**flags, "mode": "observe"}), refusal


def _opened(path: Path) -> TextIO:
    try:
        return open(path, "w", encoding="utf-8", opener=partial(os.open, mode=0o600))
    except OSError as error:
        raise ConfigError(f"--save: cannot write {path} ({error.strerror})") from None


def _amount(usage: "Usage", cost: Decimal | None) -> str:
    price = "at a price that is not known" if cost is None else f"or ${cost:.3f}"
    return f"{usage.input_tokens:,} input and {usage.output_tokens:,} output tokens, {price}"


class _Printer:
    def __init__(self) -> None:
        self._heading = ""

    def tell(self, finding: "Finding") -> None:
        if finding.about != self._heading:
            self._heading = finding.about
            typer.secho(f"\n{finding.about}", bold=True)
        status = typer.style(f"{finding.status:<{_MARGIN - 2}}", fg=_COLOURS[finding.status])
        typer.echo(f"  {status}{finding.name}: {finding.claim}")
        _say(finding.detail[:_LONGEST_DETAIL], _MARGIN)
        _say(finding.advice, _MARGIN)


def _say(text: str, margin: int = 0) -> None:
    indent = " " * margin
    for line in reveal(text).splitlines():
        wrapped = textwrap.wrap(line, _WIDTH - margin, break_long_words=False, break_on_hyphens=False)
        typer.echo("\n".join(indent + part for part in wrapped))
