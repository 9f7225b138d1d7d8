"""What a response cost: the policy's own prices, over the vendors' tables that ship in genai-prices.

Those tables are never updated over the network. Their calculator is too slow to run for every response, so they only
give the rates, which are cached.
"""

import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

from genai_prices.data import providers
from genai_prices.types import ModelInfo, TieredPrices

from gateway.model.usage import Usage
from gateway.model.vendors import OPENAI, Vendor
from gateway.model.verdicts import Price

_THOUSAND, _MILLION = Decimal(1000), Decimal(1_000_000)
_MAX_NAME = 256
"""Names come from clients, and the cache keeps them."""
_PERIOD = 1800
"""Rates are cached for so many seconds. The tables date their changes, and some rates follow the time of day."""

_KEYS = {
    "input": "input_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "long_cache_write": "cache_write_1h_mtok",
    "audio_input": "input_audio_mtok",
    "image_input": "input_image_mtok",
    "cached_image": "cache_image_read_mtok",
    "output": "output_mtok",
    "audio_output": "output_audio_mtok",
    "image_output": "output_image_mtok",
    "web_search": "web_searches_kcount",
    "file_search": "storage_searches_kcount",
}
"""This gives each rate's key in the tables. Tokens are priced by the million, and searches by the thousand."""

# OpenAI's prices, for where the tables have none.
_WEB_SEARCH, _FILE_SEARCH = Decimal(10), Decimal("2.5")
_LONG_WRITE = Decimal("2.5")
"""A long cache write costs so many times the input rate."""
_AUDIO = {
    "gpt-4o-audio-preview": {"audio_input": Decimal(40), "audio_output": Decimal(80)},
    "gpt-4o-mini-audio-preview": {"audio_input": Decimal(10), "audio_output": Decimal(20)},
}
_IMAGE_MODEL = "gpt-image-1"
_REGIONAL = Decimal("1.1")
"""A regional endpoint multiplies every rate for tokens by this. The tables do not have it."""
_PRICED_AS = {"claude-opus-5-6": "claude-opus-5-5"}
"""Claude Code's default model is in no table yet, and Claude Code itself prices it so."""

_Rates = Mapping[str, Decimal]
_Steps = tuple[tuple[int, _Rates], ...]
"""Each applies to the whole of a response with more input tokens than its threshold. Highest first."""


class Prices:
    def __init__(self, overrides: Mapping[str, Price], vendor: Vendor = OPENAI) -> None:
        self._overrides = overrides
        self._vendor = vendor.name

    def at(self, vendor: Vendor) -> "Prices":
        """Returns the same overrides, over this vendor's table."""
        return Prices(self._overrides, vendor)

    def known(self, model: str | None) -> bool:
        return self._rates([model], None, 0) is not None

    def cost(self, models: Sequence[str | None], service_tier: str | None, usage: Usage) -> Decimal | None:
        """Returns USD for a model's own tokens, or None with no price. `models` are the response's and request's."""
        rates = self._rates(models, service_tier, 0 if usage.summed else usage.input_tokens)
        if rates is None:
            return None
        read, wrote, cached, written = rates["input"], rates["output"], rates["cached_input"], rates["cache_write"]
        images = max(usage.image_input_tokens - usage.cached_image_tokens, 0)
        text = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens - usage.audio_input_tokens - images
        parts = (
            (text, read),
            (usage.cached_tokens - usage.cached_image_tokens, cached),
            (usage.cached_image_tokens, rates.get("cached_image", cached)),
            (usage.cache_write_tokens - usage.long_cache_write_tokens, written),
            (usage.long_cache_write_tokens, rates.get("long_cache_write") or max(written, read * _LONG_WRITE)),
            (usage.audio_input_tokens, rates.get("audio_input", read)),
            (images, rates.get("image_input", read)),
            (usage.output_tokens - usage.audio_output_tokens - usage.image_output_tokens, wrote),
            (usage.audio_output_tokens, rates.get("audio_output", wrote)),
            (usage.image_output_tokens, rates.get("image_output", wrote)),
        )
        cost = sum((count * rate for count, rate in parts if count > 0), Decimal(0)) / _MILLION
        return cost * _REGIONAL if usage.regional else cost

    def hosted_cost(self, models: Sequence[str | None], image_model: str | None, usage: Usage) -> Decimal:
        """Returns USD for what hosted tools used: searches, and the tokens of other models."""
        cost = Decimal(0)
        if usage.web_searches or usage.file_searches:
            rates = _listed(self._vendor, models, None, 0) or {}
            cost += usage.web_searches * rates.get("web_search", _WEB_SEARCH) / _THOUSAND
            cost += usage.file_searches * rates.get("file_search", _FILE_SEARCH) / _THOUSAND
        for model, used in usage.tool_models:
            name = model or image_model
            cost += self.cost([name if self.known(name) else _IMAGE_MODEL], None, used) or 0
        return cost

    def _rates(self, models: Sequence[str | None], service_tier: str | None, input_tokens: int) -> _Rates | None:
        """An override stands for the standard rates, and a tier or a long context multiplies it as it would those."""
        listed = _listed(self._vendor, models, service_tier, input_tokens)
        own = next((self._overrides[model] for model in models if model is not None and model in self._overrides), None)
        if own is None:
            return listed
        rates, standard = dict(listed or {}), _listed(self._vendor, models, None, 0) or {}
        for name in Price.__struct_fields__:
            rate: Decimal = getattr(own, name)
            rates[name] = rate * rates[name] / standard[name] if standard.get(name) else rate
        if listed and listed["input"] and "long_cache_write" in listed:
            rates["long_cache_write"] *= rates["input"] / listed["input"]
        return rates


def _listed(vendor: str, models: Sequence[str | None], service_tier: str | None, input_tokens: int) -> _Rates | None:
    period = int(time.time() // _PERIOD)
    for model in models:
        if model and len(model) <= _MAX_NAME:
            for threshold, rates in _steps(vendor, model, (service_tier or "")[:_MAX_NAME], period):
                if input_tokens > threshold:
                    return rates
    return None


@lru_cache(maxsize=256)
def _steps(vendor: str, model: str, service_tier: str, period: int) -> _Steps:
    if (entry := _find(vendor, model)) is None:
        return _steps(vendor, _PRICED_AS[model], service_tier, period) if model in _PRICED_AS else ()
    when = datetime.fromtimestamp(period * _PERIOD, UTC)
    listed = entry.get_prices(when, {"service_tier": service_tier, "speed": service_tier})
    rates = {name: rate for name, key in _KEYS.items() if (rate := getattr(listed, key, None)) is not None}
    # An entry that is not priced by the token would come out as free.
    if "input" not in rates or "output" not in rates:
        return ()
    rates = {"cached_input": rates["input"], "cache_write": rates["input"], **_AUDIO.get(entry.id, {}), **rates}
    thresholds = {tier.start for rate in rates.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    return tuple(
        (threshold, {name: _above(threshold, rate) for name, rate in rates.items()})
        for threshold in sorted({-1, *thresholds}, reverse=True)
    )


def _find(served_by: str, model: str) -> ModelInfo | None:
    """The entry in the table of whoever serves the model, or else in that of the vendor whose models are named so."""
    vendors = [vendor for vendor in providers if vendor.id == served_by]
    vendors += (vendor for vendor in providers if vendor.model_match and vendor.model_match.is_match(model.lower()))
    return next((entry for vendor in vendors if (entry := vendor.find_model(model)) and _is_named(entry, model)), None)


def _is_named(entry: ModelInfo, model: str) -> bool:
    """Some entries match any ending. That suits a fine-tune, but would price an unlisted model as its sibling."""
    if not entry.is_match(f"{model}-unlisted") or "ft:" in model or ".ft-" in model:
        return True
    return re.fullmatch(rf"{re.escape(entry.id)}(-preview)?[-0-9]*", model.lower()) is not None


def _above(threshold: int, rate: Decimal | TieredPrices) -> Decimal:
    if isinstance(rate, Decimal):
        return rate
    return next((tier.price for tier in reversed(rate.tiers) if tier.start <= threshold), rate.base)
