"""A finished response, retold as the stream that the hosted API would have sent."""

import json
from collections.abc import AsyncIterator, Iterator

from gateway.simulator import item_events
from gateway.simulator.item_events import Event
from gateway.simulator.items import Item


async def frames(response: Item) -> AsyncIterator[str]:
    events = [*opening(response), *of_items(response["output"]), closing(response)]
    for number, event in enumerate(events):
        yield frame(numbered(event, number))


def unfinished(response: Item, status: str) -> Item:
    return {**response, "status": status, "completed_at": None, "output": [], "usage": None}


def opening(response: Item) -> Iterator[Event]:
    if response["background"]:
        yield "created", {"response": unfinished(response, "queued")}
        yield "queued", {"response": unfinished(response, "queued")}
    else:
        yield "created", {"response": unfinished(response, "in_progress")}
    yield "in_progress", {"response": unfinished(response, "in_progress")}


def of_items(output: list[Item], first_index: int = 0) -> Iterator[Event]:
    for index, item in enumerate(output, first_index):
        for name, fields in item_events.of(item):
            yield name, {**fields, "output_index": index}


def closing(response: Item) -> Event:
    return response["status"], {"response": response}


def numbered(event: Event, number: int) -> Item:
    name, fields = event
    return {"type": f"response.{name}", **fields, "sequence_number": number}


def frame(event: Item) -> str:
    return f"event: {event['type']}\ndata: {json.dumps(event, separators=(',', ':'))}\n\n"
