"""A policy as one OPA bundle. It has policy.yaml too, and loads where there is no `opa`."""

import gzip
import io
import tarfile
from collections.abc import Mapping

import msgspec

from gateway.facts import jsontext
from gateway.model.errors import ConfigError
from gateway.model.items import Json
from gateway.policy.pack import shipped
from gateway.policy.rego.places import RulePlace
from gateway.policy.rego.rules import Rules
from gateway.policy.source.files import Files

VERSION = 1


def write_bundle(policy_yaml: bytes, policy_data: Json, rules: Rules | None, revision: str) -> bytes:
    """The same policy gives the same bytes, but for `policy.wasm`, which `opa` does not always compile alike."""
    ours: dict[str, Json] = {
        "version": VERSION,
        "sets": rules and rules.sets,
        "read_outline": rules and rules.read_outline,
        "read_sources": rules and rules.read_sources,
        "places": rules and rules.places,
    }
    manifest: dict[str, Json] = {
        "revision": revision,
        "roots": [""],
        "rego_version": 1,
        "metadata": {"ptc_gateway": ours},
    }
    modules = shipped.modules() | (rules.modules() if rules else {})
    files = {name: text.encode() for name, text in modules.items()}
    if rules and rules.wasm:
        files["policy.wasm"] = rules.wasm
    data = (rules.data if rules else {}) | {"policy": policy_data}
    files |= {".manifest": jsontext.dumps(manifest), "data.json": jsontext.dumps(data), "policy.yaml": policy_yaml}
    return _archive(files)


def bundled_rules(files: Files) -> Rules | None:
    """The standard pack and `data.policy` in a bundle are for OPA's own tools. The gateway uses its own."""
    contents = files.contents
    try:
        ours = jsontext.loads(contents[".manifest"])["metadata"]["ptc_gateway"]
        if ours["version"] > VERSION:
            raise ConfigError(f"{files.root}: a newer gateway built this bundle. Upgrade, or build it with this one.")
        if ours["sets"] is None:
            return None
        return Rules(
            sources={name[4:]: text.decode() for name, text in contents.items() if name.startswith("own/")},
            data={key: value for key, value in jsontext.loads(contents["data.json"]).items() if key != "policy"},
            sets=ours["sets"],
            read_outline=ours["read_outline"],
            read_sources=ours.get("read_sources", False),
            places=msgspec.convert(ours.get("places", ()), tuple[RulePlace, ...]),
            wasm=contents.get("policy.wasm"),
        )
    except (KeyError, TypeError, ValueError, AttributeError, msgspec.ValidationError):
        raise ConfigError(f"{files.root}: `ptc-gateway policy build` did not make this bundle. Build it so.") from None


def _archive(files: Mapping[str, bytes]) -> bytes:
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as archive:
        for name, data in sorted(files.items()):
            member = tarfile.TarInfo(f"/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return gzip.compress(plain.getvalue(), mtime=0)
