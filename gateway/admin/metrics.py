"""Prometheus metrics. They are counted from committed audit events, so the two cannot disagree."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from weakref import WeakValueDictionary

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gateway.admin import limits
from gateway.admin.queries import count_pending
from gateway.audit import figures
from gateway.audit.events import (
    CallDecided,
    CallObserved,
    Event,
    HoldClosed,
    HoldOpened,
    ProgramEnded,
    ProgramStarted,
    RequestRefused,
    ResponseAdjusted,
    ResponseFinished,
    ResultChecked,
    ToolReviewed,
)
from gateway.delivery.outbox import Outbox
from gateway.model.errors import Unavailable
from gateway.policy.live import LivePolicy
from gateway.state.peers import News
from gateway.state.store import Store
from gateway.telemetry import stopwatch

MOST_CODES = 100
"""Own rules can invent codes. Those that come after this many are counted as `other`."""

_PATIENCE = 1.0
"""Seconds that a scrape waits for the store. Metrics matter most when it hangs."""
_SECONDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300)
_ADDED_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_BUDGETS = {f"{budget.upper()}_BUDGET_EXCEEDED": budget for budget in ("call", "time", "byte", "cost")}
_FLAG = {True: "true", False: "false"}

_SINKS = (
    (GaugeMetricFamily, "lag_events", "lag_events", "Events that a sink has yet to take"),
    (GaugeMetricFamily, "lag_seconds", "lag_seconds", "The age of the oldest such event"),
    (CounterMetricFamily, "delivered", "delivered", "Events that a sink took"),
    (CounterMetricFamily, "failures", "failed", "Attempts to deliver that failed"),
    (CounterMetricFamily, "set_aside", "set_aside", "Events that the receiver will never accept"),
    (CounterMetricFamily, "dropped", "dropped", "Events that a sink lost to a full spool"),
)


class Metrics:
    """No label holds a model's or a client's text, so their number is bounded."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        verdict = ("verdict", "code", "enforced")
        self._requests = self._counter(
            "requests", "Requests, treated as govern, pass, unchecked or refuse", "treatment", "status"
        )
        self._refusals = self._counter("refusals", "Requests that were not sent upstream", "code", "enforced")
        self._calls = self._counter("calls", "Verdicts on calls. A held call has two", "caller", *verdict)
        self._observed = self._counter("observed_calls", "Hosted calls, seen after they ran", "caller", "code")
        self._results = self._counter("results", "Verdicts on results", *verdict)
        self._started = self._counter("programs_started", "Verdicts on new programs", *verdict)
        self._programs = self._counter("programs", "Programs that ended", "status")
        self._budgets = self._counter(
            "budgets_exceeded", "Batches of calls that met a spent budget", "budget", "enforced"
        )
        self._holds_opened = self._counter("holds_opened", "Calls that were held for approval")
        self._holds_closed = self._counter("holds_closed", "Holds that closed", "outcome")
        self._tokens = self._counter("tokens", "Tokens of finished responses", "direction")
        self._cost = self._counter("token_cost_usd", "The cost of finished responses whose price is known")
        self._tool_cost = self._counter("tool_cost_usd", "The cost of the calls that ran, by their tools' prices")
        self._adjusted_tokens = self._counter(
            "adjusted_tokens", "Tokens that estimates and corrections added or withdrew", "direction", "change"
        )
        self._adjusted_cost = self._counter("adjusted_cost_usd", "The cost of estimates and corrections", "change")
        self._seconds = cache(
            self._histogram("request", "How long requests took, upstream included", _SECONDS, "treatment").labels
        )
        self._added = self._histogram("added", "The gateway's own time in governed requests", _ADDED_SECONDS)
        self._codes: set[str] = set()
        self._paused: WeakValueDictionary[str, stopwatch.Stopwatch] = WeakValueDictionary()
        """The stopwatches of requests that wait, by the hold that has paused each."""
        self._holds_open = Gauge("ptc_gateway_holds_open", "Calls that wait for approval", registry=self.registry)
        self._limit_used = Gauge(
            "ptc_gateway_limit_used_ratio",
            "How full each limit's fullest key is",
            ("limit", "counter"),
            registry=self.registry,
        )
        self._counting: asyncio.Task[None] | None = None
        # `increase` misses the event that creates a series, so those that alerts watch start at zero.
        for labels in product(_BUDGETS.values(), _FLAG.values()):
            self._budgets(*labels)
        self._programs("stopped")
        for change in ("added", "withdrawn"):
            self._adjusted_cost(change)
        self._holds_closed("expired")

    def watch_policy(self, policy: LivePolicy) -> None:
        self._policy = policy
        self._gauge("policy_stale", "1 while the policy's files are broken", lambda: policy.is_stale)
        policy.on_failure = self._counter("policy_reload_failures", "Policy edits that did not load")().inc

    def watch_store(self, store: Store, outbox: Outbox) -> None:
        self._store = store
        store.peers.on_news.append(self._resume)
        self.registry.register(_Sinks(outbox))
        self._gauge("spool_bytes", "The size of the undelivered audit events", lambda: outbox.backlog.size)
        self._gauge("spool_limit_bytes", "The size at which the spool is full", lambda: outbox.backlog.limit)

    async def refresh(self) -> None:
        """Reads the store before a scrape. If the store does not answer, the last count stands."""
        if self._counting is None or self._counting.done():
            self._counting = asyncio.create_task(self._read_store())
        await asyncio.wait([self._counting], timeout=_PATIENCE)

    def count_request(self, treatment: str, status: int, seconds: float) -> None:
        self._requests(treatment, status).inc()
        self._seconds(treatment).observe(seconds)
        if treatment == "govern" and (own := stopwatch.current.get()):
            self._added.observe(own.seconds)

    def count_events(self, events: Sequence[Event]) -> None:
        events = [event for event in events if type(event) is not ToolReviewed]  # Most are, and none is counted.
        for event in events:
            self._count(event)
        # One spent budget can deny a hundred calls and stop their program, all in one commit.
        for labels in {(budget, _FLAG[event.enforced]) for event in events if (budget := _spent_budget(event))}:
            self._budgets(*labels).inc()

    def _count(self, event: Event) -> None:
        if cost := figures.tool_cost(event):
            self._tool_cost().inc(cost)
        if isinstance(event, CallDecided):
            self._calls(event.caller, event.verdict, self._code(event.code), _FLAG[event.enforced]).inc()
        elif isinstance(event, ResultChecked):
            self._results(event.verdict, self._code(event.code), _FLAG[event.enforced]).inc()
        elif isinstance(event, ResponseFinished):
            self._tokens("input").inc(event.input_tokens)
            self._tokens("output").inc(event.output_tokens)
            self._cost().inc(event.cost_usd or 0)
        elif isinstance(event, ResponseAdjusted):
            change = "withdrawn" if event.reason == "withdrawn" else "added"
            self._adjusted_tokens("input", change).inc(abs(event.input_tokens))
            self._adjusted_tokens("output", change).inc(abs(event.output_tokens))
            self._adjusted_cost(change).inc(abs(event.cost_usd or 0))
        elif isinstance(event, ProgramStarted):
            self._started(event.verdict, self._code(event.code), _FLAG[event.enforced]).inc()
        elif isinstance(event, ProgramEnded):
            self._programs(event.status).inc()
        elif isinstance(event, CallObserved):
            self._observed(event.caller, self._code(event.code)).inc()
        elif isinstance(event, RequestRefused):
            self._refusals(self._code(event.code), _FLAG[event.enforced]).inc()
        elif isinstance(event, HoldOpened):
            self._holds_opened().inc()
            if waiting := stopwatch.current.get():
                self._paused[event.hold_id] = waiting
                waiting.pause()
        elif isinstance(event, HoldClosed):
            self._holds_closed(event.outcome).inc()
            self._resume([event.hold_id])

    def _resume(self, closed: News) -> None:
        for id in closed or ():
            if waiting := self._paused.pop(id, None):
                waiting.resume()

    async def _read_store(self) -> None:
        """A hold or a limit belongs to no replica, so one reports them all, and a sum over any gateways is right."""
        with suppress(Unavailable):
            self._holds_open.set(await self._store.read(count_pending) if self._store.peers.is_oldest.is_set() else 0)
            meters = self._policy.current.limits.meters if self._store.peers.is_oldest.is_set() else ()
            ratios = await self._store.read(lambda tx: limits.ratios(tx, meters)) if meters else {}
            self._limit_used.clear()
            for labels, ratio in ratios.items():
                self._limit_used.labels(*labels).set(ratio)

    def _code(self, code: str | None) -> str:
        if not code:
            return ""
        if len(self._codes) < MOST_CODES:
            self._codes.add(code)
        return code if code in self._codes else "other"

    def _counter(self, name: str, description: str, *labels: str) -> Callable[..., Counter]:
        """Returns a function from label values to their series. The library's own lookup costs more than the count."""
        counter = Counter(f"ptc_gateway_{name}", description, labels, registry=self.registry)
        return cache(counter.labels) if labels else lambda: counter

    def _gauge(self, name: str, description: str, read: Callable[[], float]) -> None:
        Gauge(f"ptc_gateway_{name}", description, registry=self.registry).set_function(read)

    def _histogram(self, name: str, description: str, buckets: Sequence[float], *labels: str) -> Histogram:
        return Histogram(f"ptc_gateway_{name}_seconds", description, labels, buckets=buckets, registry=self.registry)


def _spent_budget(event: Event) -> str | None:
    budget = _BUDGETS.get(getattr(event, "code", ""))
    # A program that ends on its own only repeats the code that it started with.
    return None if budget and isinstance(event, ProgramEnded) and event.status != "stopped" else budget


class _Sinks(Collector):
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox

    def collect(self) -> Iterator[Metric]:
        for kind, name, field, description in _SINKS:
            family = kind(f"ptc_gateway_sink_{name}", description, labels=["sink"])
            for sender in self._outbox.senders:
                family.add_metric([sender.name], getattr(sender, field))
            yield family
