"""An id has one spelling, whether it was written as text or as a number."""

import unicodedata
from contextlib import suppress
from decimal import Context, Decimal, InvalidOperation
from uuid import UUID

from gateway.facts.arguments import MAX_DIGITS, is_in_range
from gateway.model.items import Json

LONGEST = 4096

_EXACT = Context(prec=MAX_DIGITS)


def id_text(value: Json) -> str | None:
    """Returns "7" for 7, 7.0 and "7". What is neither a text nor a number of ordinary size is no id."""
    if isinstance(value, str):
        return value
    if type(value) not in (int, Decimal) or not is_in_range(number := Decimal(value)):
        return None
    return f"{_EXACT.normalize(number):f}" if number else "0"


def loose_id(value: Json) -> str | None:
    """Returns one spelling for all those that some tool would read as the same id.

    Databases and parsers ignore case, width, invisible marks, the space round an id, a number's leading zeros and a
    UUID's hyphens. Two ids that differ in nothing else get one spelling too, so this may only make a check stricter.
    A text of over `LONGEST` characters is no id.
    """
    if (text := id_text(value)) is None or len(text) > LONGEST:
        return None
    text = "".join(one for one in unicodedata.normalize("NFKC", text) if unicodedata.category(one) != "Cf")
    text = text.strip().casefold()
    with suppress(ValueError):
        text = UUID(text).hex
    with suppress(InvalidOperation):
        return id_text(Decimal(text)) or text
    return text
