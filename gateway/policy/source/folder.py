"""Reads a policy's files into what an engine loads. What cannot be enforced is refused, never ignored."""

from pathlib import Path
from typing import NamedTuple

from pydantic import RootModel

from gateway.facts.yamlfile import YamlFile, read_text, read_yaml
from gateway.model.errors import ConfigError
from gateway.model.items import Json
from gateway.policy.language.entries import by_family, check_entries
from gateway.policy.language.spec import Spec
from gateway.policy.rego.compiling import compile_rules
from gateway.policy.rego.rules import RESERVED, Rules
from gateway.policy.source.bundle import bundled_rules
from gateway.policy.source.files import DATA_NAMES, POLICY_NAMES, Files, read_files


class Source(NamedTuple):
    file: YamlFile[Spec]
    rules: Rules | None = None


def read_source(root: Path, *, embedded: bool = True) -> Source:
    """Without `embedded`, own rules are checked but not compiled, so they may use any builtin."""
    files = read_files(root)
    name = _one_of(files, POLICY_NAMES)
    if name is None and files.is_bundle:
        raise ConfigError(f"{root}: holds no policy.yaml. Build the bundle with `ptc-gateway policy build`.")
    if name is None:
        raise ConfigError(f"{root}: holds no policy.yaml. Write one with `ptc-gateway init {root}`.")
    file = by_family(read_yaml(root / name, Spec, files.contents[name]))
    check_entries(file)
    return Source(file, bundled_rules(files) if files.is_bundle else _own_rules(files, embedded))


def _own_rules(files: Files, embedded: bool) -> Rules | None:
    root, data = files.root, _data(files)
    sources = {name: read_text(root / name, text) for name, text in files.contents.items() if name.endswith(".rego")}
    return compile_rules(root, sources, data, embedded=embedded) if sources else None


def _data(files: Files) -> dict[str, Json]:
    for name in files.contents:
        if "/" in name and name.endswith(DATA_NAMES):
            raise ConfigError(f"{files.root / name}:1: data is read only beside policy.yaml. Move it into that file.")
    if (own := _one_of(files, DATA_NAMES)) is None:
        return {}
    file = read_yaml(files.root / own, RootModel[dict[str, Json]], files.contents[own])
    for key in file.value.root.keys() & {*RESERVED, "rules"}:
        raise ConfigError(f"{file.where(key)}: `data.{key}` is the gateway's own. Choose another key.")
    return file.value.root


def _one_of(files: Files, names: tuple[str, ...]) -> str | None:
    found = [name for name in names if name in files.contents]
    if len(found) > 1:
        raise ConfigError(f"{files.root}: holds both {found[0]} and {found[1]}. Remove one.")
    return found[0] if found else None
