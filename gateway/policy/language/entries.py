"""What is wrong with an entry only in view of its key, or of the other entries."""

from collections.abc import Iterator
from dataclasses import replace

from gateway.facts.hosts import listed_host
from gateway.facts.mistakes import Location
from gateway.facts.yamlfile import YamlFile
from gateway.model.errors import ConfigError
from gateway.policy.language import families
from gateway.policy.language.globs import Keys
from gateway.policy.language.members import endings
from gateway.policy.language.spec import Entry, Spec
from gateway.policy.language.variants import variant_key, written_key

_BEFORE_THE_CALL = ("arguments", "approval", "once", "after")
_ON_THE_RESULT = ("redact", "redact_credentials", "vouches")


def by_family(file: YamlFile[Spec]) -> YamlFile[Spec]:
    """Moves each version of a built-in tool under its family's key, and gives each entry of a list its own lines."""
    written: dict[str, str] = {}
    for key in file.value.tools:
        if (first := written.setdefault(_family_key(key), key)) != key:
            raise ConfigError(f"{file.where('tools', key)}: `{key}` and `{first}` are the same tool. Keep one.")
    tools = {family: file.value.tools[key] for family, key in written.items()}
    lines = {_renamed(place): line for place, line in file.lines.items()}
    return replace(file, value=file.value.model_copy(update={"tools": tools}), lines=lines)


def _renamed(place: Location) -> Location:
    match place:
        case "tools", str(key), int(index), *rest:
            return ("tools", variant_key(_family_key(key), index), *rest)
        case "tools", str(key), *rest:
            return ("tools", _family_key(key), *rest)
    return place


def _family_key(key: str) -> str:
    name = written_key(key)
    return families.ALIASES.get(name, name) + key.removeprefix(name)


def check_entries(file: YamlFile[Spec]) -> None:
    if mistakes := [f"{file.where('tools', *place)}: {message}" for place, message in _mistakes(file.value)]:
        raise ConfigError("\n".join(mistakes))


def _mistakes(spec: Spec) -> Iterator[tuple[Location, str]]:
    keys = Keys(spec.tools)
    if tie := keys.tie():
        first, second = tie
        yield (
            (second,),
            f"`{second}` and `{first}` are equally long and can match the same tool, so neither would win. "
            "Make one longer, or list the tools by name.",
        )
    applies = {family: keys.resolve(family) for family in families.ALL}
    for key, entry in spec.tools.items():
        covered = {family for family, found in applies.items() if found == written_key(key)}
        for setting, message in _misplaced(written_key(key), entry, covered):
            yield (key, setting), message
    for key in dict.fromkeys(map(written_key, spec.tools)):
        if key.startswith("mcp:") and not any(endings(key, label) for label in spec.mcp_servers):
            yield (
                (key,),
                f"`{key}` names no tool of a server in `mcp_servers`. Add the server there, and write the key as "
                "mcp:LABEL.TOOL, with %2E for a dot in the tool's own name.",
            )


def _misplaced(key: str, entry: Entry, covered: set[str]) -> Iterator[tuple[str, str]]:
    for setting in _BEFORE_THE_CALL:
        if key in families.ALWAYS_HOSTED and getattr(entry, setting):
            yield (
                setting,
                f"`{key}` runs before the gateway sees the call, so `{setting}` cannot be enforced. Remove it.",
            )
    for setting in _ON_THE_RESULT:
        if (key in families.ALWAYS_HOSTED or key.startswith("mcp:")) and getattr(entry, setting):
            use = "read" if setting == "vouches" else "redact"
            yield setting, f"the results of `{key}` do not pass the gateway, so it cannot {use} them. Remove this."
    if entry.runs and key.startswith(("builtin:", "mcp:")):
        yield "runs", f"`runs` means nothing for `{key}`. Move it to a custom tool or a function."
    for setting, takers in families.TAKES.items():
        if setting in entry.model_fields_set and not covered & takers:
            yield setting, f"`{setting}` means nothing for `{key}`. Move it to {' or '.join(sorted(takers))}."
    if (searches := covered & families.SEARCHES) and not all(map(_is_domain, entry.network or ())):
        yield (
            "network",
            f"the filter of `{max(searches)}` takes no `*.` and no port. Write example.com, which includes its "
            "subdomains.",
        )


def _is_domain(host: str) -> bool:
    return listed_host(host) == (host, None) and not host.startswith("*.")
