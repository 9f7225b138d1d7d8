"""One page of a list."""

from collections.abc import Iterable, Mapping

from gateway.simulator.checks import check_one_of
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item

_LIMITS = {str(n): n for n in range(1, 101)}


def page(oldest_first: Iterable[Item], query: Mapping[str, str], default_order: str = "desc") -> Item:
    order = query.get("order", default_order)
    check_one_of(order, "order", "asc", "desc")
    limit = _LIMITS.get(query.get("limit", "20"))
    if limit is None:
        raise Rejected("Invalid 'limit': expected an integer from 1 to 100.", "limit", "invalid_value")
    rows = [row for row in oldest_first if _has_metadata(row, query)][:: 1 if order == "asc" else -1]
    if "after" in query:
        ids = [row["id"] for row in rows]
        if query["after"] not in ids:
            raise Rejected(f"Invalid 'after': '{query['after']}' is not in this list.", "after", "invalid_value")
        rows = rows[ids.index(query["after"]) + 1 :]
    data = rows[:limit]
    first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    return {"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": len(rows) > limit}


def _has_metadata(row: Item, query: Mapping[str, str]) -> bool:
    held = {f"metadata[{key}]": value for key, value in (row.get("metadata") or {}).items()}
    return all(held.get(name) == value for name, value in query.items() if name.startswith("metadata["))
