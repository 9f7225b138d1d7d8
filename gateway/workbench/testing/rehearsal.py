"""Plays a case through the proxy, the exchange loop and the guard, with a store of its own. It opens no socket."""

import asyncio
import sys
from collections.abc import Iterator, Sequence, Set
from contextlib import closing
from functools import partial
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Literal

import httpx
from starlette.types import ASGIApp

from gateway.audit.events import Event, HoldOpened
from gateway.audit.keys import Keys
from gateway.exchange.capacity import Capacity
from gateway.exchange.ports import Headers
from gateway.facts import jsontext
from gateway.guard.conversation.conversation import share_labels
from gateway.guard.conversation.lineage import DOUBT
from gateway.guard.guard import Guard
from gateway.guard.holds import holds
from gateway.guard.holds.quorum import Quorum
from gateway.model.approvers import MOST_APPROVALS, Approver, describe
from gateway.model.errors import BadRequest, RateLimited, Refused
from gateway.model.items import Json
from gateway.policy.live import LivePolicy
from gateway.proxy.clients import Clients
from gateway.proxy.destinations import Destination
from gateway.proxy.listener import Listener
from gateway.proxy.routes import TABLES, Routes
from gateway.proxy.upstream import Body, RawAnswer, UpstreamClient
from gateway.simulator import Simulator
from gateway.state.records import Hold, NamedConversation, Run
from gateway.state.store import Store
from gateway.state.transaction import Transaction
from gateway.workbench.testing.cases import Case
from gateway.workbench.testing.casting import EARLIER_TURN, TURN, UNKNOWN_HISTORY
from gateway.workbench.testing.files import Written
from gateway.workbench.testing.messages_casting import cast_for
from gateway.workbench.testing.transcript import Decided, Transcript

MAX_REQUESTS = 200
"""The simulator runs a program again from the top for each, so the time grows with the square of their number."""

_BASE_URL = "http://127.0.0.1/v1"


async def rehearse(written: Written, policy: LivePolicy) -> Transcript:
    keys = Keys([token_hex(32)])
    with TemporaryDirectory() as folder, closing(Store(Path(folder, "state.db"), keys, "test")) as store:
        guard = Guard(policy, store, keys, enforcing=True, log_source=False, log_arguments="sanitised", console=False)
        for number, turn in enumerate(written.case.earlier, 1):
            for _ in range(turn.times):
                got = await _Rehearsal(written.case.played_as(turn), written.tools, guard, store).play()
                denied = [made for made in got.calls if (made.then or made.first).verdict != "allow"]
                if cause := got.fault or got.stop or next(iter(denied), None):
                    return Transcript(fault=f"Turn {number} of `earlier` did not run: {cause}")
        return await _Rehearsal(written.case, written.tools, guard, store).play()


class _Rehearsal:
    def __init__(self, case: Case, tools: list[Json] | None, guard: Guard, store: Store) -> None:
        self._case = case
        self._guard = guard
        self._store = store
        self._cast = cast_for(case, tools, guard.approvals.policy.spec)
        self._simulator = Simulator(self._cast.script())
        self._transcript = Transcript()
        self._events: list[Event] = []
        self._holds: asyncio.Queue[HoldOpened] = asyncio.Queue()
        self._history: list[Json] = [*UNKNOWN_HISTORY] if self._case.history == "unknown" else []
        client, upstream = _OneClient(self._case.principal), _Simulated(self._simulator.app)
        self._proxy = Listener(
            guard,
            [Destination(dialect, Routes(dialect, table), upstream) for dialect, table in TABLES.items()],
            client,
            lambda *_: None,
            capacity=Capacity(sys.maxsize, sys.maxsize),
            owners=None,
            closing=guard.approvals.stopping,
        )
        store.listeners.append(self._note)

    async def play(self) -> Transcript:
        async with asyncio.TaskGroup() as group:
            attending = group.create_task(self._attend())
            if not self._case.labels or await self._label():
                if self._case.history == "summarised":
                    self._history = []
                await self._turn(self._case.prompt or TURN)
            attending.cancel()
        self._store.listeners.remove(self._note)
        self._transcript.read(self._events, self._simulator)
        runs = await self._store.run(lambda tx: tx.select(Run, "true"))
        latest = sorted(runs, key=lambda run: run.started_at)[-1:]
        self._transcript.labels = sorted({label for run in latest for label in run.labels} - {DOUBT})
        return self._transcript

    async def _label(self) -> bool:
        """As if an earlier turn's results had marked the conversation."""

        def mark(tx: Transaction) -> None:
            holders: list[Run | NamedConversation] = [*tx.select(Run, "true"), *tx.select(NamedConversation, "true")]
            share_labels([tx.add(holder) for holder in holders], self._case.labels)

        went_well = await self._turn(EARLIER_TURN)
        await self._store.run(mark)
        return went_well

    async def _turn(self, message: str) -> bool:
        new: list[Json] = [{"role": "user", "content": message}]
        for _ in range(MAX_REQUESTS):
            self._history += new
            body = jsontext.dumps(self._cast.request(self._history))
            headers = httpx.Headers(self._case.all_headers())
            headers.update({"authorization": "Bearer test", "content-type": "application/json", **self._cast.headers})
            request = httpx.Request("POST", _BASE_URL + self._cast.path, headers=headers, content=body)
            response = await httpx.ASGITransport(self._proxy).handle_async_request(request)
            reply = jsontext.loads(await response.aread())
            if not response.is_success:
                self._refused(reply["error"])
                return False
            self._history += (said := self._cast.said(reply))
            if not (new := self._cast.answers(said)):
                return True
        self._transcript.fault = f"It was still going after {MAX_REQUESTS} requests. Give it a smaller budget."
        return False

    def _refused(self, error: Json) -> None:
        if error["type"] in (Refused.type, RateLimited.type, "permission_error", "rate_limit_error"):
            self._transcript.stop = Decided(verdict="stop", would="stop", code=error["code"], message=error["message"])
        else:
            self._transcript.fault = f"{error['code'] or error['type']}: {error['message']}"

    def _note(self, events: Sequence[Event]) -> None:
        self._events += events
        for event in events:
            if isinstance(event, HoldOpened):
                self._holds.put_nowait(event)

    async def _attend(self) -> None:
        """Stands in for the approver. The calls of `before` are there to succeed, so their holds are approved."""
        while True:
            hold = await self._holds.get()
            so_far = Transcript()
            so_far.read(self._events, self._simulator)
            if len(so_far.calls) <= len(self._case.before):
                await self._decide(hold.hold_id, "approved", [])
            elif self._case.holds != "expire":
                given = self._case.approver or []
                people = [
                    Approver(one.name, tuple(one.groups)) for one in (given if isinstance(given, list) else [given])
                ]
                await self._decide(hold.hold_id, "approved" if self._case.holds == "approve" else "rejected", people)
            await self._expire(hold.hold_id)

    async def _decide(self, hold_id: str, outcome: Literal["approved", "rejected"], people: list[Approver]) -> None:
        """Each of these people decides in turn. With none, as many do as the hold needs."""
        approvals, notes = self._guard.approvals, self._transcript.notes
        [hold] = await self._store.read(lambda tx: tx.find(Hold, "id", [hold_id]))
        for approver in people or _stand_ins(Quorum(hold, approvals.policy)):
            try:
                [hold] = await approvals.decide([hold_id], outcome, approver)
            except BadRequest as refusal:
                notes += [f"{approver.name} could not decide {hold.tool}: {refusal.message}"] if people else []
            if hold.status != "pending":
                return
        if hold.votes or not people:
            notes.append(f"{hold.tool} still needed {describe(Quorum(hold, approvals.policy).missing)}.")

    async def _expire(self, hold_id: str) -> None:
        def expire(tx: Transaction) -> None:
            for hold in tx.find(Hold, "id", [hold_id]):
                holds.close(tx, hold, "expired")

        await self._store.run(expire)


def _stand_ins(quorum: Quorum) -> Iterator[Approver]:
    """Yields everyone whom the hold's tiers name, and then enough members of all their groups."""
    named = dict.fromkeys(name for tier in quorum.missing for name in tier.approvers)
    groups = tuple(name.removeprefix("group:") for name in named if name.startswith("group:"))
    yield from (Approver(name, groups) for name in named if not name.startswith("group:"))
    yield from (Approver(f"approver {number + 1}", groups) for number in range(MOST_APPROVALS))


class _OneClient(Clients):
    def __init__(self, name: str) -> None:
        super().__init__(())
        self._name = name

    def principal(self, keys: Set[bytes]) -> str:
        return self._name


class _Simulated(UpstreamClient):
    """It has no HTTP client, so neither a proxy setting nor a mistake can send a case anywhere."""

    def __init__(self, app: ASGIApp) -> None:
        self._transport = httpx.ASGITransport(app)

    async def open(self, method: str, target: str, headers: Headers, body: Body, *, inflate: bool) -> RawAnswer:
        request = httpx.Request(method, _BASE_URL + target, headers=headers, content=body)
        response = await self._transport.handle_async_request(request)
        return RawAnswer(response.status_code, response.headers.raw, partial(anext, response.aiter_bytes(), b""))
