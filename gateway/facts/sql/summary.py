"""These are the facts that the `sql` matcher reads about a statement, in one dialect.

statements    the kinds of statement in it
tables        for each table, the entries of a `tables` list that would admit it
functions     those that it calls, and that are not known to be harmless
flaw          in place of them all, why it cannot be read
"""

from gateway.facts.sql.tokens import Dialect, Unreadable, dotted, tokens
from gateway.model.items import Json

_CHARACTERS_PER_ITEM = 32


def query_facts(text: str, dialect: Dialect, room: int) -> tuple[dict[str, Json], int]:
    """Returns the facts, and how much they take of the call's `room` for values, which is one for each token."""
    from gateway.facts.sql.reading import read  # sqlglot is slow to import, and most policies never need it.

    cost = len(text) // _CHARACTERS_PER_ITEM + 1
    try:
        found = tokens(text, dialect) if room > 0 else []
        if (cost := max(cost, len(found))) > room:
            raise Unreadable("is too large to check")
        reading = read(found, dialect)
    except Unreadable as flaw:
        return {"flaw": str(flaw)}, cost
    tables = [[dotted(parts), *([f"{dotted(parts[:-1])}.*"] if parts[1:] else [])] for parts in sorted(reading.tables)]
    return {"statements": sorted(reading.statements), "tables": tables, "functions": sorted(reading.functions)}, cost
