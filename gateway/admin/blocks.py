"""Reads a block from what an operator sent, and serves `/api/blocks`."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import MAXYEAR, UTC, datetime

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway.admin.access.gate import Gate
from gateway.admin.bodies import MAX_LIMIT, checked_reason, json_response, limit_of, read_json, read_reason
from gateway.facts.ids import id_text
from gateway.facts.times import timestamp
from gateway.guard.blocks.editor import BlockEditor
from gateway.model.approvers import Approver
from gateway.model.askers import MAX_LENGTH
from gateway.model.errors import BadRequest
from gateway.model.items import Json
from gateway.state.records import Block, new_id

SUBJECTS = ("principal", "tenant", "user", "tool")
_KEYS = (*SUBJECTS, "reason", "expires_at")


class BlocksApi:
    def __init__(self, gate: Gate, editor: BlockEditor) -> None:
        self._gate = gate
        self._editor = editor
        self.routes = [
            Route("/api/blocks", self._list),
            Route("/api/blocks", self._add, methods=["POST"]),
            Route("/api/blocks/{id}", self._lift, methods=["DELETE"]),
        ]

    async def _list(self, request: Request) -> Response:
        """Lists the blocks in force."""
        blocks = await self._editor.listed(await self._gate.identify_caller(request))
        page, has_more = page_of(blocks, limit_of(request, MAX_LIMIT), request.query_params.get("after", ""))
        return json_response({"data": list(map(_shown, page)), "has_more": has_more})

    async def _add(self, request: Request) -> Response:
        """Adds the block in the body, and returns it with 201."""
        operator = await self._gate.identify_caller(request)
        await self._editor.add(block := read_block(await read_json(request), operator), operator)
        return json_response(_shown(block), 201)

    async def _lift(self, request: Request) -> Response:
        """Lifts the block and returns it."""
        operator, id = await self._gate.identify_caller(request), request.path_params["id"]
        return json_response(_shown(await self._editor.lift(id, operator, await read_reason(request))))


def page_of(blocks: list[Block], limit: int, after: str) -> tuple[list[Block], bool]:
    older = [block for block in blocks if not after or block.id < after]
    return older[:limit], len(older) > limit


def read_block(body: Json, operator: Approver) -> Block:
    """An unknown key or an empty name is refused, since without it the block would cover more than was meant."""
    if not isinstance(body, Mapping) or body.keys() - _KEYS:
        raise _invalid(f"Send an object with no keys but {', '.join(_KEYS)}.")
    names = {key: _name(key, body[key]) for key in SUBJECTS if body.get(key) is not None}
    if not names:
        raise _invalid(f"Name at least one of {', '.join(SUBJECTS)}.")
    if not (isinstance(reason := body.get("reason"), str) and reason.strip()):
        raise _invalid("Give a reason, for the record.")
    return Block(
        id=new_id("block"),
        **names,
        reason=checked_reason(reason),
        added_by=operator.name,
        added_at=time.time(),
        expires_at=None if body.get("expires_at") is None else _moment(body["expires_at"]),
    )


def _name(key: str, value: Json) -> str:
    name = (id_text(value) or "").strip()
    if not 0 < len(name) <= MAX_LENGTH:
        raise _invalid(f"`{key}` must be a text of 1 to {MAX_LENGTH} characters.")
    return name


def _moment(value: Json) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        moment = datetime.fromisoformat(value)
        if moment.tzinfo and moment.astimezone(UTC).year < MAXYEAR:
            if moment.timestamp() <= time.time():
                raise _invalid("`expires_at` has passed already.")
            return moment.timestamp()
    raise _invalid("`expires_at` must be a time with its zone, such as 2030-01-31T09:00:00Z.")


def _invalid(message: str) -> BadRequest:
    return BadRequest("BODY_INVALID", message)


def _shown(block: Block) -> dict[str, Json]:
    return {
        "id": block.id,
        **{key: getattr(block, key) for key in SUBJECTS},
        "reason": block.reason,
        "added_by": block.added_by,
        "added_at": timestamp(block.added_at),
        "expires_at": timestamp(block.expires_at) if block.expires_at else None,
    }
