"""Whose keys an upstream may be sent. Nothing here opens a connection."""

import pytest

from gateway.proxy.destinations import destinations_of
from gateway.settings import Settings


@pytest.mark.parametrize(
    ("openai", "anthropic", "refused"),
    [
        ("https://api.openai.com/v1", None, {"openai": ["anthropic"]}),
        ("https://router.test/v1", None, {}),
        ("https://router.test/v1", "https://router.test", {}),
        ("https://one.test/v1", "https://two.test", {"openai": ["anthropic"], "anthropic": ["openai"]}),
        ("https://api.anthropic.com/v1", "https://api.anthropic.com", {"anthropic": ["openai"]}),
    ],
)
def test_another_vendor_s_keys_go_only_to_an_upstream_that_may_serve_it_too(openai, anthropic, refused):
    settings = Settings().model_copy(update={"upstream": openai, "anthropic_upstream": anthropic})
    found = destinations_of(settings)
    assert {to.dialect.vendor.name: [one.name for one in to.strangers] for to in found if to.strangers} == refused
