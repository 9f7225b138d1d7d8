"""Observe mode: the enforcer's verdicts go on the record, and everything is released."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from gateway.guard.admission.admitting import Admitting
from gateway.guard.enforcer import Enforcer
from gateway.guard.judging.batch import Batch
from gateway.model.items import Response
from gateway.model.rulings import Admission, Answers, Ruling
from gateway.model.verdicts import Finding
from gateway.state.records import Wait

log = structlog.get_logger()


class Observer(Enforcer):
    """An observer refuses nothing and holds nothing. Its only change is to keep a history as upstream had it before."""

    enforcing = False

    async def judge(self, response: Response, duration: float, until: float = math.inf) -> Ruling | Wait:
        with self.guarding():
            return await super().judge(response, duration, until)
        return Ruling()

    async def write_off(
        self, response: Response, duration: float, *, ended: bool = True, judged_later: bool = False
    ) -> None:
        with self.guarding():
            await super().write_off(response, duration, ended=ended, judged_later=judged_later)

    def refuse(self, stop: Finding | None) -> None:
        """The refusal is on the record, and that is all."""

    @staticmethod
    @contextmanager
    def guarding() -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.error("a request passed unrecorded in observe mode", cause=type(error).__name__)

    async def _admit(self, admitting: Admitting) -> Admission:
        with self.guarding():
            await admitting.run()
        return await admitting.edits()

    def _withheld(self, batch: Batch) -> Answers:
        return {}
