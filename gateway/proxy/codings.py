"""Content codings, decoded under a cap so that a small body cannot inflate into a huge one."""

import asyncio
import zlib
from collections.abc import Callable, Iterator

from gateway.exchange.threads import by_size
from gateway.model.errors import BadRequest

MAX_BODY = 64 * 2**20

_STEP = 2**18
"""Bytes that are inflated, and then counted, at a time."""
_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}


def too_large() -> BadRequest:
    return BadRequest("BODY_TOO_LARGE", f"The body is over {MAX_BODY // 2**20} MiB.", 413)


async def decode(data: bytes, coding: str, admit: Callable[[int], None]) -> bytes:
    """`admit` is told the size of each part as it is inflated, and can refuse it."""
    coding = coding.strip().lower()
    if coding in ("", "identity"):
        return data
    if coding != "zstd" and coding not in _WINDOW_BITS:
        raise BadRequest("CODING_UNKNOWN", "Content-Encoding must be gzip, deflate or zstd.", 415)
    steps, parts, size = _zstd(data) if coding == "zstd" else _zlib(data, _WINDOW_BITS[coding]), [], 0
    try:
        while (part := await asyncio.to_thread(next, steps, None)) is not None:
            if (size := size + len(part)) > MAX_BODY:
                raise too_large()
            admit(len(part))
            parts.append(part)
    except zlib.error:
        raise BadRequest("BODY_INVALID", f"The body is not valid {coding}.") from None
    return await by_size(size, b"".join, parts)


def _zlib(data: bytes, window_bits: int) -> Iterator[bytes]:
    inflater = zlib.decompressobj(window_bits)
    for start in range(0, len(data), _STEP):
        rest = data[start : start + _STEP]
        while part := inflater.decompress(rest, _STEP):
            rest = inflater.unconsumed_tail
            yield part
            if inflater.eof:
                break
        if inflater.unused_data:
            break
    if not inflater.eof or inflater.unused_data:
        raise zlib.error


def _zstd(data: bytes) -> Iterator[bytes]:
    import zstandard  # Few applications compress, and the rest should not load this.

    reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    try:
        while part := reader.read(_STEP):
            yield part
    except zstandard.ZstdError:
        raise zlib.error from None
