"""A card: the holds of one response, with what an approver needs to decide them."""

from dataclasses import dataclass
from functools import cached_property

from gateway.admin import queries
from gateway.guard.holds.quorum import Quorum
from gateway.model.approvers import Approver, describe
from gateway.model.items import Json
from gateway.policy.policy import Policy
from gateway.state.records import Hold
from gateway.state.transaction import Transaction

_LARGEST_IN_A_LIST = 200_000
"""Characters. The list is sent again at every change, so a larger card is read and decided on its own page."""


@dataclass(frozen=True)
class CardProgram:
    """A program that made some of a card's calls."""

    id: str
    sha256: str
    source: queries.Shown | None
    timeline: list[Json]


@dataclass(frozen=True)
class Card:
    holds: list[Hold]
    programs: list[CardProgram]
    unfolded: set[str]
    """The holds that this approver has unfolded."""
    now: float
    approver: Approver
    policy: Policy

    def status(self, hold: Hold) -> str:
        return "expired" if hold.status == "pending" and self.now >= hold.expires_at else hold.status

    @cached_property
    def pending(self) -> list[Hold]:
        return [hold for hold in self.holds if self.status(hold) == "pending"]

    @cached_property
    def decidable(self) -> set[str]:
        """Returns the holds that the approver may reject and unfold."""
        return {hold.id for hold in self.pending if not self.objection(hold, approving=False)}

    @cached_property
    def approvable(self) -> set[str]:
        return {hold.id for hold in self.pending if not self.objection(hold, approving=True)}

    def objection(self, hold: Hold, *, approving: bool) -> str | None:
        error = Quorum(hold, self.policy).objection(self.approver, approving=approving)
        return error.message if error else None

    def needs(self, hold: Hold) -> str:
        return describe(Quorum(hold, self.policy).missing)

    def arguments(self, hold: Hold) -> queries.Shown:
        return queries.arguments(hold, unfolded=hold.id in self.unfolded)

    def has_folds(self, hold: Hold) -> bool:
        sources = (program.source for program in self.programs if program.id == hold.program)
        return any(shown and shown.is_folded for shown in (self.arguments(hold), *sources))

    @cached_property
    def shared_why(self) -> list[str]:
        return [why for why in self.holds[0].why if all(why in hold.why for hold in self.holds)]

    @property
    def is_large(self) -> bool:
        texts = [*map(self.arguments, self.holds), *(program.source for program in self.programs)]
        return sum(len(shown.text) for shown in texts if shown) > _LARGEST_IN_A_LIST


def read_card(tx: Transaction, holds: list[Hold], approver: Approver, policy: Policy) -> Card:
    asked = (hold for hold in holds if hold.status == "pending" and approver.name in hold.unfolded_by)
    unfolded = [hold for hold in asked if not Quorum(hold, policy).objection(approver, approving=False)]
    opened = {hold.program for hold in unfolded}
    hashes = {hold.program: hold.program_sha256 or "" for hold in holds if hold.program}
    programs = [
        CardProgram(id, sha256, queries.source(tx, id, unfolded=id in opened), queries.timeline(tx, id))
        for id, sha256 in hashes.items()
    ]
    return Card(holds, programs, {hold.id for hold in unfolded}, tx.now, approver, policy)
