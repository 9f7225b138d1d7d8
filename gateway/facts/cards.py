"""Payment card numbers, known by an issuer's prefix and length and by the Luhn check digit.

The prefix matters: one number in ten passes the Luhn check, and timestamps and ids should stay in the log.
"""

import re
from collections.abc import Iterator
from decimal import Decimal

from gateway.facts.scans import fit

_ISSUED = re.compile(
    r"4(?:\d{12}|\d{15}|\d{18})"  # Visa
    r"|(?:2[2-7]|5[1-5]|8[12])\d{14}"  # Mastercard, Mir, RuPay
    r"|3[47]\d{13}"  # American Express
    r"|3[0689]\d{12}(?:\d\d)?"  # Diners Club
    r"|(?:35|5[06-8]|6\d)\d{14,17}"  # JCB, Maestro, Discover, UnionPay
)
_WRITTEN = re.compile(
    # It starts no later than its word does, and is no fraction. The digit comes first so that the scan is quick.
    r"[2-68](?:(?<![0-9A-Za-z].)(?<![0-9]\..)|(?<=\\[nrt].)|(?<=%[0-9A-F]{2}.))[0-9]{3}"
    r"(?:[0-9]{9,15}|(?P<gap>[-.+_\t\xa0\u2009\u202f\u2010-\u2015]|  ?| - |%20)[0-9]{4,6}(?:(?P=gap)[0-9]{1,5}){1,3})"
    r"(?![0-9A-Za-z])"
)
CARD_LEAD = r"[2-68][0-9]{3}(?:[0-9]{9}|[^A-Za-z0-9]{1,3}[0-9]{4})"
"""A text in whose bytes RE2 does not find this has no card number."""
_DOUBLED = str.maketrans("0123456789", "0246813579")


def is_card(number: int | Decimal) -> bool:
    return 10**12 <= number < 10**19 and number == int(number) and _is_issued(str(int(number)))


def card_spans(text: str) -> Iterator[tuple[int, int]]:
    """Other numbers may stand on either side of a card's groups, as an expiry date does."""
    position, written = 0, fit(_WRITTEN, text)
    while match := written.search(text, position):
        position, gap = match.start() + 1, match["gap"] or " "
        groups = match[0].split(gap)
        for count in range(len(groups), 0, -1):
            if _is_issued("".join(groups[:count])):
                yield match.start(), match.start() + len(gap.join(groups[:count]))
                break


def _is_issued(digits: str) -> bool:
    if not _ISSUED.fullmatch(digits):
        return False
    return sum(map(int, digits[-1::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0
