"""The routes that make, change, feed and follow a session."""

from contextlib import suppress
from hashlib import sha256

from gateway.exchange.agents.reads import view_of
from gateway.exchange.agents.relay import Relay
from gateway.exchange.agents.settings import Draft, narrow_new_session, review, review_session
from gateway.exchange.agents.view import SessionView, guard_for
from gateway.exchange.faults import NeverSent, Verbatim, is_failure, reading_upstream
from gateway.exchange.route_context import RouteContext
from gateway.exchange.threads import by_size
from gateway.facts.jsontext import Unreadable
from gateway.model.errors import GatewayError, Refused, Unavailable
from gateway.model.rulings import Redactor
from gateway.model.verdicts import Finding
from gateway.wire.agents.events import Submission, first_messages
from gateway.wire.agents.setup import HOLDER_KEYS, KEYS, Setup
from gateway.wire.reading import check_spelling, optional, required, section


async def create(context: RouteContext) -> None:
    draft, upstream, container = await Draft.read(context), context.upstream, None
    async with draft as body:
        optional(body, "stream", bool)
        container = (await narrow_new_session(context, body)).container
    works = bool(draft.body.get("input"))
    messages = first_messages(draft.body)
    if draft.body.get("stream"):
        async with upstream.send(draft.data) as answer:
            return await Relay(context, None, container, works=works, messages=messages).run(answer)
    fetched = await context.fetch("POST", upstream.path, upstream.query, draft.data)
    shown = fetched.body
    with guard_for(context).enforcer.guarding(), reading_upstream():
        view = SessionView(context, required(fetched.body, "id", str))
        await view.describe(fetched.body, claim=True, container=container)
        await view.hear(fetched.body, messages)
        await view.guard.expect(working=works)
        await view.settle_up(fetched.body)
        shown = await view.see_session(fetched.body)
    return await context.respond(fetched, shown if context.guard.enforcing else fetched.body)


async def update(context: RouteContext) -> None:
    draft, upstream, view = await Draft.read(context), context.upstream, view_of(context)
    async with draft as body:
        check_spelling(body, HOLDER_KEYS)
        if agent := section(body, "agent", KEYS):
            session = await view.fetch()
            before = Setup.of_session(session)
            # Calls that were made under the old list are judged under it.
            await view.actions(session)
            setup = Setup(agent, {"model": before.agent.get("model")}, generates="model" in agent)
            admission = await review(context, setup)
            if "tools" in agent:
                body["agent"] = agent | setup.edits(admission)
                if before.runs_programs and session.get("status") != "idle":
                    await view.guard.note(programs_linger=True)
    fetched = await context.fetch("POST", upstream.path, upstream.query, draft.data)
    shown = fetched.body
    with view.guard.enforcer.guarding(), reading_upstream():
        await view.describe(fetched.body)
        shown = await view.see_session(fetched.body)
    await context.respond(fetched, shown if context.guard.enforcing else fetched.body)


async def follow(context: RouteContext) -> None:
    async with context.upstream.call("GET", context.upstream.path, context.upstream.query) as answer:
        await Relay(context, view_of(context)).run(answer)


async def submit(context: RouteContext) -> None:
    submission, view = await context.read(Submission), view_of(context)
    replaced: dict[int, Finding | Redactor] = {}
    estimated = False
    if not submission.only_cancels:
        await context.require_unblocked()
        with view.guard.enforcer.guarding(), reading_upstream():
            replaced = await _admit(context, view, submission)
            estimated = submission.gives_work and await view.guard.expect(working=True)
    body = await by_size(len(submission.data), submission.admitted, replaced if context.guard.enforcing else {})
    await _send(context, view, "POST", body, ends_turn=submission.cancels, estimated=estimated)


async def delete(context: RouteContext) -> None:
    view = view_of(context)
    # What it has used cannot be read afterwards.
    with suppress(GatewayError, Unreadable, Verbatim):
        if await view.guard.known():
            await view.settle_up(await view.fetch(), last=True)
    await _send(context, view, "DELETE", b"", ends_turn=True)


async def _admit(context: RouteContext, view: SessionView, submission: Submission) -> dict[int, Finding | Redactor]:
    session = await view.fetch()
    await view.see_session(session)
    if submission.gives_work:
        if not await view.settle_up(session):
            await view.catch_up()
        await review_session(context, view, session)
        await view.describe(session, claim=True)
        if session.get("status") == "idle":
            await view.guard.note(programs_linger=False, latest=None)
            await view.hear(session, submission.messages)
    replaced = {}
    for index, reported in submission.reported.items():
        try:
            if change := await view.guard.check(reported):
                replaced[index] = change
        except Refused:
            await view.see_session(session)  # If this result met a stop, its turn is cancelled now.
            raise
    # A denial in its place could reach upstream before the approval that holds the claim.
    key = dict(context.application.headers).get(b"idempotency-key")
    await view.guard.enforcer.claiming.require(view.id, submission.approved, sha256(key).hexdigest() if key else "")
    return replaced


async def _send(
    context: RouteContext, view: SessionView, method: str, body: bytes, *, ends_turn: bool, estimated: bool = False
) -> None:
    """An application can always end a turn, even while the store is down. The turn's holds then expire."""
    upstream, known = context.upstream, None
    with suppress(Unavailable):
        known = await view.guard.known() if ends_turn else None
    refused = False
    try:
        async with upstream.call(method, upstream.path, upstream.query, body) as answer:
            refused = 300 <= answer.status < 500
            failed, data = is_failure(answer, enforcing=context.guard.enforcing), await answer.read()
    except NeverSent:
        refused = True
        raise
    finally:
        if estimated and refused:
            with suppress(Unavailable):
                await view.guard.expect(working=False)
    if known and known.held and not failed:
        with suppress(Unavailable):
            await view.guard.abandon(known.held)
    await context.application.respond(answer.status, answer.headers, data)
