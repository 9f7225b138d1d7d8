"""The routes under /conversations. Pairing is checked when a response uses the items, not when they are written."""

import time
from typing import Any

from starlette.requests import Request

from gateway.simulator.checks import check_filled, check_shape
from gateway.simulator.errors import Rejected
from gateway.simulator.history import check_ids
from gateway.simulator.items import Item, new_id
from gateway.simulator.pages import page
from gateway.simulator.service import Service
from gateway.simulator.shapes import read_item
from gateway.simulator.store import Conversation, listed

_ITEMS_PER_WRITE = 20


async def create(service: Service, request: Request, body: Any) -> Item:
    body = {} if body is None else body
    check_shape(body, "", optional={"items": list, "metadata": dict})
    key, metadata = new_id("conv"), body.get("metadata") or {}
    shown = {"id": key, "object": "conversation", "created_at": int(time.time()), "metadata": metadata}
    service.store.conversations[key] = Conversation(shown, _read_items(service, body.get("items") or [], []))
    return shown


async def retrieve(service: Service, request: Request, body: None) -> Item:
    return _conversation(service, request).shown


async def update(service: Service, request: Request, body: Any) -> Item:
    conversation = _conversation(service, request)
    check_shape(body, "", optional={"metadata": dict})
    conversation.shown = {**conversation.shown, "metadata": body.get("metadata") or {}}
    return conversation.shown


async def delete(service: Service, request: Request, body: None) -> Item:
    key = _conversation(service, request).shown["id"]
    del service.store.conversations[key]
    return {"id": key, "object": "conversation.deleted", "deleted": True}


async def create_items(service: Service, request: Request, body: Any) -> Item:
    conversation = _conversation(service, request)
    check_shape(body, "", required={"items": list})
    check_filled(body["items"], "items")
    new = _read_items(service, body["items"], conversation.items)
    conversation.items += new
    return page(map(listed, new), {"order": "asc"})


async def list_items(service: Service, request: Request, body: None) -> Item:
    return page(map(listed, _conversation(service, request).items), request.query_params)


async def retrieve_item(service: Service, request: Request, body: None) -> Item:
    return listed(_item(service, request))


async def delete_item(service: Service, request: Request, body: None) -> Item:
    conversation = _conversation(service, request)
    conversation.items.remove(_item(service, request))
    return conversation.shown


def _conversation(service: Service, request: Request) -> Conversation:
    return service.store.conversation(request.path_params["id"])


def _item(service: Service, request: Request) -> Item:
    for item in _conversation(service, request).items:
        if item["id"] == request.path_params["item"]:
            return item
    raise Rejected(f"Item with id '{request.path_params['item']}' not found.", None, status=404)


def _read_items(service: Service, given: list[Any], held: list[Item]) -> list[Item]:
    if len(given) > _ITEMS_PER_WRITE:
        raise Rejected(f"Invalid 'items': at most {_ITEMS_PER_WRITE} at a time.", "items", "array_above_max_length")
    new = service.store.resolve([read_item(item, f"items[{n}]") for n, item in enumerate(given)])
    if any(item["type"] == "configuration_update" for item in new):
        raise Rejected("A 'configuration_update' cannot be written to a conversation.", "items", "invalid_value")
    check_ids(held + new)
    return new
