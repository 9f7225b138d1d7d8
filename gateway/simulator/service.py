"""The life of a response, whichever route or transport asked for it."""

from collections.abc import Mapping
from typing import Any

from starlette.concurrency import run_in_threadpool

from gateway.simulator import compaction, events, model, response
from gateway.simulator.history import read_turns
from gateway.simulator.items import Item
from gateway.simulator.job import Job
from gateway.simulator.record import Record
from gateway.simulator.request import conversation_id, read_input
from gateway.simulator.script import Script
from gateway.simulator.store import Store
from gateway.simulator.tools import Toolbox


class Service(Record):
    def __init__(self, script: Script, keep: int | None = None) -> None:
        super().__init__(keep)
        self.script = script
        self.store = Store()
        self.keeps(self.store.jobs, self.store.conversations)
        self._paused = False
        self._held: dict[str, Job] = {}

    @property
    def paused(self) -> bool:
        """While this is set, new background and WebSocket responses stay unfinished. Clearing it lets them all go."""
        return self._paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._paused = paused
        if not paused:
            for job in list(self._held.values()):
                job.released.open()

    def reset(self) -> None:
        self.paused = False
        super().reset()
        self._held.clear()

    def read(self, body: Any, on_socket: Mapping[str, Job] | None = None) -> tuple[list[Item], list[Item]]:
        """The items that the service holds for this request, and the request's own."""
        given = self.store.resolve(read_input(body))
        return self.store.past(body, on_socket or {}), given

    def toolbox(self, body: Item, history: list[Item]) -> Toolbox:
        return Toolbox(body, compaction.expand(history), self.script.mcp_servers)

    def check(self, body: Item, history: list[Item]) -> Toolbox:
        """For a request that shows the model a history but asks for no output."""
        toolbox = self.toolbox(body, history)
        read_turns(compaction.expand(history), toolbox)
        self.offered = toolbox.offered
        return toolbox

    async def generate(self, body: Item, history: list[Item]) -> Item:
        if body.get("generate") is False:
            return response.build(body, history, self.check(body, history), [])
        toolbox = self.toolbox(body, history)
        # A runaway program spins until its time limit, which must not stall other conversations.
        output = await run_in_threadpool(model.next_items, self.script, compaction.expand(history), toolbox)
        self.offered = toolbox.offered
        return response.build(body, history, toolbox, output)

    async def begin(self, body: Any, on_socket: Mapping[str, Job] | None = None) -> Job:
        past, given = self.read(body, on_socket)
        reply = await self.generate(body, past + given)
        job = Job(body, past, given, reply, list(reply["output"]))
        # A background response can be polled even with `store: false`, as recorded.
        if reply["store"] or reply["background"]:
            self.store.jobs[reply["id"]] = job
        if reply["background"]:
            job.tell(events.opening(reply))
        # Listed before `paused` is read, so that a test's thread cannot clear it in between and miss this job.
        self._held[reply["id"]] = job
        if not (self._paused and (reply["background"] or on_socket is not None)):
            job.released.open()
        return job

    def finish(self, job: Job) -> None:
        if not self._end(job):
            return
        self.add_response(compaction.expand(job.history), job.reply)
        if conversation := self.store.conversations.get(conversation_id(job.body) or ""):
            conversation.items += job.given + job.added
        if job.reply["background"]:
            job.tell([*events.of_items(job.reply["output"]), events.closing(job.reply)])

    def cancel(self, job: Job) -> None:
        if self._end(job):
            job.reply, job.added = events.unfinished(job.reply, "cancelled"), []
            job.released.open()

    def settle(self) -> None:
        """Finish the background responses that were let go, which have no task of their own to do it."""
        for job in list(self._held.values()):
            if job.reply["background"] and job.released.is_open:
                self.finish(job)

    def _end(self, job: Job) -> bool:
        was_running, job.finished = not job.finished, True
        self._held.pop(job.reply["id"], None)
        return was_running
