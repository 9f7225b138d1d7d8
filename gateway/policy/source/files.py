"""The files of a policy, from a folder or a bundle, read at one moment."""

import os
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gateway.model.errors import ConfigError

MAX_FILES = 500
MAX_BYTES = 32 * 2**20

POLICY_NAMES = ("policy.yaml", "policy.yml")
DATA_NAMES = ("data.yaml", "data.yml", "data.json")


class Files(NamedTuple):
    root: Path
    """This is the folder or bundle as the user named it, for messages."""
    contents: dict[str, bytes]
    """Each file is under its relative path."""
    is_bundle: bool


def read_files(root: Path) -> Files:
    try:
        is_bundle = root.is_file() and tarfile.is_tarfile(root)
        if not (is_bundle or root.is_dir()):
            raise ConfigError(f"{root}: not a folder or a bundle. Name the folder that holds policy.yaml.")
        contents, room = {}, MAX_BYTES
        for name, data in _of_bundle(root) if is_bundle else _of_folder(root):
            contents[name], room = data, room - len(data)
            if room < 0 or len(contents) > MAX_FILES:
                raise ConfigError(f"{root}: a policy may have {MAX_FILES} files and {MAX_BYTES >> 20} MiB. Trim it.")
    except OSError as error:
        raise ConfigError(f"{error.filename or root}: cannot be read ({error.strerror or error}). Check it.") from None
    except (tarfile.TarError, EOFError):
        raise ConfigError(f"{root}: this bundle is damaged. Build it again with `ptc-gateway policy build`.") from None
    return Files(root, contents, is_bundle)


def signature(root: Path) -> object:
    """Returns a value that is cheap to find, and that differs once the policy may have changed."""
    try:
        found = ((path, path.stat()) for path in ([root] if root.is_file() else (path for _, path in _paths(root))))
        return [(path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in found]
    except OSError as error:
        return error.errno


def _of_folder(folder: Path) -> Iterator[tuple[str, bytes]]:
    for name, path in _paths(folder):
        with path.open("rb") as file:
            yield name, file.read(MAX_BYTES + 1)


def _paths(folder: Path) -> Iterator[tuple[str, Path]]:
    # Kubernetes swaps the `..data` link. Following it once gives every file from the same version.
    top = (folder / "..data" if (folder / "..data").is_dir() else folder).resolve()
    for parent, folders, names in os.walk(top, onerror=_raise, followlinks=True):
        # Hidden files belong to tools: an editor, git, or a ConfigMap's second copy.
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = Path(parent, name)
            wanted = name.endswith(".rego") or name in DATA_NAMES or (name in POLICY_NAMES and path.parent == top)
            if wanted and not name.startswith(".") and not name.endswith("_test.rego"):
                yield path.relative_to(top).as_posix(), path


def _of_bundle(path: Path) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name.lstrip("/"), file.read(MAX_BYTES + 1)


def _raise(error: OSError) -> None:
    raise error
