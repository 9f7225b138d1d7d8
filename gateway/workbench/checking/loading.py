"""Loads a policy as the gateway would, but goes on after a broken file, to tell of the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import RootModel

from gateway.facts.yamlfile import read_text, read_yaml
from gateway.model.errors import ConfigError
from gateway.model.items import Json
from gateway.policy.policy import Policy
from gateway.policy.rego.compiling import compile_rules
from gateway.policy.source.files import DATA_NAMES, POLICY_NAMES, Files, read_files
from gateway.policy.source.folder import Source, read_source
from gateway.workbench.checking.problems import Broken, Problem, problems_of


def load(root: Path, *, for_server: bool) -> tuple[Source, Policy]:
    """For a server, own rules are checked, but the `Policy` has only the standard ones."""
    files = read_files(root)
    if files.contents.keys().isdisjoint(POLICY_NAMES):
        raise ConfigError(
            f"{root}: holds no policy.yaml. Name a policy's folder, or write one with `ptc-gateway init`."
        )
    errors: list[Problem] = []
    with collecting(errors, root):
        source = read_source(root, embedded=not for_server)
        return source, Policy(source._replace(rules=None) if for_server else source)
    if not files.is_bundle:
        _check_apart(files, errors)
    raise Broken(errors)


@contextmanager
def collecting(errors: list[Problem], root: Path) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        errors += problems_of(error, root)


def _check_apart(files: Files, errors: list[Problem]) -> None:
    root, sources = files.root, {}
    rules_were_reached = any(error.file.endswith(".rego") for error in errors)
    for name, content in files.contents.items():
        with collecting(errors, root):
            if name in DATA_NAMES:
                read_yaml(root / name, RootModel[dict[str, Json]], content)
            elif name.endswith(".rego"):
                sources[name] = read_text(root / name, content)
    if sources and not rules_were_reached:
        with collecting(errors, root):
            compile_rules(root, sources, {}, embedded=False)
