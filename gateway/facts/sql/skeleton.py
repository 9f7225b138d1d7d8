"""This module rewrites a statement's tokens as the plainest SQL of the same shape.

Each name becomes `n` and its token's index, each string `'1'`, and each operator `=`, `+` or `*`. Only the keywords
below are kept, so syntax that needs any other does not parse.
"""

from typing import NamedTuple

from gateway.facts.sql.tokens import Dialect, Token, Unreadable, lower

MAX_DEPTH = 20

_CLAUSES = """
    select from where group having order limit union intersect except join on using as with into set returning
    insert update delete values for and or not in is when then else case distinct all between
"""
CLAUSES = frozenset(_CLAUSES.split())
"""A parser that takes one of these for a name has misread the statement."""

_TAKE_FROM = ("extract", "substring", "trim", "overlay")
_OPENERS = """
    by exists any some cast position over filter like ilike to offset end lateral materialized conflict rollup cube
    sets zone escape
"""
_BEFORE_A_BRACKET = CLAUSES.union(_TAKE_FROM, _OPENERS.split())
_SIZED = frozenset(["varchar", "char", "character", "varying", "numeric", "decimal", "timestamp", "timestamptz"])
_OTHERS = """
    inner left right full outer cross natural recursive asc desc nulls first last null true false collate partition
    rows range groups unbounded preceding following current row window within next only ties default do nothing
    both leading trailing interval at time without precision double current_date current_time current_timestamp
    date text int integer bigint smallint real float boolean bool json jsonb uuid
    year month week day hour minute second quarter share of nowait skip locked key
"""
_COMMON = _BEFORE_A_BRACKET.union(_SIZED, _OTHERS.split())
_OWN: dict[Dialect, str] = {
    "postgres": """
        fetch array similar ordinality grouping placing isnull notnull no constraint int2 int4 int8 float4 float8
    """,
    "mysql": "fetch straight_join regexp rlike div xor signed unsigned datetime ignore duplicate lock mode dual",
    "sqlite": "glob isnull notnull ignore replace abort fail rollback blob",
}
_KEYWORDS = {dialect: _COMMON.union(own.split()) for dialect, own in _OWN.items()}
_OWN_OPENERS = ("straight_join", "regexp", "rlike", "div", "xor", "array")
_STARTS = ("select", "with", "values", "table", "(", "insert", "update", "delete")
_NOT_BEFORE_A_COMMA = ("(", "select", "by")
_NOT_AFTER_A_COMMA = ("", ",", ")", "from", "where", "order", "limit", "cross", "inner", "outer")
_NAMES = ("word", "quoted")


class Skeleton(NamedTuple):
    text: str
    names: dict[str, Token]
    froms: int
    """How many times `from` begins a clause."""
    cased: set[str]
    """The keywords that lost capitals."""


def skeleton(found: list[Token], dialect: Dialect) -> Skeleton:
    while found and found[-1].text == ";":
        found = found[:-1]
    if any(token.text == ";" for token in found):
        raise Unreadable("is more than one statement")
    if not found or lower(found[0].text) not in _STARTS:
        raise Unreadable("is not a select, insert, update or delete")
    padded = [*found, *[Token("mark", "", -1, -1)] * 2]
    words, names, opened, froms = ["", ""], {}, [""], 0
    for index, token in enumerate(found):
        _check_neighbours(padded[index - 1], token, padded[index + 1], dialect)
        if (word := _plain(padded, index, dialect)) is None:
            names[word := f"n{index}"] = token
        if word in ("(", "["):
            opened.append(words[-1])
            if len(opened) > MAX_DEPTH + 1:
                raise Unreadable(f"nests deeper than {MAX_DEPTH} levels")
        elif word in (")", "]") and len(opened) > 1:
            opened.pop()
        elif word == "from":
            froms += opened[-1] not in _TAKE_FROM and words[-2:] not in (["is", "distinct"], ["not", "distinct"])
        elif word == "with" and words[-1] == "(" and next(one for one in reversed(words) if one != "(") == ")":
            # In `with a as (...) (with b ...)`, sqlglot merges the two, and MySQL drops the first.
            raise Unreadable("has a second `with` for one query")
        elif word == "table":
            word, froms = "select * from", froms + 1
        words.append(word)
    return Skeleton(
        " ".join(words), names, froms, {lower(token.text) for token in found if token.text != lower(token.text)}
    )


def _check_neighbours(before: Token, token: Token, after: Token, dialect: Dialect) -> None:
    # To PostgreSQL, `(value).name` is a call of the function `name`.
    if token.text == "." and not (
        before.kind in _NAMES
        and (after.kind in _NAMES or after.text == "*")
        and (before.end, token.end) == (token.start, after.start)
    ):
        raise Unreadable(f"has a dot that is not between two names at character {token.start + 1}")
    # sqlglot skips a comma with nothing beside it. To SQLite, `a, cross join b` reads the table `cross`.
    if token.text == "," and (lower(before.text) in _NOT_BEFORE_A_COMMA or lower(after.text) in _NOT_AFTER_A_COMMA):
        raise Unreadable("does not parse")
    # To MySQL under ANSI_QUOTES, this is a call too.
    if dialect == "mysql" and token.kind == "string" and after.text == "(":
        raise Unreadable(f"has unknown syntax at character {after.start + 1}")


def _plain(found: list[Token], index: int, dialect: Dialect) -> str | None:
    """Returns the skeleton's word for the token at this index, or None for a name."""
    before, token, after = lower(found[index - 1].text), found[index], found[index + 1]
    match token.kind:
        case "string":
            return "'1'"
        case "value":
            return "1"
        case "operator":
            return "*" if token.text == "*" else "=" if token.text.startswith(("=", "<", ">", "!=", "!~")) else "+"
        case "mark":
            return token.text
    word = lower(token.text)
    if token.kind == "quoted" or "." in (before, after.text):
        return None
    if word == "table":
        return word
    if (dialect, word, after.kind) == ("mysql", "separator", "string"):
        return ","
    # To PostgreSQL, `from values v` reads the table `values`.
    if word not in _KEYWORDS[dialect] or (word == "values" and after.text != "(" and before != "default"):
        return None
    if after.text != "(" or word in _BEFORE_A_BRACKET or word in _OWN_OPENERS:
        return word
    is_type = word in _SIZED and before in ("as", "::", "character")
    return word if is_type and found[index + 2].kind == "value" else None
