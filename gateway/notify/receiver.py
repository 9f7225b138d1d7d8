"""Delivers to one URL, in order, from a bounded queue. A URL can be a secret, so logs name a receiver by its place."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

import httpx
import structlog
from standardwebhooks import Webhook as Signer

from gateway.audit.events import HoldClosed, HoldOpened
from gateway.outbound.trust import cause_of
from gateway.state.records import new_id

HoldEvents = Sequence[HoldOpened | HoldClosed]

QUEUE_LENGTH = 1000
PAUSES = (1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0)
"""The seconds before each retry are few, because a hold is short and later messages wait behind this one."""
TIMEOUT = 10.0

log = structlog.get_logger()


class Format(Protocol):
    def __init__(self, console_url: str) -> None: ...

    def split(self, events: HoldEvents) -> Iterable[HoldEvents]:
        """Sorts the events of one commit into messages."""

    def render(self, events: HoldEvents, time: datetime) -> bytes: ...


class _Failure(NamedTuple):
    cause: str
    is_transient: bool = True
    retry_after: float = 0


class Receiver:
    def __init__(
        self, name: str, client: httpx.AsyncClient, url: httpx.URL, signer: Signer | None, format: Format
    ) -> None:
        self._name = name
        self._client = client
        self._url = url
        self._signer = signer
        self._format = format
        self._queue: asyncio.Queue[tuple[HoldEvents, datetime]] = asyncio.Queue(QUEUE_LENGTH)
        self._dropped = 0
        self._worker = asyncio.create_task(self._work())

    def offer(self, events: HoldEvents, time: datetime) -> None:
        """A full queue loses its oldest message, whose hold is the least likely to be open still."""
        for message in self._format.split(events):
            if self._queue.full():
                self._queue.get_nowait()
                self._queue.task_done()
                self._dropped += 1
            self._queue.put_nowait((message, time))

    async def close(self, seconds: float) -> None:
        try:
            await asyncio.wait_for(self._queue.join(), seconds)
        except TimeoutError:
            self._dropped += self._queue.qsize() + 1
        self._worker.cancel()
        await asyncio.wait([self._worker])
        self._report_dropped()

    async def _work(self) -> None:
        while True:
            message, time = await self._queue.get()
            self._report_dropped()
            try:
                await self._deliver(await asyncio.to_thread(self._format.render, message, time), message[0].hold_id)
            except Exception:
                log.exception("a webhook was given up", receiver=self._name, hold_id=message[0].hold_id)
            self._queue.task_done()

    async def _deliver(self, body: bytes, hold_id: str) -> None:
        id, pauses = new_id("msg"), iter(PAUSES)
        while failure := await self._attempt(id, body):
            pause = next(pauses, None) if failure.is_transient else None
            if pause is None:
                log.error("a webhook was given up", receiver=self._name, hold_id=hold_id, cause=failure.cause)
                return
            log.warning("a webhook will be retried", receiver=self._name, hold_id=hold_id, cause=failure.cause)
            await asyncio.sleep(max(pause, min(failure.retry_after, PAUSES[-1])))

    async def _attempt(self, id: str, body: bytes) -> _Failure | None:
        # Built apart from the client, a request carries no cookie.
        request = httpx.Request("POST", self._url, headers=self._headers(id, body), content=body)
        request.extensions["timeout"] = httpx.Timeout(None).as_dict()
        try:
            async with asyncio.timeout(TIMEOUT):
                response = await self._client.send(request, stream=True, follow_redirects=False)
                await response.aclose()
        except (httpx.HTTPError, TimeoutError) as error:
            return _Failure(cause_of(error))
        if response.is_success:
            return None
        failure = _Failure(
            f"HTTP {response.status_code}", response.is_server_error or response.status_code in (408, 429)
        )
        with suppress(ValueError):
            return failure._replace(retry_after=int(response.headers.get("retry-after", "")))
        return failure

    def _headers(self, id: str, body: bytes) -> dict[str, str]:
        headers = {"content-type": "application/json", "user-agent": "ptc-gateway"}
        if self._signer:
            now = datetime.now(UTC)
            headers["webhook-id"] = id
            headers["webhook-timestamp"] = str(int(now.timestamp()))
            headers["webhook-signature"] = self._signer.sign(id, now, body)
        return headers

    def _report_dropped(self) -> None:
        if self._dropped:
            log.error("webhooks were dropped", receiver=self._name, count=self._dropped)
            self._dropped = 0
