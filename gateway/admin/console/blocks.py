"""The console's page of blocks, and its forms."""

import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway.admin.access.gate import Gate
from gateway.admin.blocks import SUBJECTS, page_of, read_block
from gateway.admin.bodies import read_form
from gateway.admin.console.pages import Show, done, explaining
from gateway.facts.times import timestamp
from gateway.guard.blocks.editor import BlockEditor
from gateway.model.errors import BadRequest

_BLOCKS = 100
_TERMS = {"until lifted": 0, "15 minutes": 900, "1 hour": 3600, "1 day": 86400, "7 days": 7 * 86400}


class BlocksPage:
    def __init__(self, gate: Gate, editor: BlockEditor, show: Show, *, enforcing: bool) -> None:
        self._gate = gate
        self._editor = editor
        self._show = show
        self._enforcing = enforcing
        self.routes = [
            Route("/blocks", explaining(self._list)),
            Route("/blocks", explaining(self._add), methods=["POST"]),
            Route("/blocks/{id}/lift", explaining(self._lift), methods=["POST"]),
        ]

    async def _list(self, request: Request) -> Response:
        identity, after = await self._gate.identify(request), request.query_params.get("after", "")
        blocks, has_more = page_of(await self._editor.listed(identity.approver), _BLOCKS, after)
        form = {"subjects": SUBJECTS, "terms": _TERMS, "enforcing": self._enforcing}
        return await self._show(request, identity, "blocks", {"blocks": blocks, "has_more": has_more, **form})

    async def _add(self, request: Request) -> Response:
        form = await read_form(request)
        operator = (await self._gate.identify_sender(request, form)).approver
        if (seconds := _TERMS.get(form.get("term", ""))) is None:
            raise BadRequest("BODY_INVALID", "Choose how long the block lasts.")
        body = {key: form.get(key) or None for key in (*SUBJECTS, "reason")}
        body["expires_at"] = timestamp(time.time() + seconds) if seconds else None
        await self._editor.add(read_block(body, operator), operator)
        return done(request, "Added the block.", "blocks")

    async def _lift(self, request: Request) -> Response:
        identity = await self._gate.identify_sender(request, await read_form(request))
        await self._editor.lift(request.path_params["id"], identity.approver, "")
        return done(request, "Lifted the block.", "blocks")
