"""The people who decide holds, and how many of them a hold needs."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

MOST_APPROVALS = 20
MOST_TENANTS = 1000


class Approver(NamedTuple):
    """A person whom the admin listener has authenticated."""

    name: str
    groups: tuple[str, ...] = ()
    tenants: frozenset[str] | None = None
    """The tenants whose records this person sees. With None they see all, and records of no tenant too."""
    is_operator: bool = False

    def sees(self, tenant: str | None) -> bool:
        return self.tenants is None or tenant in self.tenants


class Tier(Struct, frozen=True, order=True, omit_defaults=True):
    """A tier is met once `count` different people, each of them among its `approvers`, have approved."""

    approvers: tuple[str, ...] = ()
    """Each is a name or `group:NAME`. With none, the tool's own `approvers` apply, or else anyone may approve."""
    count: int = 1


def can_be_met(tier: Tier) -> bool:
    """Returns whether the tier names enough people. A group may have any number of members."""
    names = {name.casefold() for name in tier.approvers}
    return not names or len(names) >= tier.count or any(name.startswith("group:") for name in tier.approvers)


def is_among(named: Sequence[str], name: str, groups: Sequence[str]) -> bool:
    """A person cannot pass for a group by being called `group:finance`."""
    return (name in named and not name.startswith("group:")) or any(f"group:{group}" in named for group in groups)


def describe(tiers: Sequence[Tier]) -> str:
    """Returns, for example, `2 approvals from group:finance`. A tier for anyone is left out if the others meet it."""
    most = max((tier.count for tier in tiers if tier.approvers), default=0)
    return " and ".join(_described(tier) for tier in tiers if tier.approvers or tier.count > most)


def _described(tier: Tier) -> str:
    count = "1 approval" if tier.count == 1 else f"{tier.count} approvals"
    return f"{count} from {' or '.join(tier.approvers)}" if tier.approvers else count
