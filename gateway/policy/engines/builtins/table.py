"""Which function answers which builtin, and how one is run."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from gateway.policy.engines.builtins import documents, globs, networks, numbers, patterns, strings, terms
from gateway.policy.engines.builtins.terms import Inexact, Later, Number, Term, Undefined

UNDEFINED = 0
OWN_CODE = -1
"""This answer tells the module to go on with its own code."""


class Builtin(NamedTuple):
    name: str
    symbol: str
    """The name of its function in OPA's Wasm."""
    answer: Callable[..., Term]
    takes: tuple[type, ...]
    """With an operand of another type, the builtin is undefined."""


_ANY, _NUMBER = (object,), (Number,)

CALLED = {"sprintf": Builtin("sprintf", "", strings.sprintf, (str, list))}
"""These are the ones we have of those that Wasm must call its host for."""

REDIRECTED = [
    Builtin("+", "opa_arith_plus", numbers.arithmetic(operator.add), _ANY * 2),
    Builtin("-", "opa_arith_minus", numbers.arithmetic(operator.sub), _ANY * 2),
    Builtin("*", "opa_arith_multiply", numbers.arithmetic(operator.mul), _ANY * 2),
    Builtin("/", "opa_arith_divide", numbers.arithmetic(operator.truediv), _ANY * 2),
    Builtin("%", "opa_arith_rem", numbers.remainder, _NUMBER * 2),
    Builtin("abs", "opa_arith_abs", numbers.absolute, _NUMBER),
    Builtin("ceil", "opa_arith_ceil", numbers.ceil, _NUMBER),
    Builtin("floor", "opa_arith_floor", numbers.floor, _NUMBER),
    Builtin("round", "opa_arith_round", numbers.nearest, _NUMBER),
    Builtin("sum", "opa_agg_sum", numbers.total, _ANY),
    Builtin("product", "opa_agg_product", numbers.product, _ANY),
    Builtin("bits.and", "opa_bits_and", numbers.bitwise(operator.and_), _NUMBER * 2),
    Builtin("bits.or", "opa_bits_or", numbers.bitwise(operator.or_), _NUMBER * 2),
    Builtin("bits.xor", "opa_bits_xor", numbers.bitwise(operator.xor), _NUMBER * 2),
    Builtin("bits.lsh", "opa_bits_shiftleft", numbers.bitwise(operator.lshift), _NUMBER * 2),
    Builtin("bits.rsh", "opa_bits_shiftright", numbers.bitwise(operator.rshift), _NUMBER * 2),
    Builtin("bits.negate", "opa_bits_negate", numbers.bitwise(operator.invert), _NUMBER),
    Builtin("to_number", "opa_to_number", numbers.to_number, _ANY),
    Builtin("format_int", "opa_strings_format_int", numbers.format_int, _NUMBER * 2),
    Builtin("array.slice", "opa_array_slice", numbers.slicing, (Later, Number, Number)),
    Builtin("substring", "opa_strings_substring", numbers.slicing, (Later, Number, Number)),
    Builtin("concat", "opa_strings_concat", strings.concat, (str, object)),
    Builtin("lower", "opa_strings_lower", strings.change_case, (str,)),
    Builtin("upper", "opa_strings_upper", strings.change_case, (str,)),
    Builtin("indexof", "opa_strings_indexof", strings.indexof, (str, str)),
    Builtin("replace", "opa_strings_replace", strings.replace, (Later, str, str)),
    Builtin("strings.replace_n", "opa_strings_replace_n", strings.replace_n, (dict, str)),
    Builtin('$"..."', "opa_template_string", strings.template, (list,)),
    Builtin("regex.match", "opa_regex_match", patterns.match, (str, Later)),
    Builtin("regex.is_valid", "opa_regex_is_valid", patterns.is_valid, _ANY),
    Builtin(
        "regex.find_all_string_submatch_n", "opa_regex_find_all_string_submatch", patterns.find_all, (str, str, Number)
    ),
    Builtin("glob.match", "opa_glob_match", globs.match, (str, object, str)),
    Builtin("net.cidr_contains", "opa_cidr_contains", networks.contains, (str, str)),
    Builtin("net.cidr_intersects", "opa_cidr_intersects", networks.intersects, (str, str)),
    Builtin("min", "opa_agg_min", documents.least, _ANY),
    Builtin("object.union_n", "builtin_object_union_n", documents.union_n, (list,)),
    Builtin("json.filter", "builtin_json_filter", documents.keep_paths, (dict, object)),
    Builtin("json.remove", "builtin_json_remove", documents.remove_paths, (dict, object)),
    Builtin("json.marshal", "opa_json_marshal", documents.marshal, _ANY),
    Builtin("json.unmarshal", "opa_json_unmarshal", documents.unmarshal, (str,)),
    Builtin("json.is_valid", "opa_json_is_valid", documents.is_json, _ANY),
    Builtin("base64.is_valid", "opa_base64_is_valid", documents.is_base64, _ANY),
    Builtin("base64.decode", "opa_base64_decode", documents.decode, (str,)),
    Builtin("base64url.decode", "opa_base64_url_decode", documents.decode_url, (str,)),
]


def run(builtin: Builtin, dumps: list[bytes | Later]) -> bytes | int:
    """Gives the result as text for the module to parse, or else `UNDEFINED` or `OWN_CODE`. Raises `Inexact`."""
    try:
        operands = [dump if isinstance(dump, Later) else terms.read(dump.decode()) for dump in dumps]
        if not all(map(isinstance, operands, builtin.takes)):
            return UNDEFINED
        if (result := builtin.answer(*operands)) is terms.NATIVE:
            return OWN_CODE
        # JSON can spell half of a surrogate pair, which Go reads as the replacement character.
        return re.sub("[\ud800-\udfff]", "\ufffd", terms.written(result, terms.json_string)).encode()
    except Undefined:
        return UNDEFINED
    except (UnicodeError, RecursionError, ArithmeticError):
        raise Inexact from None
