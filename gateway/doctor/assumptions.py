"""What the gateway assumes of an API, how a trial shows each to hold, and what to do if it does not."""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from typing import NamedTuple

from gateway.doctor.apis import Api, Call
from gateway.doctor.findings import Finding, Status
from gateway.doctor.trials import DENIAL, VALUES, Application, Trial

_ABOUT_A_SIGNATURE = re.compile(r"signature|encrypted|thinking|reasoning", re.IGNORECASE)
_REPORT = "Report it, with the file that --save writes."
_TRY_AGAIN = "Run the doctor again, or name another model."
_OBSERVE = f"Until it is mended, use --mode observe for this API, which hides no call. {_REPORT}"


class Outcome(NamedTuple):
    status: Status
    detail: str = ""


_HELD = Outcome("ok")

# Each assumption has its claim, and then what to do if it fails.
_ASSUMPTIONS = {
    "access": (
        "Upstream takes this key and this model",
        "Check the key, the upstream's URL, any proxy and upstream_ca_file, or name a model that the key may use.",
    ),
    "denied": (
        "When every call is denied, the gateway can answer upstream itself",
        f"A turn in which every call is denied will end in an error. {_OBSERVE}",
    ),
    "mixed": (
        "In a mixed batch, a denial can be added to the application's next request",
        "A turn will end in an error after a partly denied batch. If your OpenAI organisation stores no responses, "
        f"only `replay` matters to you. Otherwise: {_OBSERVE}",
    ),
    "replay": (
        "A replayed history is accepted with its hidden calls put back",
        "An application that resends its history will get an error after a denial. On OpenAI, use "
        f"previous_response_id instead. Otherwise: {_OBSERVE}",
    ),
    "signatures": (
        "Signed reasoning stays valid in such a history",
        "A conversation that reasons will get an error after a denial. On Anthropic, set "
        f"thinking.block_binding.prefix_mismatch_behavior to drop_block. On OpenAI, use previous_response_id. "
        f"{_REPORT}",
    ),
    "stream": (
        "A stream can be passed on whole, with no trace of a denied call",
        f"Turn off streaming in applications that have tools. {_REPORT}",
    ),
    "programs": (
        "A program's source is shown, and its calls name it",
        "If upstream refused, name a model that has programmatic tool calling. Otherwise the gateway cannot tell a "
        f"program's calls from the model's, so set `programs: {{enabled: false}}` in your policy. {_REPORT}",
    ),
    "errors": (
        "A program reads a denial as a value, and goes on",
        "A denied call is still never run, but its program may end there or miss the reason. Tell the model that a "
        f"tool can fail and that programs should catch errors. {_REPORT}",
    ),
    "usage": (
        "Every response reports its tokens",
        f"Token and cost budgets will run on estimates. Limit `calls` as well. {_REPORT}",
    ),
}


async def examine(application: Application, trials: list[Trial]) -> AsyncIterator[Finding]:
    """Runs each trial, adds it to `trials`, and tells what it shows. Nothing more is spent unless access holds."""
    api = application.api

    def finding(name: str, outcome: Outcome) -> Finding:
        claim, if_failed = _ASSUMPTIONS[name]
        advice = {"ok": "", "failed": if_failed, "unsettled": _TRY_AGAIN}[outcome.status]
        return Finding(api.vendor, name, outcome.status, claim, outcome.detail, advice)

    async def run(name: str, *, stream: bool = False) -> Trial:
        trials.append(await application.run(name, stream=stream))
        return trials[-1]

    denied = await run("denied")
    yield finding("access", access := _access(denied))
    if access != _HELD:
        return
    yield finding("denied", _answered(denied, _has_denied_round, "make the call"))
    yield finding("mixed", _answered(await run("mixed"), _has_mixed_round, "make both calls at once"))
    replay = await run("replay")
    yield finding("replay", _replay(replay))
    yield finding("signatures", _signatures(replay, api))
    stream = _answered(await run("stream", stream=True), _has_mixed_round, "make both calls at once")
    yield finding("stream", stream)
    # A program's pauses are streamed in a way of their own, but a broken stream must not pass for a broken program.
    program = await run("program", stream=stream == _HELD)
    yield finding("programs", programs := _programs(program))
    yield finding("errors", _errors(program) if programs == _HELD else Outcome("unsettled", "It needs `programs`."))
    yield finding("usage", _usage(trials))


def _access(trial: Trial) -> Outcome:
    """An upstream that is only busy says nothing about the key. OpenAI also answers 429 to a key with no credit."""
    if trial.made:
        return _HELD
    answered = any(exchange.status and "insufficient_quota" not in exchange.text for exchange in trial.upstream)
    return Outcome("unsettled" if trial.may_pass and answered else "failed", trial.failure or "")


def _answered(trial: Trial, did_as_asked: Callable[[Trial], bool], asked: str) -> Outcome:
    if problem := _leak(trial) or _failure(trial):
        return problem
    if not did_as_asked(trial):
        return Outcome("unsettled", f"The model did not {asked}.")
    if DENIAL not in trial.given[-1].text:
        return Outcome("unsettled", "Upstream took the denial, but the model's answer does not repeat its code.")
    return _HELD


def _replay(trial: Trial) -> Outcome:
    def was_replayed(trial: Trial) -> bool:
        return _has_denied_round(trial) and len(trial.given) > 1

    outcome = _answered(trial, was_replayed, "call in two rounds")
    if outcome == _HELD and any(call.id not in trial.upstream[-1].sent for call in _denied(trial)):
        return Outcome("failed", "The gateway did not put a hidden call back.")
    return outcome


def _signatures(trial: Trial, api: Api) -> Outcome:
    if trial.failure:
        is_the_cause = not trial.may_pass and _ABOUT_A_SIGNATURE.search(trial.failure)
        return Outcome("failed", trial.failure) if is_the_cause else Outcome("unsettled", "It needs `replay`.")
    # Where a signature binds the history, only one that was made after a denial is put to the test.
    signed = [each for reply in trial.made[1 if api.signs_history else 0 : -1] for each in reply.signatures]
    if len(trial.given) < 2 or not any(signature in trial.upstream[-1].sent for signature in signed):
        return Outcome("unsettled", "The model wrote no reasoning that could be replayed.")
    return _HELD


def _programs(trial: Trial) -> Outcome:
    calls = [call for reply in trial.made for call in reply.calls]
    sources = {key: source for reply in trial.made for key, source in reply.programs.items()}
    if not calls:
        return _failure(trial) or Outcome("unsettled", "The model ran no program that made a call.")
    if not sources and not any(call.program for call in calls):
        return Outcome("unsettled", "The model called the tool itself, and ran no program.")
    if not any(sources.get(call.program or "") for call in calls):
        return Outcome("failed", "No call names a program whose source was shown.")
    # The first call is allowed, so a failure before any denial is not about errors.
    return (None if _denied(trial) else _failure(trial)) or _HELD


def _errors(trial: Trial) -> Outcome:
    if problem := _leak(trial) or _failure(trial):
        return problem
    endings = [ending for reply in trial.made for ending in reply.endings]
    if not (endings and any(call.program for call in _denied(trial))):
        return Outcome("unsettled", "No program made the call that is denied, and then ended.")
    output, threw = endings[0]
    if threw:
        return Outcome("failed", f"The program ended with an error: {output}")
    if any(re.search(r"\b(catch|except)\b", code) for reply in trial.made for code in reply.programs.values()):
        return Outcome("unsettled", "The program catches errors, so it does not show whether one was raised.")
    if DENIAL in output:
        return _HELD
    if VALUES["alpha"] in output:
        return Outcome("failed", f"The program did not get the denial's text. It wrote: {output}")
    return Outcome("unsettled", "The program did not write out its results.")


def _usage(trials: Sequence[Trial]) -> Outcome:
    silent = [trial.name for trial in trials if any(reply.tokens is None for reply in trial.made)]
    return Outcome("failed", f"Usage was missing in these trials: {', '.join(silent)}.") if silent else _HELD


def _failure(trial: Trial) -> Outcome | None:
    return Outcome("unsettled" if trial.may_pass else "failed", trial.failure) if trial.failure else None


def _leak(trial: Trial) -> Outcome | None:
    if any(call.id in exchange.text for call in _denied(trial) for exchange in trial.application):
        return Outcome("failed", "A denied call's id reached the application.")
    return None


def _denied(trial: Trial) -> list[Call]:
    return [call for reply in trial.made for call in reply.calls if call.key not in VALUES]


def _has_denied_round(trial: Trial) -> bool:
    return any({call.key in VALUES for call in reply.calls} == {False} for reply in trial.made)


def _has_mixed_round(trial: Trial) -> bool:
    return any({call.key in VALUES for call in reply.calls} == {False, True} for reply in trial.made)
