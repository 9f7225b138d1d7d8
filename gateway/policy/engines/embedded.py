"""Rego, run in this process as Wasm: under a deadline and a memory cap, with no I/O.

This file speaks OPA's Wasm ABI, in which a value is an address in the instance's memory, and 0 is undefined.
"""

import re
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TypeVar, cast

import msgspec
from wasmtime import (
    Engine,
    Func,
    FuncType,
    Global,
    Instance,
    Limits,
    Linker,
    Memory,
    MemoryType,
    Module,
    Store,
    Trap,
    TrapCode,
    ValType,
    WasmtimeError,
)

from gateway.model.items import Json
from gateway.policy.engines.builtins import table
from gateway.policy.engines.builtins.terms import Inexact, Later
from gateway.policy.engines.compiler import new_engine
from gateway.policy.engines.engine import Undecided, encode, failure

MAX_SECONDS = 5.0
MAX_MEMORY = 64 * 2**20

_PAGE = 2**16
_STACK_PAGES = 2
_TICK = 0.25
"""The deadline is looked at this often, in seconds. Each look wakes a thread, even in an idle gateway."""

_KEPT_BYTES = 16 * 2**20
"""Wasm memory never shrinks, so an instance that has grown past this is not used again."""

_ARGUMENTS = struct.Struct("<7i")
_INPUT_AT = 32
"""The input follows the arguments."""
_END = re.compile(b"\0")

T = TypeVar("T")

_decode = msgspec.json.Decoder().decode
_running = threading.local()
"""This has the instance that this thread is evaluating, for the host functions, which all instances share."""

_starting = threading.Lock()


class Embedded:
    """Embedded gives each evaluation an instance to itself, so a slow one makes no other wait."""

    def __init__(self, code: bytes, data: bytes) -> None:
        """`code` is run as it is, so it must come from `native`."""
        with _starting:
            engine, self._linker = _runtime()
        self._module, self._data = Module.deserialize(engine, code), data
        # OPA's modules ask for too little memory to hold their constants, which are a part of `code`.
        self._pages = len(code) // _PAGE + _STACK_PAGES
        self._idle = [self._new_instance()]
        self._closed = False
        self._lock = threading.Lock()
        self.called = set(self._idle[0].builtins.values())
        self.lacking = sorted(self.called - table.CALLED.keys())
        """The builtins that the module needs and cannot have."""

    def ask(self, entrypoint: str, document: Json, shape: type[T]) -> T:
        try:
            with self._instance() as instance:
                [answer] = instance.evaluate(entrypoint, encode(document))
            return msgspec.convert(answer["result"], shape)
        except (Trap, WasmtimeError, KeyError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            # The error's own text can quote the input.
            raise failure(_cause(error)) from None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _new_instance(self) -> "_Instance":
        return _Instance(self._linker, self._module, self._pages, self._data)

    @contextmanager
    def _instance(self) -> Iterator["_Instance"]:
        with self._lock:
            if self._closed:
                raise failure("it is closed")
            instance = self._idle.pop() if self._idle else None
        instance = instance or self._new_instance()
        reusable = False
        try:
            yield instance
            reusable = instance.growth() <= _KEPT_BYTES  # One that has failed may be corrupt.
        finally:
            with self._lock:
                if reusable and not self._closed:
                    self._idle.append(instance)
                else:
                    instance.close()


def _cause(error: Exception) -> str:
    if isinstance(error, Trap) and error.trap_code == TrapCode.INTERRUPT:
        return "it ran out of time"
    return type(error).__name__


@cache
def _runtime() -> tuple[Engine, Linker]:
    """The process has one engine, with one clock for all deadlines, and one set of host functions."""
    engine = new_engine()

    def tick() -> None:
        while True:
            time.sleep(_TICK)
            engine.increment_epoch()

    def builtin(number: int, _context: int, *arguments: int) -> int:
        instance: _Instance = _running.instance
        return instance.answer(number, arguments)

    def abort(_message: int) -> None:
        raise WasmtimeError("the module gave up")

    threading.Thread(target=tick, name="deadlines", daemon=True).start()
    linker, i32 = Linker(engine), ValType.i32
    linker.define_func("env", "opa_abort", FuncType([i32()], []), abort)
    linker.define_func("env", "opa_println", FuncType([i32()], []), lambda _: None)
    for count in range(5):
        linker.define_func("env", f"opa_builtin{count}", FuncType([i32() for _ in range(count + 2)], [i32()]), builtin)
    return engine, linker


class _Instance:
    def __init__(self, linker: Linker, module: Module, pages: int, data: bytes) -> None:
        self._store = store = Store(linker.engine)
        self._renew_deadline()
        wanted = module.imports
        store.set_limits(memory_size=MAX_MEMORY)
        self._memory = Memory(store, MemoryType(Limits(pages, None)))
        given = [self._memory if one.name == "memory" else linker.get(store, "env", one.name or "") for one in wanted]
        exports = Instance(store, module, given).exports(store)
        self._functions = {name: found for name, found in exports.items() if isinstance(found, Func)}

        self.builtins: dict[int, str] = {number: name for name, number in self._listed("builtins").items()}
        self._unanswered: str | None = None
        self._entrypoints = self._listed("entrypoints")
        self._data = self._value(data)
        self._constants = {b"true": self._value(b"true"), b"false": self._value(b"false")}
        self._free = self._call("opa_heap_ptr_get")
        cast(Global, exports["arguments"]).set_value(store, self._free)
        self._look()

    def growth(self) -> int:
        return len(self._view) - self._free

    def close(self) -> None:
        self._store.close()

    def evaluate(self, entrypoint: str, document: bytes) -> Json:
        start, size = self._free + _INPUT_AT, len(document)
        if (lacking := _INPUT_AT + size - self.growth()) >= 0:
            self._memory.grow(self._store, lacking // _PAGE + 1)
            self._look()
        arguments = 0, self._entrypoints[entrypoint], self._data, start, size, start + size, 0
        _ARGUMENTS.pack_into(self._view, self._free, *arguments)
        self._view[start : start + size] = document
        self._renew_deadline()
        _running.instance = self
        try:
            self._call("enter")
        finally:
            if self._unanswered:
                raise Undecided(self._unanswered)
        self._look()
        return _decode(self._seen(_ARGUMENTS.unpack_from(self._view, self._free)[0]).decode(errors="replace"))

    def answer(self, number: int, arguments: tuple[int, ...]) -> int:
        """Runs a builtin for the module. One that `redirects` sent has a negative number, and its arguments as text."""
        builtin = table.REDIRECTED[~number] if number < 0 else table.CALLED.get(self.builtins[number])
        if builtin is None:
            return self._give_up(self.builtins[number])
        dumps: list[bytes | Later] = [
            Later(partial(self._dump, at)) if kind is Later else self._text(at) if number < 0 else self._dump(at)
            for kind, at in zip(builtin.takes, arguments, strict=True)
        ]
        try:
            result = table.run(builtin, dumps)
        except Inexact:
            return self._give_up(builtin.name)
        return result if isinstance(result, int) else self._constants.get(result) or self._value(result)

    def _give_up(self, builtin: str) -> int:
        """Ends the evaluation by its deadline. Wasmtime could hand an exception from here to another thread."""
        self._unanswered = self._unanswered or builtin
        self._store.set_epoch_deadline(0)
        return table.UNDEFINED

    def _renew_deadline(self) -> None:
        self._store.set_epoch_deadline(int(MAX_SECONDS / _TICK) + 1)

    def _call(self, name: str, *arguments: int) -> int:
        function: Callable[..., int] = self._functions[name]
        return function(self._store, *arguments)

    def _listed(self, name: str) -> dict[str, int]:
        return msgspec.json.decode(self._text(self._call("opa_json_dump", self._call(name))), type=dict[str, int])

    def _value(self, text: bytes) -> int:
        address = self._call("opa_malloc", len(text))
        self._memory.write(self._store, text, address)
        if not (value := self._call("opa_value_parse", address, len(text))):
            raise WasmtimeError("the module cannot read a value")
        return value

    def _dump(self, value: int) -> bytes:
        text = self._text(address := self._call("opa_value_dump", value))
        self._call("opa_free", address)
        return text

    def _text(self, address: int) -> bytes:
        self._look()
        return self._seen(address)

    def _seen(self, address: int) -> bytes:
        if not (end := _END.search(self._view, address)):
            raise WasmtimeError("a text has no end")
        return bytes(self._view[address : end.start()])

    def _look(self) -> None:
        """The view is good until the module next runs, or its memory grows."""
        self._view = memoryview(self._memory.get_buffer_ptr(self._store)).cast("B")
