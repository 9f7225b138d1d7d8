"""This module lists the commands, each with its arguments and flags."""

from collections.abc import Container

from typer.core import TyperArgument, TyperCommand, TyperOption

from gateway.settings import Settings
from scripts.command_line import commands, flags
from scripts.markdown import bullets, code, codes


def blocks() -> dict[str, str]:
    """The settings have a page of their own, and the flags that reach the admin listener stand once."""
    found = commands()
    shared = flags(found["blocks list"])
    lines: dict[str, list[str]] = {"gateway": [], "policy": [], "audit": [], "admin": []}
    for words, command in found.items():
        if shared.keys() <= flags(command).keys():
            lines["admin"].append(_line(words, command, shared))
        else:
            group = words.rpartition(" ")[0] or "gateway"
            lines[group].append(_line(words, command, Settings.model_fields if words == "serve" else ()))
    return {f"commands-{group}": bullets(each) for group, each in lines.items()} | {
        "flags-admin": bullets(map(_described, shared.values()))
    }


def _line(words: str, command: TyperCommand, left_out: Container[str]) -> str:
    shown = [flag for name, flag in flags(command).items() if name not in left_out]
    arguments = [_argument(param) for param in command.params if isinstance(param, TyperArgument)]
    usage = " ".join([words, *arguments, *(_flag(flag) for flag in shown if flag.required)])
    optional = codes(_flag(flag) for flag in shown if not flag.required)
    summary = str(command.help).replace("*", r"\*")
    return f"**{code(usage)}**: {summary}" + (f" Flags: {optional}." if optional else "")


def _argument(argument: TyperArgument) -> str:
    name = (argument.metavar or _choices(argument) or str(argument.name).upper()).strip("[]")
    return name if argument.required else f"[{name}]"


def _flag(flag: TyperOption) -> str:
    name = "/".join(flag.opts)
    return name if flag.is_flag else f"{name}={flag.metavar or _choices(flag) or _kind(flag)}"


def _choices(param: TyperArgument | TyperOption) -> str:
    return "|".join(map(str, param.type_descriptor.choices or ()))


def _kind(flag: TyperOption) -> str:
    return "FILE" if "Path" in flag.bare_type() else "TEXT" if "str" in flag.bare_type() else "N"


def _described(flag: TyperOption) -> str:
    variable = f" or {code(flag.envvar)}" if flag.envvar else ""
    default = f" ({code(flag.default)})" if flag.default else ""
    return f"{code(_flag(flag))}{variable}{default}: {flag.help}"
