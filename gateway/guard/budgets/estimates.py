"""Guesses at the usage that upstream has not reported. docs/reference/cost.md states these figures."""

import re

from msgspec.structs import replace

from gateway.guard.settle import Paced
from gateway.model.items import Request, Response
from gateway.model.usage import Usage, tokens_in

USUAL_OUTPUT = 4096
"""Tokens that are expected of a response whose request sets no limit."""
_MOST_OUTPUT = 32_768
_TOKENS_PER_SECOND = 100
"""Reasoning shows in no event, so only the time tells of it."""
_LIMITS = ("max_output_tokens", "max_completion_tokens", "max_tokens")

_BLOB_SIZE = 6000
_BEFORE_A_BLOB = re.compile(rb';base64,|"(?:data|file_data|result|encrypted_content)": ?"')
_BLOB = re.compile(rb"[\w+/=\\-]{%d,}+" % _BLOB_SIZE)
"""An image, a sound or a file, which takes far fewer tokens than text of its length."""
_PIECE, _OVERLAP = 2**17, 32


def input_of(sent: bytes, paced: Paced = iter) -> int:
    size = len(sent)
    for start in paced(range(0, len(sent), _PIECE)):
        for lead in _BEFORE_A_BLOB.finditer(sent, start, start + _PIECE + _OVERLAP):
            if lead.start() < start + _PIECE and (blob := _BLOB.match(sent, lead.end())):
                size -= blob.end() - lead.start() - _BLOB_SIZE
    return max(1, tokens_in(size))


def filled(response: Response, request: Request, read: int, duration: float, *, whole: bool) -> Usage:
    """The response's usage with a guess for what it lacks. `read` is the guess at its input."""
    usage = response.usage
    wrote = usage.output_tokens
    if not whole and request.fields.get("generate") is not False:
        limit = next((n for key in _LIMITS if type(n := request.fields.get(key)) is int and n > 0), None)
        # Nothing has told upstream to stop one that is running, or that the application walked away from.
        to_come = (limit or USUAL_OUTPUT) if response.status in ("in_progress", "aborted") else 0
        unseen = max(to_come, round(duration * _TOKENS_PER_SECOND))
        wrote = max(wrote, min(unseen, limit or _MOST_OUTPUT, _MOST_OUTPUT))
    return replace(usage, input_tokens=usage.input_tokens or read, output_tokens=wrote)
