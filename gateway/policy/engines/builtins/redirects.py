"""Changes a module that `opa` compiled, so that each builtin in `REDIRECTED` first asks the gateway.

The module asks as it would for any builtin of its host's, with a negative number.
"""

from io import BytesIO

from gateway.policy.engines.binary import (
    CALL,
    CODE,
    DIFFERS,
    END,
    GET,
    HEADER,
    I32,
    IF,
    NO_RESULT,
    RETURN,
    SET,
    constant,
    function_names,
    read_bytes,
    read_number,
    read_sections,
    sized,
    unsigned,
    written,
)
from gateway.policy.engines.builtins.table import OWN_CODE, REDIRECTED
from gateway.policy.engines.builtins.terms import Later


def redirected(module: bytes) -> bytes:
    """Raises `ValueError` for a module that does not name its functions, as OPA's do."""
    sections = read_sections(module[HEADER:])
    functions = function_names(sections)
    [place] = [place for place, (kind, _) in enumerate(sections) if kind == CODE]
    code = BytesIO(sections[place][1])
    bodies = [read_bytes(code) for _ in range(read_number(code))]
    imported = max(functions.values()) + 1 - len(bodies)
    for number, builtin in enumerate(REDIRECTED):
        if builtin.symbol in functions:
            index = functions[builtin.symbol] - imported
            bodies[index] = _asking_first(bodies[index], ~number, builtin.takes, functions)
    sections[place] = CODE, unsigned(len(bodies)) + b"".join(map(sized, bodies))
    return written(module, sections)


def _asking_first(body: bytes, number: int, takes: tuple[type, ...], functions: dict[str, int]) -> bytes:
    """Gives the host each operand as text, or as a value if it is read `Later`."""
    stream, arity = BytesIO(body), len(takes)
    groups = [(read_number(stream), stream.read(1)) for _ in range(read_number(stream))]
    first = arity + sum(count for count, _ in groups)
    answer, *dumps = (unsigned(first + offset) for offset in range(arity + 1))
    groups.append((arity + 1, I32))
    dump, ask, free = (
        CALL + unsigned(functions[name]) for name in ("opa_value_dump", f"opa_builtin{arity}", "opa_free")
    )
    return b"".join(
        [
            unsigned(len(groups)),
            *(unsigned(count) + kind for count, kind in groups),
            *(GET + unsigned(at) + (b"" if takes[at] is Later else dump) + SET + dumps[at] for at in range(arity)),
            constant(number) + constant(0),
            *(GET + text for text in dumps),
            ask + SET + answer,
            *(GET + text + free for text, kind in zip(dumps, takes, strict=True) if kind is not Later),
            GET + answer + constant(OWN_CODE) + DIFFERS + IF + NO_RESULT + GET + answer + RETURN + END,
            stream.read(),
        ]
    )
