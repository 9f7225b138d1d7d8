"""Amounts as a person would say them."""

from decimal import Decimal

Amount = float | Decimal


def duration(seconds: Amount) -> str:
    if seconds < 1:
        return f"{max(0, seconds) * 1000:.0f} ms"
    whole = int(seconds)
    for size, unit, part, small in ((86400, "d", 3600, "h"), (3600, "h", 60, "min"), (60, "min", 1, "s")):
        if whole >= size:
            rest = whole % size // part
            return f"{whole // size} {unit}" + (f" {rest} {small}" if rest else "")
    return f"{whole} s"


def size(count: Amount) -> str:
    for scale, unit in ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")):
        if count >= scale:
            return f"{count / scale:.1f}".removesuffix(".0") + f" {unit}"
    return f"{count:.0f} B"


def dollars(amount: Amount) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def number(count: Amount) -> str:
    return f"{count:,.0f}"


def amount(value: Amount) -> str:
    return f"{value:,.4f}".rstrip("0").removesuffix(".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
