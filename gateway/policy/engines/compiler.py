"""The script of the process that compiles Wasm. It imports nothing of the gateway's."""

import sys

import wasmtime


def new_engine() -> wasmtime.Engine:
    """Code loads only into an engine like the one that compiled it."""
    config = wasmtime.Config()
    config.epoch_interruption = True
    config.parallel_compilation = False  # The other cores are for the gateway's start, or for its requests.
    return wasmtime.Engine(config)


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(wasmtime.Module(new_engine(), sys.stdin.buffer.read()).serialize())
    except wasmtime.WasmtimeError as error:
        sys.exit(str(error))
