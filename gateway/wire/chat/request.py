"""A request for a completion: read for the guard, edited for upstream, and continued after a denial."""

import re
from collections.abc import Callable

from gateway.facts import jsontext
from gateway.model.items import Request
from gateway.model.rulings import Admission, Ruling
from gateway.wire.chat import tools
from gateway.wire.chat.calls import answer, joined
from gateway.wire.chat.completion import CompletionMerger
from gateway.wire.chat.messages import Messages
from gateway.wire.chat.restoring import edited_messages
from gateway.wire.chat.splice import ChunkSplice
from gateway.wire.dialect import RequestBody, ResponseBody
from gateway.wire.errors import CannotNarrow
from gateway.wire.models import fallbacks
from gateway.wire.reading import Object, check_counts, check_spelling, objects, optional, read_object, section, without

_KEYS = tools.DECLARING | (
    {"model", "messages", "tool_choice", "function_call", "n", "store", "stream", "stream_options", "service_tier"}
)
_ALWAYS_SEARCHES = re.compile(r"-search-(preview|api)\b")


class ChatRequest(RequestBody):
    def __init__(self, data: bytes, body: Object | None = None, *, deployment: str | None = None) -> None:
        """Azure runs the `deployment` in the path, whatever model the body names."""
        body = read_object(data) if body is None else body
        check_spelling(body, _KEYS)
        check_counts(items=objects(body, "messages"), tools=objects(body, "tools"))
        jsontext.check_numbers(body)
        tools.check_choices(body)
        self.data = data
        self._body = body
        self._history = Messages(objects(body, "messages"))
        check_counts(items=self._history.items)
        self._declared = tools.read_declarations(body)
        self._choices = optional(body, "n", int) or 1
        self._stream_options = section(body, "stream_options", frozenset({"include_usage"}))
        self._hides_usage = False

        model, others = deployment or optional(body, "model", str), fallbacks(body)
        declared = [tool for listed in self._declared.values() for tool in listed]
        check_counts(tools=declared)
        self._own_search = None
        if any(map(_ALWAYS_SEARCHES.search, (model or "", *others))):
            self._own_search = tools.search_tool(body.get("web_search_options") or {})
            declared += [] if self._own_search in declared else [self._own_search]
        self.request = Request(
            api="chat",
            model=model,
            fallbacks=others,
            store=bool(optional(body, "store", bool)),
            stream=bool(optional(body, "stream", bool)),
            service_tier=optional(body, "service_tier", str),
            fields=without(body, {"messages", *tools.DECLARING}) | ({"model": deployment} if deployment else {}),
            tools=tuple(declared),
            history=tuple(self._history.items),
        )

    def admitted(self, admission: Admission) -> bytes:
        if self._own_search and not tools.is_kept(self._own_search, admission):
            raise CannotNarrow(
                "TOOL_NOT_ALLOWED",
                "This model always searches the web, with no domain filter, and the policy does not allow that. "
                "Use another model, or list `builtin:web_search` with no `network`.",
            )
        body = tools.narrowed(self._body, self._declared, admission)
        if admission.edits_history:
            body = {**body, "messages": edited_messages(self._history, admission)}
        if admission.needs_usage and self.request.stream and self._stream_options.get("include_usage") is not True:
            self._hides_usage = True
            body = {**body, "stream_options": {**self._stream_options, "include_usage": True}}
        if body is self._body:
            return self.data
        self._body = body
        return jsontext.dumps_large(body)

    def continued(self, response: ResponseBody, ruling: Ruling) -> bytes:
        calls = [response.items[index] for index in sorted(ruling.hidden)]
        answers = [answer(response.items[index], ruling.hidden[index]) for index in sorted(ruling.hidden)]
        messages = [*objects(self._body, "messages"), joined(calls), *answers]
        self._body = {**tools.relaxed(self._body), "messages": messages}
        return jsontext.dumps_large(self._body)

    def merger(self) -> CompletionMerger:
        searches = self._own_search is not None or self._body.get("web_search_options") is not None
        return CompletionMerger(self._choices, searches=searches)

    def splice(self, output_room: Callable[[], float]) -> ChunkSplice:
        return ChunkSplice(self.merger(), hides_usage=self._hides_usage)
