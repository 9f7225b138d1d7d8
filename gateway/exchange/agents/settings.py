"""The review of an agent's settings, and the routes that store them for later: saved agents and automations."""

from urllib.parse import unquote

from gateway.audit.sanitise import clean
from gateway.exchange.agents.own_requests import get, path_of
from gateway.exchange.agents.view import SessionView, guard_for
from gateway.exchange.faults import reading_request
from gateway.exchange.route_context import PassAsItIs, RouteContext
from gateway.facts import jsontext
from gateway.facts.jsontext import Unreadable
from gateway.model.errors import BadRequest, Refused
from gateway.model.rulings import Admission
from gateway.wire import naming
from gateway.wire.agents.setup import HOLDER_KEYS, KEYS, PROGRAMS_TOOL, Setup
from gateway.wire.reading import Object, check_spelling, optional, read_object, required, section


class Draft:
    """A request body that may be edited in its context. There a fault refuses, unless the gateway only observes."""

    def __init__(self, context: RouteContext, data: bytes, body: Object) -> None:
        self.body = body
        self._context = context
        self._data = data

    @classmethod
    async def read(cls, context: RouteContext) -> "Draft":
        return await context.read(lambda data, body: cls(context, data, body), if_empty=b"{}")

    async def __aenter__(self) -> Object:
        return self.body

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, Exception):
            return False
        with guard_for(self._context).enforcer.guarding():
            try:
                with reading_request():
                    raise error
            except BadRequest as refusal:
                await self._context.refuse(refusal)
        return True

    @property
    def data(self) -> bytes:
        untouched = not self._context.guard.enforcing or self.body == read_object(self._data)
        return self._data if untouched else jsontext.dumps(self.body)


async def review(context: RouteContext, setup: Setup) -> Admission:
    """Whether programs may run decides which callers each tool has, so policy is asked that first."""
    setup.programs_forbidden = setup.runs_programs and not await guard_for(context).permits(PROGRAMS_TOOL)
    return await context.enforcer(setup.request()).admit()


async def refuse_excess(context: RouteContext, setup: Setup, subject: str, remedy: str) -> None:
    """For settings that upstream has stored, and that this request cannot change."""
    if name := setup.excess(await review(context, setup)):
        message = f"{subject} has `{clean(name)}` with more than the policy allows. {remedy}"
        await context.refuse(Refused("TOOL_NOT_ALLOWED", message))


async def review_session(context: RouteContext, view: SessionView, session: Object) -> None:
    """A read of a session leaves out its secrets, so the gateway cannot write a narrowed list back by itself."""
    setup = Setup.of_session(session, await view.guard.container())
    await refuse_excess(context, setup, "This session", "Set its `tools` again through the gateway, or start another.")


async def narrow_new_session(context: RouteContext, holder: Object) -> Setup:
    """Edits the body that creates a session, or an automation's target."""
    setup = await _setup_of(context, holder)
    admission = await review(context, setup)
    edits, environment = setup.edits(admission), setup.admitted_environment(admission)
    if environment is not setup.environment:
        if setup.agent.get("default_environment") is None:
            holder["environment"] = environment
        else:
            edits["default_environment"] = environment
    if edits:
        holder["agent"] = setup.agent | edits
    return setup


async def save_agent(context: RouteContext) -> None:
    draft = await Draft.read(context)
    async with draft as body:
        saved = await get(context, context.upstream.path) if "agent" in context.ids else {}
        environment = optional(body, "default_environment", dict)
        if environment is None and "default_environment" in body:
            saved.pop("default_environment", None)
        setup = Setup(dict(body), saved, environment)
        admission = await review(context, setup)
        body |= setup.edits(admission)
        if (admitted := setup.admitted_environment(admission)) is not environment:
            body["default_environment"] = admitted
    await _send(context, draft)


async def save_automation(context: RouteContext) -> None:
    draft = await Draft.read(context)
    async with draft as body:
        check_spelling(body, HOLDER_KEYS)
        if (target := optional(body, "target", dict)) is not None:
            await _review_target(context, target, stored=False)
        elif "automation" in context.ids:
            await _review_stored(context)
    await _send(context, draft)


async def start_automation(context: RouteContext) -> None:
    async with await Draft.read(context):
        await _review_stored(context)
    raise PassAsItIs


async def _review_stored(context: RouteContext) -> None:
    automation = await get(context, path_of("automations", unquote(context.ids["automation"])))
    await context.owner.require(naming.in_body(automation))
    await _review_target(context, required(automation, "target", dict), stored=True)


async def _review_target(context: RouteContext, target: Object, *, stored: bool) -> None:
    check_spelling(target, HOLDER_KEYS)
    if target.get("type") == "existing_session":
        view = SessionView(context, required(target, "session_id", str))
        await review_session(context, view, await view.fetch())
    elif target.get("type") != "new_session":
        raise Unreadable("`target.type` must be `new_session` or `existing_session`")
    elif stored:
        remedy = "Set its `target`, and any saved agent's `tools`, again through the gateway."
        await refuse_excess(context, await _setup_of(context, target), "This automation", remedy)
    elif target.get("agent") is None:
        # A target takes a saved agent or its own, never one over the other, so only its environment can be narrowed.
        setup = await _setup_of(context, target)
        if (environment := setup.admitted_environment(await review(context, setup))) is not None:
            target["environment"] = setup.environment = environment
        await refuse_excess(context, setup, "The saved agent", "Set its `tools` again through the gateway.")
    else:
        await narrow_new_session(context, target)


async def _setup_of(context: RouteContext, holder: Object) -> Setup:
    check_spelling(holder, HOLDER_KEYS)
    agent = section(holder, "agent", KEYS)
    ids = {id for id in (optional(holder, "agent_id", str), optional(agent, "id", str)) if id is not None}
    own, default = optional(holder, "environment", dict), optional(agent, "default_environment", dict)
    if len(ids) > 1 or (own is not None and default is not None):
        raise Unreadable("it names two agents or two environments")
    saved = await get(context, path_of(ids.pop())) if ids else {}
    return Setup(agent, saved, own if default is None else default, optional(holder, "metadata", dict))


async def _send(context: RouteContext, draft: Draft) -> None:
    fetched = await context.fetch("POST", context.upstream.path, context.upstream.query, draft.data)
    await context.respond(fetched, fetched.body)
