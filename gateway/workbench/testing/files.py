"""Finds a folder's tests, and reads its case files."""

import os
from pathlib import Path
from typing import NamedTuple

from gateway.facts.mistakes import Location
from gateway.facts.yamlfile import YamlFile, read_yaml
from gateway.model.errors import ConfigError
from gateway.model.items import Json
from gateway.workbench.checking.toollist import read_body, request_of
from gateway.workbench.testing.cases import Case, Cases, Setting


class Written(NamedTuple):
    """A case, complete with what its file gives it."""

    case: Case
    tools: list[Json] | None
    file: YamlFile[Cases]
    number: int

    def where(self, *keys: str | int) -> str:
        return self.file.where("cases", self.number, *keys)


def find_tests(root: Path, *suffixes: str) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(root, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.stem.endswith("_test") and path.suffix in suffixes)


def read_cases(path: Path) -> list[Written]:
    file = read_yaml(path, Cases)
    shared = _tools(file, file.value, ())
    written: dict[str, Written] = {}
    for number, case in enumerate(file.value.cases):
        if case.name in written:
            raise ConfigError(f"{file.where('cases', number, 'name')}: an earlier case has this name. Change one.")
        tools = shared if case.tools is None else _tools(file, case, ("cases", number))
        written[case.name] = Written(case.under(file.value), tools, file, number)
    return list(written.values())


def _tools(file: YamlFile[Cases], setting: Setting, place: Location) -> list[Json] | None:
    if setting.tools is None:
        return None
    where = file.where(*place, "tools")
    try:
        tools = (
            read_body(file.path.parent / setting.tools)["tools"] if isinstance(setting.tools, str) else setting.tools
        )
    except ConfigError as error:
        raise ConfigError(f"{where}: {error}") from None
    request_of({"tools": tools}, where)
    return list(tools)
