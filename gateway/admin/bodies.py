"""Reads the body and the paging that an approver sends, within stated limits, and writes a JSON answer."""

from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from gateway.facts import jsontext
from gateway.model.errors import BadRequest
from gateway.model.items import Json

MAX_BODY = 256 * 1024
MAX_REASON = 500
MAX_LIMIT = 1000


async def read_form(request: Request) -> QueryParams:
    return QueryParams(await _read(request))


async def read_json(request: Request) -> Json:
    try:
        return jsontext.loads((await _read(request)).strip() or b"{}")
    except jsontext.Unreadable as error:
        raise BadRequest("BODY_INVALID", f"The body is not JSON: {error}.") from None


async def read_reason(request: Request) -> str:
    body = await read_json(request)
    if not isinstance(body, dict) or body.keys() - {"reason"} or not isinstance(body.get("reason"), str | None):
        raise BadRequest("BODY_INVALID", 'Send no body, or {"reason": "some text"}.')
    return checked_reason(body.get("reason") or "")


def checked_reason(reason: str) -> str:
    if len(reason) > MAX_REASON:
        raise BadRequest("REASON_TOO_LONG", f"A reason may have at most {MAX_REASON} characters.")
    return reason.strip()


def limit_of(request: Request, default: int) -> int:
    text = request.query_params.get("limit", str(default))
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_LIMIT):
        raise BadRequest("QUERY_INVALID", f"limit must be from 1 to {MAX_LIMIT}; read on with after=LAST_ID.")
    return int(text)


def skip_of(request: Request) -> int:
    """Returns how many entries of a timeline come before this page."""
    skip = request.query_params.get("skip", "0")
    if not (skip.isdecimal() and len(skip) < 10):
        raise BadRequest("QUERY_INVALID", "skip must be a whole number.")
    return int(skip)


def json_response(value: Json, status: int = 200) -> Response:
    return Response(jsontext.dumps_large(value), status, media_type="application/json")


async def _read(request: Request) -> bytes:
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > MAX_BODY:
                raise BadRequest("BODY_TOO_LARGE", f"A body may have at most {MAX_BODY} bytes.", 413)
    except ClientDisconnect:
        raise BadRequest("BODY_INVALID", "The body was cut short.") from None
    return bytes(data)
