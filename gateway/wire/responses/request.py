"""A request that holds input items: read for the guard, edited for upstream, and continued after a denial."""

from collections import defaultdict
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

from gateway.facts import jsontext
from gateway.facts.recent import Recent
from gateway.model.items import Call, Json, Request, Result
from gateway.model.rulings import Admission, Ruling
from gateway.model.tools import Tool
from gateway.wire.coding_agents import codex_compacts
from gateway.wire.dialect import RequestBody, ResponseBody, content_of
from gateway.wire.errors import not_governed
from gateway.wire.models import fallbacks
from gateway.wire.reading import (
    Object,
    check_counts,
    check_spelling,
    objects,
    optional,
    read_object,
    required,
    section,
    with_text,
)
from gateway.wire.responses import late
from gateway.wire.responses.calls import APPROVAL_REQUEST, answer, as_failure
from gateway.wire.responses.items import content_key, read_items, read_result
from gateway.wire.responses.response import ResponseMerger
from gateway.wire.responses.splice import ResponseSplice
from gateway.wire.responses.tools import Referred, narrow, read_tool, read_tools, relax_choice, repair_choice

_KEYS = frozenset(
    {"model", "input", "items", "tools", "tool_choice", "store", "stream", "previous_response_id"}
    | {"background", "conversation", "prompt", "multi_agent"}
)
_SUBAGENTS = read_tool({"type": "multi_agent"})


class _ToolList(NamedTuple):
    definitions: list[Object]
    """Shared by the requests that send them, so never edited in place."""
    tools: tuple[Tool, ...]
    size: int


_tool_lists: Recent[_ToolList] = Recent(2 * 2**20, weigh=lambda known: 1024 + known.size)


class ResponsesRequest(RequestBody):
    def __init__(
        self,
        data: bytes,
        body: Object | None = None,
        *,
        on_socket: bool = False,
        items_key: str = "input",
        **facts: Json,
    ) -> None:
        """`facts` are the fields of `Request` that the route settles, whatever the body says."""
        body = read_object(data) if body is None else body
        check_spelling(body, _KEYS)
        if body.get("prompt"):
            raise not_governed("stored prompts, which can hold tools")
        self.data = data
        self._body = body
        self._on_socket = on_socket
        self._items_key = items_key
        text = body.get(items_key)
        self._items = [{"role": "user", "content": text}] if isinstance(text, str) else objects(body, items_key)
        check_counts(items=self._items)
        self._sent_items = self._items
        self._carriers = late.carriers(self._items)
        fields = {key: value for key, value in body.items() if key not in (items_key, "tools")}
        jsontext.check_numbers([fields, self._items])
        if isinstance(choice := body.get("tool_choice"), dict):
            objects(choice, "tools")

        definitions, tools, _ = _read_list(objects(body, "tools"))
        if definitions:
            body["tools"] = definitions
        if section(body, "multi_agent", frozenset({"enabled"})).get("enabled"):
            tools += (_SUBAGENTS,)
        # The last declaration of a name counts, and upstream's search only repeats one as the gateway had left it.
        by_weight = sorted(self._carriers, key=lambda item: item.get("execution") != "server")
        late_tools = tuple(tool for item in by_weight for tool in late.late_tools(item))
        check_counts(tools=tools + late_tools)
        self.declared = {tool.name: tool for tool in tools + late_tools}
        self.background = bool(optional(body, "background", bool))
        store, conversation = optional(body, "store", bool) is not False, _conversation(body)
        found: Object = {
            "model": optional(body, "model", str),
            "fallbacks": fallbacks(body),
            "store": store or bool(conversation),
            "kept": store or on_socket or self.background or bool(conversation),
            "stream": on_socket or bool(optional(body, "stream", bool)),
            "service_tier": optional(body, "service_tier", str),
            "image_model": _image_model(definitions),
            "previous_id": optional(body, "previous_response_id", str),
            "conversation": conversation,
        }
        self.request = Request(
            api="responses",
            asks_for_summary=codex_compacts(body),
            fields=fields,
            tools=tools,
            late_tools=late_tools,
            references=tuple(tool for item in self._carriers for tool in late.references(item)),
            history=tuple(read_items(self._items, self.declared)),
            **found | facts,
        )

    def admitted(self, admission: Admission) -> bytes:
        body, request = self._body, self.request
        edits: Object = {}
        if admission.grants:
            if body.get("tools"):
                edits["tools"] = narrow(body["tools"], admission)
            if choice := body.get("tool_choice"):
                edits["tool_choice"] = repair_choice(choice, admission, request.tools + request.late_tools)
            if (grant := admission.grants.get(_SUBAGENTS.key)) and not grant.callers and body.get("multi_agent"):
                edits["multi_agent"] = {**body["multi_agent"], "enabled": False}
        if admission.edits_history or (admission.grants and self._carriers):
            self._sent_items = edits[self._items_key] = self._edited_items(admission)
        if admission.previous_id:
            edits["previous_response_id"] = admission.previous_id
        edits = {key: value for key, value in edits.items() if value != body.get(key)}
        return self._edit(edits) if edits else self.data

    def was_sent_as(self, sent: bytes) -> None:
        """In place of `admitted`, for a request that another process admitted."""
        self._body = read_object(sent)
        if not isinstance(self._body.get("input"), str):
            self._sent_items = objects(self._body, "input")

    def continued(self, response: ResponseBody, ruling: Ruling) -> bytes:
        answers = [answer(response.items[index], denial) for index, denial in ruling.hidden.items()]
        edits: Object = {}
        if self.request.conversation:
            self._sent_items = answers
        # An organisation with zero data retention stores nothing, whatever the request asked for.
        elif self._on_socket or (self.request.store and response.body.get("store") is not False):
            edits["previous_response_id"] = response.response.id
            self._sent_items = answers
        else:
            self._sent_items = [*self._sent_items, *response.items, *answers]
        if choice := self._body.get("tool_choice"):
            edits["tool_choice"] = relax_choice(choice)
        return self._edit({**edits, "input": self._sent_items})

    def merger(self) -> ResponseMerger:
        return ResponseMerger(self.declared, self.request.previous_id)

    def splice(self, output_room: Callable[[], float]) -> ResponseSplice:
        return ResponseSplice(self.declared, self.request.previous_id, output_room)

    def _edit(self, edits: Object) -> bytes:
        self._body = {**self._body, **edits}
        return jsontext.dumps_large(self._body)

    def _edited_items(self, admission: Admission) -> list[Object]:
        before: dict[int, list[Object]] = defaultdict(list)
        settled, referred = set(), Referred(admission.offered if self._carriers else {})
        for restored in admission.restored:
            call = jsontext.loads(restored.original)
            if call["type"] == APPROVAL_REQUEST:
                settled.add(call["id"])
            elif restored.without_id:
                call.pop("id", None)
            before[restored.index].append(answer(call, restored.denial) if restored.is_answer else call)
        edited: list[Object] = []
        for index, (item, read) in enumerate(zip(self._items, self.request.history, strict=True)):
            edited += before.pop(index, ())
            if settled and isinstance(read, Call | Result) and read.call_id in settled:
                continue  # The gateway has answered this request for leave, and the application cannot answer again.
            if denial := admission.replaced.get(index):
                edited.append(as_failure(item, denial))
            elif index in admission.reworded:
                edited.append(with_text(item, admission.reworded[index]))
            elif (kept := late.narrowed(item, admission, referred)) is not None:
                # Narrowing comes first, because a grant goes by the definition as it was declared.
                if (
                    (redact := admission.redacted.get(index))
                    and isinstance(read, Result)
                    and (key := content_key(kept)) in kept
                ):
                    kept = {**kept, key: content_of(read if kept is item else read_result(kept), redact)}
                edited.append(kept)
        return edited + before[len(self._items)]


def _read_list(definitions: list[Object]) -> _ToolList:
    """An application sends the same list with every request, and parsed, it is most of what an open one keeps."""
    check_counts(tools=definitions)
    text = jsontext.dumps(definitions)
    key = sha256(text).digest()
    if (known := _tool_lists.get(key)) is None:
        jsontext.check_numbers(definitions)
        known = _tool_lists.put(key, _ToolList(definitions, tuple(read_tools(definitions)), len(text)))
    return known


def _image_model(definitions: list[Object]) -> str | None:
    model = next((tool.get("model") for tool in definitions if tool.get("type") == "image_generation"), None)
    return model if isinstance(model, str) else None


def _conversation(body: Object) -> str | None:
    if isinstance(conversation := body.get("conversation"), dict):
        return required(conversation, "id", str)
    return optional(body, "conversation", str)
