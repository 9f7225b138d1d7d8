"""Compares what a case expects with what happened. Whatever did not happen as the case assumes is a failure."""

from collections.abc import Iterator

from gateway.facts.mistakes import Location
from gateway.workbench.testing.cases import Decision, Expected, ExpectedCall, ExpectedResult, ListedCall
from gateway.workbench.testing.files import Written
from gateway.workbench.testing.outcomes import Failure
from gateway.workbench.testing.transcript import Decided, Made, Transcript

Difference = tuple[Location, str, str, str]
"""The place in the case, the subject, what was expected of it, and what came."""

_EXPECT = ("expect",)
_MAX_QUOTED = 300


def failures(written: Written, got: Transcript) -> list[Failure]:
    return [Failure(written.where(*place), *rest) for place, *rest in _differences(written, got)]


def _differences(written: Written, got: Transcript) -> Iterator[Difference]:
    case, expected = written.case, written.case.expected
    if got.fault:
        yield (), "the case", "to run to its end", got.fault
        return
    for number, earlier in enumerate(case.before):
        made = got.calls[number] if number < len(got.calls) else None
        if not made or (made.then or made.first).verdict != "allow" or (made.result or made.first).verdict == "deny":
            yield ("before", number), earlier.call, "to run, and its result to pass", str(made or got.stop or "no call")
            return
    calls = got.calls[len(case.before) :]
    if case.call is None:
        earlier_programs = sum(call.caller == "programmatic" for call in case.before)
        yield from _program(expected, got, calls, earlier_programs)
    elif calls or got.stop:
        yield from _single(case.call, expected, calls, got.stop)
    else:
        yield ("call",), case.call, "a call", "none; the simulator cannot make this one"
    if expected.labels is not None and set(expected.labels) != set(got.labels):
        yield (*_EXPECT, "labels"), "the labels", f"[{', '.join(expected.labels)}]", f"[{', '.join(got.labels)}]"


def _single(tool: str, expected: Expected, calls: list[Made], stop: Decided | None) -> Iterator[Difference]:
    made = calls[0] if calls else None
    decided = [made.first, made.then, made.result] if made else []
    if stop and not any(one and one.verdict == "stop" for one in decided):
        # The request was refused, before the call or after it.
        made = Made(tool=tool, arguments="", first=stop)
    assert made
    yield from _call(_EXPECT, tool, expected, made)
    if expected.calls is not None:
        yield from _listed(expected, made.inner)


def _program(expected: Expected, got: Transcript, calls: list[Made], earlier: int) -> Iterator[Difference]:
    started = got.programs[earlier] if earlier < len(got.programs) else None
    decided = started if started and (started.verdict == "stop" or not got.stop) else got.stop
    if decided is None:
        yield ("program",), "the program", "to start", "nothing"
        return
    verdict = expected.verdict or "allow"
    yield from _decision(_EXPECT, "the program", expected.model_copy(update={"verdict": verdict}), decided)
    if expected.calls is not None:
        yield from _listed(expected, calls)
    elif verdict == "allow":
        for number, made in enumerate(calls, 1):
            if made.first.verdict != "allow" or (made.result and made.result.verdict != "allow"):
                yield _EXPECT, f"call {number}", "allow, as the case lists no `calls`", str(made)
                break
    ended = got.outputs[earlier] if earlier < len(got.outputs) else {"status": "no end", "result": ""}
    status = expected.status or ("completed" if verdict == decided.verdict == "allow" else ended["status"])
    if status != ended["status"]:
        yield (*_EXPECT, "status"), "the program's end", status, f"{ended['status']} {_quoted(ended['result'])}"
    if expected.output and expected.output not in ended["result"]:
        yield (*_EXPECT, "output"), "the output", f"to contain {_quoted(expected.output)}", _quoted(ended["result"])


def _listed(expected: Expected, calls: list[Made]) -> Iterator[Difference]:
    done = 0
    for index, one in enumerate(expected.calls or ()):
        listed, place = ListedCall(verdict=one) if isinstance(one, str) else one, (*_EXPECT, "calls", index)
        for number, made in enumerate(calls[done : done + listed.times], done + 1):
            if listed.tool not in (None, made.tool):
                yield place, f"call {number}", str(listed.tool), made.tool
                break
            if found := list(_call(place, f"call {number} ({made.tool})", listed, made)):
                yield from found
                break
        done += listed.times
    if done != len(calls):
        yield (*_EXPECT, "calls"), "the number of calls", str(done), str(len(calls))


def _call(place: Location, subject: str, expected: ExpectedCall, made: Made) -> Iterator[Difference]:
    yield from _decision(place, subject, expected, made.first)
    if then := expected.then:
        wanted = Decision(verdict=then) if isinstance(then, str) else then
        yield from _decision((*place, "then"), f"{subject} after its hold", wanted, made.then)
    if result := expected.result:
        wanted = ExpectedResult(verdict=result) if isinstance(result, str) else result
        yield from _result((*place, "result"), f"the result of {subject}", wanted, made)


def _result(place: Location, subject: str, expected: ExpectedResult, made: Made) -> Iterator[Difference]:
    # A result that gave way to an error lacks everything, and must not pass for one that was redacted.
    wanted = expected if expected.verdict or expected.code else expected.model_copy(update={"verdict": "allow"})
    yield from _decision(place, subject, wanted, made.result)
    sent = "nothing sent" if made.sent is None else _quoted(made.sent)
    if expected.contains and expected.contains not in (made.sent or ""):
        yield (*place, "contains"), subject, f"to contain {_quoted(expected.contains)}", sent
    if expected.lacks and (made.sent is None or expected.lacks in made.sent):
        yield (*place, "lacks"), subject, f"to lack {_quoted(expected.lacks)}", sent


def _decision(place: Location, subject: str, expected: Decision, got: Decided | None) -> Iterator[Difference]:
    rule, would = (expected.rule, expected.would) if isinstance(expected, ExpectedCall) else (None, None)
    fits = got and (
        expected.verdict in (None, got.verdict)
        and expected.code in (None, got.code)
        and (expected.message or "") in (got.message or "")
        and rule in (None, *got.rules)
        and would in (None, got.would)
    )
    if not fits:
        message = expected.message and f"with {_quoted(expected.message)}"
        words = (expected.verdict, would and f"and would {would}", expected.code, rule and f"by {rule}", message)
        rules = f" by {', '.join(got.rules) or 'no rule'}" if rule and got else ""
        yield place, subject, " ".join(filter(None, words)), f"{got or 'no verdict'}{rules}"


def _quoted(text: str) -> str:
    return f"`{text[:_MAX_QUOTED]}{'...' if len(text) > _MAX_QUOTED else ''}`"
