"""A request for a message: read for the guard, edited for upstream, and continued after a denial."""

import math
from collections.abc import Callable, Sequence

from gateway.facts import jsontext
from gateway.model.items import Request
from gateway.model.rulings import Admission, Ruling
from gateway.wire.coding_agents import claude_code_compacts
from gateway.wire.dialect import RequestBody, ResponseBody
from gateway.wire.errors import CannotNarrow
from gateway.wire.messages.blocks import answer, is_blank, unfinished
from gateway.wire.messages.history import entries_of, items_of
from gateway.wire.messages.message import MessageMerger
from gateway.wire.messages.narrowing import Narrowing
from gateway.wire.messages.restoring import edited
from gateway.wire.messages.splice import MessageSplice
from gateway.wire.messages.tools import Declarations, changes_in, container_of
from gateway.wire.models import fallbacks
from gateway.wire.reading import Object, check_counts, check_spelling, objects, optional, read_object, section, without

_NOT_FIELDS = frozenset({"messages", "system", "tools", "mcp_servers"})
_KEYS = _NOT_FIELDS | {"model", "tool_choice", "stream", "container", "thread", "diagnostics", "speed"}
_EARLIER = frozenset({"previous_message_id"})


class MessagesRequest(RequestBody):
    def __init__(
        self,
        data: bytes,
        body: Object | None = None,
        *,
        betas: Sequence[bytes] = (),
        enforcing: bool = True,
        generates: bool = True,
        longest_wait: float = math.inf,
    ) -> None:
        """The application's stream lives on heartbeats alone for `longest_wait` seconds."""
        body = read_object(data) if body is None else body
        check_spelling(body, _KEYS)
        check_counts(items=objects(body, "messages"), tools=objects(body, "tools"))
        jsontext.check_numbers(body)
        optional(section(body, "tool_choice", frozenset({"type", "name"})), "name", str)
        section(body, "diagnostics", _EARLIER)
        entries = entries_of(body)
        check_counts(items=entries)
        declared = Declarations(body, [change for entry in entries for change in changes_in(entry.block)], betas)
        self.data, self._body, self._declared = data, body, declared
        self._entries = entries
        self.betas = betas
        """The names in `anthropic-beta`. Once it is admitted, those that upstream may be sent."""
        self._narrowing = Narrowing(declared, Admission())
        self._enforcing, self._longest_wait = enforcing, longest_wait

        tools, late_tools = declared.tools, declared.late_tools
        check_counts(tools=tools + late_tools)
        advisors = (model for tool in tools + late_tools for model in tool.models)
        self.is_threaded = body.get("thread") is not None
        history = items_of(entries, declared)
        self.request = Request(
            api="messages",
            model=optional(body, "model", str),
            fallbacks=tuple(dict.fromkeys([*fallbacks(body), *advisors])),
            store=False,
            kept=self.is_threaded,
            stream=bool(optional(body, "stream", bool)),
            generates=generates,
            service_tier="fast" if body.get("speed") == "fast" else None,
            fields=without(body, _NOT_FIELDS),
            # Upstream keeps a thread's tools, as it keeps those that a history declares.
            tools=() if self.is_threaded else tools,
            late_tools=tools + late_tools if self.is_threaded else late_tools,
            history=history,
            asks_for_summary=claude_code_compacts(history),
            previous_id=optional(section(body, "thread", _EARLIER), "previous_message_id", str),
        )

    def admitted(self, admission: Admission) -> bytes:
        if not (admission.grants or admission.edits_history):
            return self.data
        narrowing = self._narrowing = Narrowing(self._declared, admission)
        self.betas = list(filter(narrowing.keeps, self.betas))
        if self.request.generates:
            self._check_unfinished([entry.block for entry in self._entries])
        body = edited(self._body, self._entries, admission, narrowing)
        body = narrowing.fields(body) if admission.grants else body
        if body == self._body:
            return self.data
        self._body = body
        return jsontext.dumps_large(body)

    def continued(self, response: ResponseBody, ruling: Ruling) -> bytes:
        self._check_unfinished(response.items)
        said = [block for block in response.items if not is_blank(block)]
        answers = [answer(response.items[index], ruling.hidden[index]) for index in sorted(ruling.hidden)]
        turn = [{"role": "assistant", "content": said}, {"role": "user", "content": answers}]
        body: Object = without(self._body, {"fallback_credit_token"}) | {
            "messages": objects(self._body, "messages") + turn
        }
        if (choice := body.get("tool_choice")) and choice.get("type") in ("any", "tool"):
            body["tool_choice"] = {**without(choice, {"name"}), "type": "auto"}  # The model must be free to stop.
        if container := container_of(response.body).get("id"):
            own = body.get("container")
            body["container"] = {**own, "id": container} if isinstance(own, dict) else container
        if isinstance(resumption := body.get("resumption"), dict):
            body["resumption"] = without(resumption, {"token"})  # It was for the turn that has just been resumed.
        self._body = body
        return jsontext.dumps_large(body)

    def merger(self) -> MessageMerger:
        return MessageMerger(self._declared, self.request.service_tier, enforcing=self._enforcing)

    def splice(self, output_room: Callable[[], float]) -> MessageSplice:
        return MessageSplice(self.merger(), output_room, self._longest_wait)

    def _check_unfinished(self, blocks: Sequence[Object]) -> None:
        if not all(map(self._narrowing.allows, unfinished(blocks, self._declared))):
            raise CannotNarrow(
                "TOOL_NOT_ALLOWED",
                "The history holds an unfinished call of a hosted tool that the policy does not allow, and upstream "
                "would run it. Remove the call, or start a new conversation.",
            )
