"""Records what an HTTP client sends and gets, without holding up a stream."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

import httpx

from gateway.exchange.ports import Headers
from gateway.proxy.upstream import Body, RawAnswer, Transport


@dataclass
class Exchange:
    request: httpx.Request
    status: int = 0
    """This stays 0 if no answer came."""
    headers: httpx.Headers = field(default_factory=httpx.Headers)
    received: bytearray = field(default_factory=bytearray)

    @property
    def sent(self) -> str:
        return self.request.content.decode()

    @property
    def text(self) -> str:
        with suppress(httpx.DecodingError):
            return httpx.Response(self.status, headers=self.headers, content=bytes(self.received)).text
        return ""

    @property
    def body(self) -> Any:
        """This is a list of events for a stream. What is not JSON stays text."""
        if not self.headers.get("content-type", "").startswith("text/event-stream"):
            return _parsed(self.text)
        return [_parsed(line[5:].strip()) for line in self.text.split("\n") if line.startswith("data:")]

    @property
    def error(self) -> str | None:
        """This is what a refusal says, whether it came with its own status or inside a stream."""
        body = self.body
        for part in body if isinstance(body, list) else [body]:
            match part:
                case {"error": {"message": str(said)}} | {"response": {"error": {"message": str(said)}}}:
                    return said
                case {"type": "error", "message": str(said)}:
                    return said
        return None if self.status == 200 else f"HTTP {self.status}"


class Recorder(httpx.AsyncBaseTransport):
    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self.exchanges: list[Exchange] = []
        self._transport = transport

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self.exchanges.append(exchange := Exchange(request))
        response = await self._transport.handle_async_request(request)
        exchange.status, exchange.headers = response.status_code, response.headers
        response.stream = _Copied(cast(httpx.AsyncByteStream, response.stream), exchange.received)
        return response

    async def aclose(self) -> None:
        await self._transport.aclose()


class UpstreamRecorder:
    """It takes the place of the transport in the gateway's own client."""

    def __init__(self, transport: Transport) -> None:
        self.exchanges: list[Exchange] = []
        self._transport = transport

    async def __call__(self, method: str, url: str, headers: Headers, body: Body, *, inflate: bool) -> RawAnswer:
        self.exchanges.append(exchange := Exchange(httpx.Request(method, url, headers=headers, content=body)))
        answer = await self._transport(method, url, headers, body, inflate=inflate)
        exchange.status, exchange.headers = answer.status, httpx.Headers(answer.headers)
        if inflate:
            exchange.headers.pop("content-encoding", None)

        async def read_some() -> bytes:
            chunk = await answer.read_some()
            exchange.received += chunk
            return chunk

        return replace(answer, read_some=read_some)


class _Copied(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, copy: bytearray) -> None:
        self._stream = stream
        self._copy = copy

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._copy += chunk
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
