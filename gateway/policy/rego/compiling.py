"""This module checks and compiles a user's own Rego, with the real `opa`."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path

from gateway.model.errors import ConfigError
from gateway.model.items import Json
from gateway.model.verdicts import Outline
from gateway.policy.inputs import PHASES, checking_schema
from gateway.policy.rego.opa import run_opa, wasm_in
from gateway.policy.rego.places import RulePlace, rule_places
from gateway.policy.rego.reading import overlap, readers, written_fields
from gateway.policy.rego.rules import (
    ENTRYPOINT,
    GENERATED,
    HOLD_KEYS,
    RESERVED,
    SETS,
    TIER_FORM,
    VERDICT_KEYS,
    Rules,
    modules_of,
)

_MODES = ("enforce", "observe")
_LITERALS = ("string", "number", "boolean", "null")
_TIER_TYPES = {"approvers": "array", "count": "number"}
_ANNOTATION = re.compile(r"^#\s*METADATA", re.MULTILINE)


def compile_rules(root: Path, sources: dict[str, str], data: dict[str, Json], *, embedded: bool) -> Rules:
    with tempfile.TemporaryDirectory() as name:
        work = _Workspace(Path(name), root, sources)
        sets, helpers = work.survey(data)
        work.check_reached()
        work.check(helpers)
        # A server may have data that others put there.
        work.check_reads({"policy", "rules", *helpers, *data}, complete=embedded)
        wasm = work.build() if embedded else None
        return Rules(
            sources=sources,
            data=data,
            sets=sets,
            read_outline=work.read_outline(),
            read_sources=work.read_sources(),
            places=work.places(),
            wasm=wasm,
        )


class _Workspace:
    def __init__(self, folder: Path, root: Path, sources: dict[str, str]) -> None:
        self._folder = folder
        self._root = root
        self._sources = sources
        self._modules: dict[str, Json] = {}
        for name, text in modules_of(sources).items():
            self._write(name, text)

    def survey(self, data: Mapping[str, Json]) -> tuple[dict[str, list[str]], set[str]]:
        """Returns the sets that each phase adds to, and the first names of the helpers' packages."""
        self._refuse(self._errors("own"), "rego_parse_error")
        sets: dict[str, set[str]] = {}
        helpers = set()
        for name in self._sources:
            parsed = run_opa(self._folder, "parse", "-fjson", "--json-include=locations", f"own/{name}")
            module = self._modules[name] = json.loads(parsed.stdout)
            path = [part["value"] for part in module["package"]["path"][1:]]
            place = self._place(name, module["package"])
            if path[0] in RESERVED or path[0] in data:
                raise ConfigError(f"{place}: `data.{path[0]}` is taken. Give this package another name.")
            if path[0] != "rules":
                helpers.add(path[0])
            elif len(path) == 2 and path[1] in SETS:
                sets.setdefault(path[1], set()).update(self._sets_in(name, path[1], module.get("rules", [])))
            else:
                known = ", ".join(f"rules.{phase}" for phase in SETS)
                raise ConfigError(f"{place}: the gateway asks only {known}. Use one, or move helpers out of `rules`.")
        return {phase: sorted(names) for phase, names in sets.items() if names}, helpers

    def check_reached(self) -> None:
        """A `deny` in a misspelt package would be taken for a helper, and would never fire."""
        firsts = {name: module["package"]["path"][1]["value"] for name, module in self._modules.items()}
        reached: set[str | None] = {"rules"}
        for name, module in self._modules.items():
            for names in map(_names, _nodes(module)):
                if names[:1] == ["data"] and names[1:2] != [firsts[name]]:
                    reached.update(names[1:2])
        for name, module in self._modules.items():
            for rule in module.get("rules", []) if reached.isdisjoint({firsts[name], None}) else ():
                if (head := rule["head"]["ref"][0]["value"]) in SETS["call"]:
                    raise ConfigError(
                        f"{self._place(name, rule)}: nothing reads this `{head}`. "
                        f"Name its package one of {', '.join(f'rules.{phase}' for phase in SETS)}."
                    )

    def check(self, helpers: set[str]) -> None:
        self._refuse(self._errors("own", GENERATED))
        # The schemas cannot say that `input.program` may be null, so they are trusted only on what does not exist.
        for package, phase in [*((f"rules.{phase}", phase) for phase in PHASES), *((name, None) for name in helpers)]:
            self._write(f"schemas/{phase or 'any'}.json", json.dumps(checking_schema(phase)))
            annotation = f"# METADATA\n# scope: subpackages\n# schemas:\n#   - input: schema.{phase or 'any'}\n"
            self._write(f"annotations/{package}.rego", f"{annotation}package {package}\n")
        for name, text in self._sources.items():
            self._write(f"plain/own/{name}", _ANNOTATION.sub("#", text))  # A user's annotation would override ours.
        errors = self._errors("--schema=schemas", "plain", GENERATED, "annotations")
        self._refuse([error for error in errors if error["message"].startswith("undefined ref: input")])

    def check_reads(self, known: set[str], *, complete: bool) -> None:
        """Refuses what opa accepts, but would keep a rule from ever firing."""
        for name, module in self._modules.items():
            for node in _nodes(module):
                if node.get("negated") and _names(node.get("terms")) == ["input", "program"]:
                    place = self._place(name, node)
                    raise ConfigError(f"{place}: `not` never fires on null. Write `input.program == null`.")
                match _names(node):
                    case ["data", str(key), *_] if key not in known and (complete or key in RESERVED):
                        raise ConfigError(
                            f"{self._place(name, node)}: `data.{key}` is neither in data.yaml nor one of your "
                            f"packages. {_suggestion(key, sorted(known))}"
                        )

    def places(self) -> tuple[RulePlace, ...]:
        return tuple(rule_places(self._modules))

    def read_outline(self) -> list[str]:
        facts = [("program", name) for name in Outline.__struct_fields__]
        read = [(reader.phase, keys) for reader in readers(self._modules) for keys in reader.reads]
        return sorted({phase for phase, keys in read if any(overlap(keys, fact) for fact in facts)})

    def read_sources(self) -> bool:
        """A rule that hands on the whole call does not count, unless it also names one of these fields."""
        return any(
            node.get("type") == "string" and node.get("value") in ("origins", "sources")
            for module in self._modules.values()
            for node in _nodes(module)
        ) and any(
            overlap(keys, ("call", name))
            for reader in readers(self._modules)
            for keys in reader.reads
            for name in ("origins", "sources")
        )

    def build(self) -> bytes:
        done = run_opa(self._folder, "build", "-twasm", "-e", ENTRYPOINT, "-o", "bundle.tar.gz", "own", GENERATED)
        if done.returncode:
            raise ConfigError(f"{self._root}: opa cannot compile these rules to Wasm: {done.stderr or done.stdout}")
        return wasm_in(self._folder / "bundle.tar.gz")

    def _sets_in(self, name: str, phase: str, rules: list[Json]) -> Iterator[str]:
        for rule in rules:
            head, place = rule["head"]["ref"][0]["value"], self._place(name, rule)
            if head in SETS[phase]:
                if "key" not in rule["head"] or "value" in rule["head"]:
                    raise ConfigError(
                        f'{place}: `{head}` is a set. Write `{head} contains {{"code": ..., "message": ...}} if`.'
                    )
                self._check_verdict(name, rule, HOLD_KEYS if head == "hold" else VERDICT_KEYS)
                yield head
            elif head == "hold":
                raise ConfigError(f"{place}: only a call can be held. Move this to rules.call, or use `deny`.")
            elif head == "allow":
                raise ConfigError(
                    f"{place}: rules can only tighten policy.yaml, so `allow` would be ignored. Use `deny`."
                )
            elif "key" in rule["head"] and (meant := _meant(head, SETS[phase])):
                raise ConfigError(f"{place}: the gateway never reads `{head}`. Write `{meant}`, or rename this helper.")

    def _check_verdict(self, name: str, rule: Json, known: tuple[str, ...]) -> None:
        for key, value in written_fields(rule):
            if key["type"] == "string" and key["value"] not in known:
                hint = "Only a `hold` has it." if key["value"] in HOLD_KEYS else _suggestion(key["value"], list(known))
                raise ConfigError(f"{self._place(name, key)}: a verdict has no key `{key['value']}`. {hint}")
            if value["type"] in _LITERALS and _TIER_TYPES.get(str(key["value"]), value["type"]) != value["type"]:
                raise ConfigError(f"{self._place(name, value)}: {TIER_FORM}")
            if key["value"] == "mode" and value["type"] == "string" and value["value"] not in _MODES:
                hint = _suggestion(value["value"], list(_MODES))
                raise ConfigError(f"{self._place(name, value)}: there is no mode `{value['value']}`. {hint}")

    def _errors(self, *arguments: str) -> list[Json]:
        done = run_opa(self._folder, "check", "-fjson", "--max-errors=100", *arguments)
        try:
            return list(json.loads(done.stderr or done.stdout)["errors"]) if done.returncode else []
        except (ValueError, KeyError):
            raise ConfigError(f"{self._root}: opa cannot check these rules: {done.stderr.strip()}") from None

    def _refuse(self, errors: list[Json], code: str | None = None) -> None:
        if errors := [error for error in errors if code in (None, error.get("code"))]:
            raise ConfigError("\n".join(dict.fromkeys(map(self._describe, errors))))

    def _describe(self, error: Json) -> str:
        name = str((error.get("location") or {}).get("file", "")).removeprefix("plain/").removeprefix("own/")
        message, details = error["message"].rstrip("."), error.get("details") or {}
        if isinstance(known := details.get("oneOf"), list) and isinstance(position := details.get("pos"), int):
            wrong = str(details["ref"][position]["value"])
            message = f"`input` has no field `{wrong}` there. {_suggestion(wrong, list(map(str, known)))}"
        elif "`if` keyword" in message or "`contains` keyword" in message:
            message += ". This is older Rego: `opa fmt --write --v0-v1` updates it."
        return f"{self._place(name, error) if name in self._sources else self._root}: {message}"

    def _place(self, name: str, node: Json) -> str:
        return f"{self._root / name}:{(node.get('location') or {}).get('row') or 1}"

    def _write(self, name: str, text: str) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, newline="")


def _meant(head: str, sets: tuple[str, ...]) -> str | None:
    close = get_close_matches(head.lower(), sets, 1, cutoff=0.72)
    return "deny" if head in ("violation", "violations", "denied", "denies") else close[0] if close else None


def _suggestion(wrong: str, known: list[str]) -> str:
    close = get_close_matches(wrong, known, 1)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of {', '.join(known)}."


def _nodes(module: Json) -> Iterator[dict[str, Json]]:
    pending = [module.get("imports"), module.get("rules")]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield node
            pending += node.values()
        elif isinstance(node, list):
            pending += node


def _names(term: Json) -> list[str | None]:
    """Returns the parts of a reference, with None for one that is not written out."""
    if not isinstance(term, dict) or term.get("type") != "ref":
        return []
    first, *rest = term["value"]
    return [first["value"], *(part["value"] if part["type"] == "string" else None for part in rest)]
