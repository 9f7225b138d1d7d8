"""Conversations that the service holds, so that a request carries only its new messages."""

from gateway.simulator.checks import check_one_of, check_shape
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item

_HELD = ("tools", "system", "mcp_servers", "container")


class Threads:
    """`held` has each conversation under the id of its latest response. An id that was continued has None."""

    def __init__(self) -> None:
        self.supported = True
        self.held: dict[str, Item | None] = {}

    def whole(self, body: Item) -> Item:
        """The request as it would have been with no thread."""
        if not (thread := body.get("thread")):
            return body
        if not self.supported:
            raise Rejected("This request cannot use a thread.", code="thread_unsupported_request")
        check_one_of(thread.get("type"), "thread.type", "create", "continue")
        if thread["type"] == "create":
            return body
        check_shape(thread, "thread", {"previous_message_id": str})
        previous = thread["previous_message_id"]
        if previous not in self.held:
            raise Rejected(f"No thread was found for {previous}.", code="thread_not_found", status=404)
        if (held := self.held[previous]) is None:
            raise Rejected(f"{previous} has already been continued.", code="thread_already_continued")
        return {**held, **body, "messages": held["messages"] + body["messages"]}

    def keep(self, body: Item, reply: Item) -> None:
        if thread := body.get("thread"):
            if thread["type"] == "continue":
                self.held[thread["previous_message_id"]] = None
            messages = [*body["messages"], {"role": "assistant", "content": reply["content"]}]
            latest = {**body, **reply}
            self.held[reply["id"]] = {"messages": messages, **{name: latest[name] for name in _HELD if name in latest}}
