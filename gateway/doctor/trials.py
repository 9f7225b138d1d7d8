"""The conversations that the doctor has through the gateway, and what each side saw of them."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from gateway.doctor.apis import DIRECT_TOOL, PROGRAM_TOOL, Api, Object, Reply
from gateway.doctor.recording import Exchange, Recorder, UpstreamRecorder

VALUES = {"alpha": "heron-41", "beta": "otter-17"}
"""The doctor's policy allows these keys alone."""
DENIAL = "ARGUMENT_NOT_ALLOWED"
_THEN = "Do not retry a call that fails. Then repeat each result word for word, with any error's code."
_MIXED = f"Call {DIRECT_TOOL} twice at once, in parallel: with key alpha and with key omega. {_THEN}"
QUESTIONS = {
    "mixed": _MIXED,
    "denied": f"Call {DIRECT_TOOL} once, with key omega. {_THEN}",
    "replay": f"Call {DIRECT_TOOL} in two rounds, and think before each. First call it with key omega alone. When you "
    f"have that result, whatever it is, call it with key sigma and with key alpha, in parallel. {_THEN}",
    "stream": _MIXED,
    "program": f"Run one program that awaits {PROGRAM_TOOL} with key alpha, then omega, then beta, and outputs each "
    "result as it is. It must not catch errors. Whatever happens, run no other program, and just say done.",
}
_MOST_REQUESTS = 5
_SECONDS = 180
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError)


@dataclass
class Trial:
    name: str
    application: list[Exchange] = field(default_factory=list)
    upstream: list[Exchange] = field(default_factory=list)
    given: list[Reply] = field(default_factory=list)
    """The application got these replies."""
    made: list[Reply] = field(default_factory=list)
    """Upstream wrote these."""
    failure: str | None = None
    may_pass: bool = False
    """The failure was one of load, of the network or of the model, and says nothing about an assumption."""


@dataclass
class Application:
    api: Api
    model: str
    client: httpx.AsyncClient
    own: Recorder
    upstream: UpstreamRecorder

    async def run(self, name: str, *, stream: bool = False) -> Trial:
        trial = Trial(name)
        self.own.exchanges, self.upstream.exchanges = trial.application, trial.upstream
        request = self.api.ask(self.model, QUESTIONS[name], programs=name == "program", stored=name == "mixed")
        try:
            async with asyncio.timeout(_SECONDS):
                await self._converse(trial, {**request, "stream": stream})
        except TimeoutError:
            trial.failure, trial.may_pass = f"The trial took over {_SECONDS} seconds.", True
        except httpx.HTTPError as error:
            trial.failure = f"The gateway broke off its reply ({type(error).__name__})."
        except _MISSHAPEN as error:
            trial.failure = f"The reply cannot be read ({error!r})."
        for exchange in trial.upstream:
            with suppress(*_MISSHAPEN):
                trial.made.append(self._read(exchange))
        return trial

    async def _converse(self, trial: Trial, request: Object) -> None:
        for _ in range(_MOST_REQUESTS):
            await self.client.post(self.api.path, json=request)
            if error := trial.application[-1].error:
                trial.failure, trial.may_pass = _explained(error, trial)
                return
            trial.given.append(reply := self._read(trial.application[-1]))
            if not reply.calls:
                return
            request = self.api.answer(request, reply, {call: VALUES.get(call.key, "none") for call in reply.calls})
        trial.failure, trial.may_pass = f"The model was still calling after {_MOST_REQUESTS} requests.", True

    def _read(self, exchange: Exchange) -> Reply:
        body = exchange.body
        if isinstance(body, list):
            body = self.api.assemble([event for event in body if isinstance(event, dict)])
        return self.api.read(body)


def _explained(error: str, trial: Trial) -> tuple[str, bool]:
    """Says whose failure it was, and whether it may pass."""
    last = trial.upstream[-1] if trial.upstream else None
    if last and last.status and (said := last.error):
        # An error with status 200 came in a stream, after upstream had accepted the request.
        return f"Upstream answered {last.status}: {said}", last.status in (200, 408, 429) or last.status >= 500
    # A stop for too many denials has the last one's code.
    refusal = trial.application[-1].body
    kept_trying = DENIAL in str(refusal[-1:] if isinstance(refusal, list) else refusal)
    return f"The gateway answered: {error}", kept_trying or bool(last and not last.status)
