"""One turn: it takes the model's moves until the model is done or must wait for the application."""

import json
import time
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool

from gateway.simulator.agents import model
from gateway.simulator.agents.feed import Feed
from gateway.simulator.agents.model import AgentCall, Pause, Say
from gateway.simulator.agents.pause import PendingCalls
from gateway.simulator.agents.transcript import Transcript
from gateway.simulator.agents.usage import Usage
from gateway.simulator.agents.world import World
from gateway.simulator.items import Item, new_id, text_of


class Turn:
    def __init__(
        self, world: World, feed: Feed, session: Item, messages: list[Item], tools: Callable[[], list[Item]]
    ) -> None:
        self.id = new_id("turn")
        self.status = "queued"
        self.usage = Usage()
        self.transcript = Transcript(feed, session["id"], self.id)
        self.waiting = PendingCalls(self.transcript, world.service)
        self._world = world
        self._script = world.service.script
        self._messages = messages
        self._tools = tools
        self._reviews_itself = session["review"] == "auto_review"
        self._moves = model.play(self._script, text_of(messages[-1]["content"]), tools)
        self._facts = {
            "id": self.id,
            "object": "agent.session.turn",
            "session_id": session["id"],
            "agent_id": session["agent"]["id"],
            "created_at": int(time.time()),
            **dict.fromkeys(("started_at", "completed_at", "error", "subagent_id")),
        }
        self.transcript.publish("created", turn=self.shown())

    @property
    def ended(self) -> bool:
        return self.status in ("completed", "cancelled")

    def shown(self) -> Item:
        return {**self._facts, "status": self.status, "usage": self.usage.shown() if self.usage.read else None}

    async def advance(self) -> None:
        if self.status == "queued":
            self._start()
        self.status = "in_progress"
        while not self.waiting.actions:
            # A runaway program spins until its time limit, which must not stall other sessions.
            move = await run_in_threadpool(self._next_move)
            if move is None:
                self.end("completed")
                return
            self._make(move)
        self.status = "waiting"

    def end(self, status: str) -> None:
        self.waiting.abandon()
        self.status = status
        self._facts["completed_at"] = int(time.time())
        self.transcript.publish(status, turn=self.shown(), usage=self.shown()["usage"])

    def _start(self) -> None:
        self.status = "in_progress"
        self._facts["started_at"] = int(time.time())
        self.transcript.publish("in_progress", turn=self.shown())
        for message in self._messages:
            self.transcript.receive("msg", {**message, "type": "message", "status": "completed", "phase": None})

    def _next_move(self) -> Say | Pause | None:
        outputs, self.waiting.outputs = self.waiting.outputs, []
        try:
            return self._moves.send(outputs) if outputs else next(self._moves)
        except StopIteration:
            return None

    def _make(self, move: Say | Pause) -> None:
        if isinstance(move, Say):
            self._think(move.text)
            self.transcript.say(move.text, move.phase)
            return
        if move.written is not None:
            self._think(move.written)
        for call in move.calls:
            self.waiting.add(call, self._needs_approval(call))

    def _think(self, written: str) -> None:
        used = Usage.of(json.dumps([self._tools(), self._messages]), written, self._script.reasoning)
        self.usage += used
        self._world.service.add_tokens(used.read, used.written)
        if self._script.reasoning:
            self.transcript.finish(self.transcript.begin("rs", {"type": "reasoning", "summary": []}))

    def _needs_approval(self, call: AgentCall) -> bool:
        if call.hosted is None or self._reviews_itself:
            return False
        asks = self._world.behaviour.mcp_approvals
        return asks == "always" or (asks == "writes" and not call.hosted.read_only)
