"""Who is asking. A key is the same principal in every dialect."""

from collections.abc import Callable, Sequence, Set
from hashlib import sha256

from gateway.model.errors import BadRequest
from gateway.settings import Client


class Clients:
    def __init__(self, listed: Sequence[Client]) -> None:
        self.on_change: list[Callable[[], None]] = []
        self.is_open = True
        self.update(listed)

    def update(self, listed: Sequence[Client]) -> None:
        """Revoking the last key must not admit every key, so a gateway that has had clients stays closed."""
        self.is_open = self.is_open and not listed
        self._names = {client.key_sha256: client.name for client in listed}
        self._tenants = {client.key_sha256: client.tenant for client in listed if client.tenant}
        for listener in self.on_change:
            listener()

    def principal(self, keys: Set[bytes]) -> str:
        """With no `clients` listed, each key is a principal of its own."""
        if len(keys) > 1:
            raise BadRequest("invalid_api_key", "The request carries more than one API key.", 401)
        digest = sha256(*keys).hexdigest() if keys else None
        if self.is_open:
            return f"key-{digest[:16]}" if digest else "anonymous"
        if digest not in self._names:
            raise BadRequest("invalid_api_key", "The API key is not one of this gateway's clients.", 401)
        return self._names[digest]

    def tenant(self, keys: Set[bytes]) -> str | None:
        """Returns the tenant that the settings fix for a key that `principal` has admitted."""
        return self._tenants.get(sha256(*keys).hexdigest()) if self._tenants else None

    def still_has(self, keys: Set[bytes], principal: str | None, tenant: str | None) -> bool:
        """Returns whether a key that was admitted is the same client's as it was then."""
        try:
            return (self.principal(keys), self.tenant(keys)) == (principal, tenant)
        except BadRequest:
            return False
