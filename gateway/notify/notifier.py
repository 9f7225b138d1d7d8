"""Hands each commit's hold events to every receiver."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

import httpx

from gateway.audit.events import Event, HoldClosed, HoldOpened
from gateway.notify.files import read_signer, read_url
from gateway.notify.receiver import Format, Receiver
from gateway.notify.slack import Slack
from gateway.notify.standard import Standard
from gateway.outbound.clients import way_to
from gateway.settings import Webhook

_FORMATS: dict[str, type[Format]] = {"standard": Standard, "slack": Slack}
_FLUSH_SECONDS = 3.0


class Notifier:
    def __init__(self, webhooks: Sequence[Webhook], console_url: str) -> None:
        targets = [(read_url(hook), read_signer(hook), _FORMATS[hook.format](console_url)) for hook in webhooks]
        self._clients = [httpx.AsyncClient(**way_to(str(url))) for url, *_ in targets]
        self._receivers = [
            Receiver(f"webhooks[{number}]", self._clients[number], *target) for number, target in enumerate(targets)
        ]

    def on_events(self, events: Sequence[Event]) -> None:
        """This only queues the events, because a request is waiting for it to return."""
        if about_holds := [event for event in events if isinstance(event, HoldOpened | HoldClosed)]:
            now = datetime.now(UTC)
            for receiver in self._receivers:
                receiver.offer(about_holds, now)

    async def close(self) -> None:
        await asyncio.gather(*(receiver.close(_FLUSH_SECONDS) for receiver in self._receivers))
        for client in self._clients:
            await client.aclose()
