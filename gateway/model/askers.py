"""Who asked, in the application's word: an end user, their tenant, and the conversation."""

from msgspec import Struct

MAX_LENGTH = 512
"""One id may have this many characters."""


class Asker(Struct, frozen=True, kw_only=True, omit_defaults=True):
    user: str | None = None
    tenant: str | None = None
    conversation_id: str | None = None

    def __bool__(self) -> bool:
        return bool(self.user or self.tenant or self.conversation_id)

    def parts(self) -> dict[str, str | None]:
        """Returns the ids under the names that policy.yaml has for them."""
        return {"user": self.user, "tenant": self.tenant, "conversation": self.conversation_id}

    def is_foreign_to(self, other: "Asker") -> bool:
        """Returns whether the two are of different tenants. One with no tenant is foreign to nobody."""
        return bool(self.tenant and other.tenant and self.tenant != other.tenant)

    def inheriting(self, earlier: "Asker") -> "Asker":
        """Returns this with its gaps filled, though never from another tenant."""
        if not earlier or self.is_foreign_to(earlier):
            return self
        return Asker(
            user=self.user or earlier.user,
            tenant=self.tenant or earlier.tenant,
            conversation_id=self.conversation_id or earlier.conversation_id,
        )


NOBODY = Asker()
