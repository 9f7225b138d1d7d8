"""Short sealed texts that a browser keeps for the gateway: logins and CSRF tokens."""

import time

from gateway.audit.keys import Keys

LIFETIME = 12 * 3600


class Tickets:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def issue(self, purpose: str, text: str) -> str:
        return self._keys.seal(f"{int(time.time()) + LIFETIME} {text}".encode(), purpose.encode()).hex()

    def read(self, purpose: str, ticket: str) -> str | None:
        """Returns the ticket's text, or None if it has expired or was not issued here for this purpose."""
        try:
            data = self._keys.unseal(bytes.fromhex(ticket), purpose.encode())
        except ValueError:
            return None
        if data is None:
            return None
        expires_at, _, text = data.decode().partition(" ")
        return text if time.time() < int(expires_at) else None
