from types import SimpleNamespace

import msgspec

from gateway.audit.events import CallDecided
from gateway.workbench.replay.traffic import rejoined

BLANK = {field.name: "" for field in msgspec.structs.fields(CallDecided) if field.required}


def decided(request, count):
    ids = BLANK | {"request_id": request, "response_id": request}
    return [SimpleNamespace(event=CallDecided(**ids | {"call_id": str(n)})) for n in range(count)]


def test_what_came_between_the_slices_of_a_batch_follows_it():
    a, b, c = decided("a", 250), decided("b", 200), decided("c", 1)
    log = [*a[:100], *b[:100], *a[100:200], *c, *b[100:], *a[200:]]
    assert list(rejoined(log)) == [*a, *b, *c]


def test_a_batch_that_was_cut_off_loses_nothing_and_keeps_the_order():
    log = [*decided("a", 100), *decided("b", 3), *decided("c", 100), *decided("d", 10_050)]
    assert list(rejoined(log)) == log
