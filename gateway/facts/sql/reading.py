"""This module parses a statement's skeleton, and finds its kinds, tables and functions."""

from collections.abc import Iterator
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from gateway.facts.sql.functions import BARE, HARMLESS
from gateway.facts.sql.skeleton import CLAUSES, Skeleton, skeleton
from gateway.facts.sql.tokens import Dialect, Token, Unreadable, dotted, lower, name_of

_STEPS_PER_TOKEN = 60
"""sqlglot backtracks, and some nestings take it exponential time. Real statements take up to 35 steps a token."""

_POSTGRES_NAME_BYTES = 63

_UNSURE = "has syntax that cannot be checked"
_KINDS: dict[type, str] = {
    **dict.fromkeys([exp.Select, exp.Returning], "select"),
    **dict.fromkeys([exp.Update, exp.Lock], "update"),
    exp.Insert: "insert",
    exp.Delete: "delete",
}
_STATEMENTS = (exp.Query, exp.Values, exp.Insert, exp.Update, exp.Delete)
_ROW_FIELDS = ("key", "value", "ordinality")
"""These are the columns of what harmless functions return, and no function has such a name."""
_SQLITE_ROW_FUNCTIONS = ("json_each", "json_tree")

Scope = frozenset[str]
"""The names of the CTEs that a part of the statement can see."""


class Reading(NamedTuple):
    statements: set[str]
    tables: set[tuple[str, ...]]
    functions: set[str]
    """These are the ones that are not known to be harmless."""


def read(found: list[Token], dialect: Dialect) -> Reading:
    plain = skeleton(found, dialect)
    return _Reader(plain, dialect).read(_parse(plain.text, dialect, _STEPS_PER_TOKEN * (len(found) + 10)))


class _CountedToken(sqlglot.Token):
    """This token takes a step each time that the parser looks at it, since `max_nodes` does not stop backtracking.

    sqlglot's compiled build allows no subclass, so under it nothing parses.
    """

    def __init__(self, token: sqlglot.Token, steps: Iterator[int]) -> None:
        super().__init__(token.token_type, token.text, token.line, token.col, token.start, token.end)
        self._steps = steps

    def __getattribute__(self, name: str) -> object:
        if name == "token_type" and next(self._steps, None) is None:
            raise Unreadable("is too intricate to parse")
        return super().__getattribute__(name)


def _parse(text: str, dialect: Dialect, most_steps: int) -> exp.Expr:
    grammar, steps = sqlglot.Dialect.get_or_raise(dialect), iter(range(most_steps))
    try:
        [tree] = grammar.parser().parse([_CountedToken(token, steps) for token in grammar.tokenize(text)], text)
    except Unreadable:
        raise
    except Exception:  # Bad input also raises IndexError, RecursionError and others.
        raise Unreadable("does not parse") from None
    if not isinstance(tree, _STATEMENTS):
        raise Unreadable("does not parse")
    return tree


class _Reader:
    def __init__(self, plain: Skeleton, dialect: Dialect) -> None:
        self._names, self._cased, self._dialect = plain.names, plain.cased, dialect
        self._unseen, self._froms = set(plain.names), plain.froms
        self._found = Reading(set(), set(), set())
        self._scalars: list[tuple[str, set[str]]] = []
        """The functions in a `from`, each by its alias and with the columns that it is known to have."""
        self._fields: dict[str, set[str]] = {}

    def read(self, tree: exp.Expr) -> Reading:
        stack = [(tree, Scope())]
        while stack:
            node, scope = stack.pop()
            self._note(node, scope)
            stack += self._children(node, scope)
        if self._unseen or self._froms:
            raise Unreadable(_UNSURE)
        self._note_calls_as_fields()
        statements, tables, functions = self._found
        return Reading(statements or {"select"}, tables, functions - HARMLESS[self._dialect])

    def _children(self, node: exp.Expr, scope: Scope) -> Iterator[tuple[exp.Expr, Scope]]:
        """Yields each child of the node, with its scope."""
        ctes = node.args.get("with_")
        if ctes:
            names = [self._table_name(cte.alias) for cte in ctes.expressions]
            # MySQL can lose an outer `with` to an inner one, and then reads the real table.
            scope = Scope() if self._dialect == "mysql" else scope
            sees_all = self._dialect == "sqlite" or (self._dialect == "postgres" and ctes.recursive)
            for index, cte in enumerate(ctes.expressions):
                yield cte, scope.union(names if sees_all else names[: index + ctes.recursive])
            scope = scope.union(names)
        yield from ((child, scope) for child in node.iter_expressions() if child is not ctes)

    def _note(self, node: exp.Expr, scope: Scope) -> None:
        if kind := _KINDS.get(type(node)):
            self._found.statements.add(kind)
        if node.args.get("alternative") == "replace":
            self._found.statements.add("delete")
        self._froms -= isinstance(node, exp.From | exp.Delete)
        match node:
            case exp.Identifier() | exp.Var():
                self._note_word(node)
            case exp.Anonymous():
                self._note_function(node)
            case exp.Table():
                self._note_table(node, scope)
            case exp.Column():
                self._note_column(node)
            case exp.OnConflict() if node.expressions:
                self._found.statements.add("update")
            case exp.Into():
                raise Unreadable("selects into a table, a file or a variable")
            case exp.DataType() if node.this == exp.DataType.Type.USERDEFINED:
                raise Unreadable("casts to a type that is not known to be harmless")
            # To SQLite, `x in name` reads the table `name`.
            case exp.In() if not (node.expressions or node.args.get("query")):
                raise Unreadable(_UNSURE)
            case exp.Lateral() if not isinstance(node.this, exp.Subquery | exp.Anonymous):
                raise Unreadable(_UNSURE)
            case exp.Command() | exp.With():
                raise Unreadable(_UNSURE)

    def _note_word(self, node: exp.Expr) -> None:
        self._unseen.discard(word := lower(node.name))
        # Only a string is quoted in a skeleton. SQLite takes one for a table, and PostgreSQL for a typed value.
        if node.args.get("quoted") and (self._dialect == "postgres" or not isinstance(node.parent, exp.Alias)):
            raise Unreadable(_UNSURE)
        if word in CLAUSES and node.arg_key != "action":
            raise Unreadable(_UNSURE)

    def _note_function(self, node: exp.Anonymous) -> None:
        self._unseen.discard(word := lower(node.name))
        outer, parts = node.parent, [self._name(word)]
        if isinstance(outer, exp.Dot) and outer.expression is node:
            parts[:0] = [self._name(part.name) for part in outer.this.find_all(exp.Identifier, bfs=False)]
        elif isinstance(outer, exp.Table | exp.Lateral):
            alias = outer.args.get("alias") or exp.TableAlias()
            known = {self._name(column.name) for column in alias.columns}
            self._scalars.append((self._name(alias.name or word), known))
            parts[:0] = [self._name(outer.text(key)) for key in ("catalog", "db") if outer.text(key)]
            # To SQLite, `from log('word')` searches the full-text table `log`.
            if self._dialect == "sqlite" and parts[-1] in HARMLESS["sqlite"].difference(_SQLITE_ROW_FUNCTIONS):
                self._found.tables.add(tuple(parts))
        self._found.functions.add(lower(dotted(parts)) if self._dialect == "mysql" else dotted(parts))

    def _note_table(self, node: exp.Table, scope: Scope) -> None:
        is_target = isinstance(node.parent, exp.Schema | exp.Insert | exp.Update | exp.Delete)
        is_target &= node.arg_key in ("this", "tables")
        if isinstance(node.parent, exp.Lock) or (isinstance(node.this, exp.Anonymous) and not is_target):
            return
        if not isinstance(node.this, exp.Identifier):
            raise Unreadable(_UNSURE)
        # Elsewhere, `a b (c)` is no alias with columns, but may be a kind of join that is not known here.
        if node.alias_column_names and self._dialect != "postgres":
            raise Unreadable(_UNSURE)
        if not node.db and (self._note_bare(node.name) or (self._dialect, node.name) == ("mysql", "dual")):
            return
        parts = tuple(self._table_name(part.name) for part in node.parts)
        if len(parts) == 1 and parts[0] in scope and not is_target:
            return
        self._found.tables.add(parts)

    def _note_column(self, node: exp.Column) -> None:
        if not node.table:
            self._note_bare(node.name)
        elif not node.is_star:
            self._fields.setdefault(self._name(node.table), set()).add(self._name(node.name))

    def _note_bare(self, word: str) -> bool:
        """Returns whether the word is a function that needs no brackets."""
        token = self._names.get(word)
        if token and lower(token.text) in BARE[self._dialect]:
            self._found.functions.add(lower(token.text))
            return True
        return False

    def _note_calls_as_fields(self) -> None:
        """To PostgreSQL, `t.name` is `name(t)` where `t` has no such column, and a function's `t` may be any text."""
        for alias, columns in self._scalars if self._dialect == "postgres" else ():
            called = self._fields.get(alias, set()).difference(columns, _ROW_FIELDS, ["unnest", "generate_series"])
            self._found.functions.update(dotted([name]) for name in called)

    def _table_name(self, word: str) -> str:
        if self._dialect == "mysql" and word in self._cased:
            raise Unreadable("has a table whose name is a keyword, and needs quotes")
        return self._name(word)

    def _name(self, word: str) -> str:
        """Returns the name that a word of the skeleton stands for. A keyword such as `date` may be a name too."""
        name = name_of(self._names[word], self._dialect) if word in self._names else word
        if self._dialect == "postgres" and len(name.encode(errors="replace")) > _POSTGRES_NAME_BYTES:
            raise Unreadable(f"has a name of over {_POSTGRES_NAME_BYTES} bytes, which PostgreSQL would shorten")
        return name
