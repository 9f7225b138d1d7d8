"""Reads and writes a Wasm module's bytes, as in https://webassembly.github.io/spec/core/binary/modules.html."""

from io import BytesIO

HEADER = 8
CUSTOM, TYPES, FUNCTIONS, GLOBALS, EXPORTS, CODE = 0, 1, 3, 6, 7, 10
IF, END, RETURN, CALL, GET, SET, GET_GLOBAL, LOAD, STORE, CONSTANT, DIFFERS = (
    bytes([code]) for code in b"\x04\x0b\x0f\x10\x20\x21\x23\x28\x36\x41\x47"
)
I32, NO_RESULT = b"\x7f", b"\x40"
_FUNCTION_NAMES = 1

Sections = list[tuple[int, bytes]]


def with_entry(module: bytes) -> bytes:
    """Adds the function `enter`, since wasmtime's Python takes as long to pass seven arguments as Rego to judge a call.

    It reads the arguments of `opa_eval` at the address in the global `arguments`, and puts the result there.
    """
    sections = read_sections(module[HEADER:])
    names = function_names(sections)

    def add(wanted: int, entry: bytes) -> bytes:
        [place] = [place for place, (kind, _) in enumerate(sections) if kind == wanted]
        count = read_number(content := BytesIO(sections[place][1]))
        sections[place] = wanted, unsigned(count + 1) + content.read() + entry
        return unsigned(count)

    at = add(GLOBALS, I32 + b"\x01" + constant(0) + END)
    loads = b"".join(GET_GLOBAL + at + LOAD + bytes([2, 4 * number]) for number in range(7))
    add(CODE, sized(b"\0" + GET_GLOBAL + at + loads + CALL + unsigned(names["opa_eval"]) + STORE + b"\2\0" + END))
    add(FUNCTIONS, add(TYPES, b"\x60\0\0"))
    add(EXPORTS, sized(b"enter") + b"\0" + unsigned(max(names.values()) + 1))
    add(EXPORTS, sized(b"arguments") + b"\3" + at)
    return written(module, sections)


def written(module: bytes, sections: Sections) -> bytes:
    return module[:HEADER] + b"".join(bytes([kind]) + sized(content) for kind, content in sections)


def function_names(sections: Sections) -> dict[str, int]:
    """Imported functions are numbered first, and OPA names the last. Raises `ValueError` for another's module."""
    for kind, content in sections:
        if kind == CUSTOM and read_bytes(stream := BytesIO(content)) == b"name":
            names = BytesIO(dict(read_sections(stream.read())).get(_FUNCTION_NAMES, b"\0"))
            pairs = [(read_number(names), read_bytes(names)) for _ in range(read_number(names))]
            if {b"opa_eval", b"opa_value_dump"} <= {name for _, name in pairs}:
                return {name.decode(): index for index, name in pairs}
    raise ValueError("the module does not name its functions")


def read_sections(data: bytes) -> Sections:
    stream = BytesIO(data)
    return [(kind[0], read_bytes(stream)) for kind in iter(lambda: stream.read(1), b"")]


def read_number(stream: BytesIO) -> int:
    number = 0
    for shift in range(0, 35, 7):
        [byte] = stream.read(1)
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number


def read_bytes(stream: BytesIO) -> bytes:
    return stream.read(read_number(stream))


def unsigned(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + unsigned(number >> 7)


def constant(number: int) -> bytes:
    """Two bytes hold any number from -8,192 to 8,191."""
    return CONSTANT + bytes([number & 0x7F | 0x80, number >> 7 & 0x7F])


def sized(content: bytes) -> bytes:
    return unsigned(len(content)) + content
