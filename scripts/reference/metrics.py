"""This module lists the metrics, as a gateway's registry reports them."""

from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import MagicMock, patch

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import Metric

from gateway.admin import metrics
from scripts.markdown import bullets, code

PREFIX = "ptc_gateway_"


def blocks() -> dict[str, str]:
    kinds: dict[str, Any] = {kind.__name__: _with_a_series(kind) for kind in (Counter, Gauge, Histogram)}
    with patch.multiple(metrics, **kinds):
        gateway = metrics.Metrics()
        gateway.watch_policy(MagicMock())
        gateway.watch_store(MagicMock(), MagicMock(senders=[MagicMock()]))
    families = sorted(gateway.registry.collect(), key=lambda family: family.name)
    return {"metrics": bullets(_line(family) for family in families if family.name.startswith(PREFIX))}


def _with_a_series(kind: type[Counter | Gauge | Histogram]) -> Callable[..., object]:
    """A registry shows a metric's labels only once it has a series."""

    def make(name: str, documentation: str, labelnames: Sequence[str] = (), **options: Any) -> object:
        metric = kind(name, documentation, labelnames, **options)
        if labelnames:
            metric.labels(*labelnames)
        return metric

    return make


def _line(family: Metric) -> str:
    name = family.name.removeprefix(PREFIX) + ("_total" if family.type == "counter" else "")
    if labels := ",".join(label for label in family.samples[0].labels if label != "le"):
        name += f"{{{labels}}}"
    return f"{code(name)}{' (histogram)' if family.type == 'histogram' else ''}: {family.documentation}."
