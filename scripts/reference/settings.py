"""This module lists the settings. One that has a flag is described by that flag's help."""

from typer.core import TyperOption

from gateway.settings import Settings
from scripts.command_line import commands, flags
from scripts.markdown import code, table

_HEADER = ("Setting", "Default", "Meaning")


def blocks() -> dict[str, str]:
    flagged = {name: flag for name, flag in flags(commands()["serve"]).items() if name in Settings.model_fields}
    return {
        "settings-with-flags": table(_HEADER, (_with_flag(name, flag) for name, flag in flagged.items())),
        "settings-without-flags": table(
            _HEADER, (_without_flag(name) for name in Settings.model_fields if name not in flagged)
        ),
    }


def _with_flag(name: str, flag: TyperOption) -> tuple[str, str, str]:
    return code(name), flag.show_default if isinstance(flag.show_default, str) else "", flag.help or ""


def _without_flag(name: str) -> tuple[str, str, str]:
    field = Settings.model_fields[name]
    if not field.description:
        raise ValueError(f"The setting {name} needs a flag of `serve`, or a description.")
    return code(name), f"{field.default:g}" if isinstance(field.default, int | float) else "", field.description
