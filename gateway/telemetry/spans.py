"""OpenTelemetry spans: one for each request, and under it those of the events that the request committed."""

import asyncio
import os
import time
from collections.abc import Sequence
from contextvars import ContextVar
from http import HTTPMethod

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.audit.events import Event, HoldClosed, HoldOpened, ResponseFinished
from gateway.model.errors import ConfigError
from gateway.outbound.sessions import session_for
from gateway.state.peers import News
from gateway.telemetry.attributes import sketch

try:
    from opentelemetry.context import Context
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.environment_variables import (
        OTEL_EXPORTER_OTLP_CERTIFICATE,
        OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE,
    )
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
except ImportError:
    raise ConfigError("traces_url needs the otel extra: in the gateway's folder, run pip install '.[otel]'") from None

_PATH = "/v1/traces"
_CA_VARIABLES = (
    OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE,
    OTEL_EXPORTER_OTLP_CERTIFICATE,
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "SSL_CERT_FILE",
)
_PROVIDER_VARIABLES = (
    "OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER",
    "OTEL_PYTHON_EXPORTER_OTLP_HTTP_TRACES_CREDENTIAL_PROVIDER",
)
"""Each names a plugin whose own session signs the requests. The exporter loads it only if it is given no other."""
_EXPORT_SECONDS = 3
"""Also about how long a collector that is down can delay the gateway's exit."""

_request: ContextVar[Span | None] = ContextVar("span", default=None)


class Traced:
    """Wraps the application's listener. Spans leave from a thread, and are dropped when its queue is full."""

    def __init__(self, app: ASGIApp, url: str, instance: str) -> None:
        self._app = app
        resource = Resource.create({"service.name": "ptc-gateway", "service.instance.id": instance})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        exporter = OTLPSpanExporter(
            url.removesuffix(_PATH) + _PATH,
            certificate_file=next(filter(None, map(os.environ.get, _CA_VARIABLES)), None),
            timeout=_EXPORT_SECONDS,
            session=None if any(map(os.environ.get, _PROVIDER_VARIABLES)) else session_for(url),
        )
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("ptc-gateway")
        self._holders: dict[str, Span] = {}
        """The request that opened each open hold. It is an approver's request that closes one."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A path, `tracestate` and `baggage` are the client's own text, so none of them is taken.
        parent = {"traceparent": Headers(raw=scope["headers"]).get("traceparent", "")}
        method = "GET" if scope["method"] == "WS" else scope["method"]
        is_known = method in HTTPMethod.__members__
        span = self._tracer.start_span(
            method if is_known else "HTTP",
            TraceContextTextMapPropagator().extract(parent, Context()),
            SpanKind.SERVER,
            {"http.request.method": method if is_known else "_OTHER"},
        )

        async def watched(message: Message) -> None:
            if status := message.get("status"):
                span.set_attribute("http.response.status_code", status)
                if status >= 500:
                    _fail(span, str(status))
            await send(message)

        _request.set(span)
        try:
            await self._app(scope, receive, watched)
        finally:
            span.end()

    def on_events(self, events: Sequence[Event]) -> None:
        now = time.time_ns()
        for event in events:
            parent = self._holders.pop(event.hold_id, None) if isinstance(event, HoldClosed) else _request.get()
            if parent is None or not parent.get_span_context().trace_flags.sampled:
                continue
            if isinstance(event, HoldOpened):
                self._holders[event.hold_id] = parent
            elif drawn := sketch(event):
                kind = SpanKind.CLIENT if isinstance(event, ResponseFinished) else SpanKind.INTERNAL
                context, began = set_span_in_context(parent, Context()), now - drawn.milliseconds * 1_000_000
                span = self._tracer.start_span(drawn.name, context, kind, drawn.attributes, start_time=began)
                if drawn.error:
                    _fail(span, drawn.error)
                span.end(now)

    def on_news(self, news: News) -> None:
        """A hold that another replica closes gets no span."""
        for id in news or ():
            self._holders.pop(id, None)

    async def close(self) -> None:
        await asyncio.to_thread(self._provider.shutdown)


def _fail(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)
