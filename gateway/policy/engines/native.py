"""Compiles Wasm to machine code, in a process of its own.

The compiler takes half a second and 20 MB, which a process never gives back.
"""

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path

import wasmtime

from gateway.policy.engines import compiler
from gateway.policy.engines.binary import with_entry


def compiled(module: bytes) -> bytes:
    try:
        # -P keeps this folder off the script's path.
        done = subprocess.run([sys.executable, "-P", compiler.__file__], input=with_entry(module), capture_output=True)
    except OSError as error:
        raise wasmtime.WasmtimeError(f"the compiler's process did not start: {error.strerror}") from None
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())[-300:]
        raise wasmtime.WasmtimeError(cause or f"the compiler ended with status {done.returncode}")
    return done.stdout


@cache
def compiling(path: Path) -> Future[bytes]:
    """Begins to compile a module that never changes, once, so that a caller can do other things meanwhile."""
    return ThreadPoolExecutor(1, "compiler").submit(compiled, path.read_bytes())
