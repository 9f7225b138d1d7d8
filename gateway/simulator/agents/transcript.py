"""A turn's items, each announced on the session's feed as it is written."""

from gateway.simulator.agents.feed import Feed
from gateway.simulator.item_events import in_deltas
from gateway.simulator.items import Item, new_id


class Transcript:
    def __init__(self, feed: Feed, session_id: str, turn_id: str) -> None:
        self.items: list[Item] = []
        self._feed = feed
        self._session_id = session_id
        self._turn_id = turn_id
        self._output_indexes: dict[str, int] = {}

    def publish(self, name: str, **fields: object) -> None:
        self._feed.publish(f"turn.{name}", {"session_id": self._session_id, "turn_id": self._turn_id, **fields})

    def receive(self, prefix: str, fields: Item) -> None:
        """An item from the application is no part of the output, so it has no index and is never `done`."""
        self.publish("item.added", item=self._append(prefix, fields), output_index=None)

    def begin(self, prefix: str, fields: Item) -> Item:
        item = self._append(prefix, {**fields, "status": "in_progress"})
        self._output_indexes[item["id"]] = len(self._output_indexes)
        self.publish("item.added", item=item, output_index=self._output_indexes[item["id"]])
        return item

    def finish(self, item: Item, status: str = "completed", **fields: object) -> None:
        item.update(fields, status=status)
        self.publish("item.done", item=item, output_index=self._output_indexes[item["id"]])

    def say(self, text: str, phase: str) -> None:
        item = self.begin("msg", {"type": "message", "role": "assistant", "phase": phase, "content": []})
        place = {"item_id": item["id"], "output_index": self._output_indexes[item["id"]], "content_index": 0}
        part = {"type": "output_text", "text": text}
        self.publish("content_part.added", part={**part, "text": ""}, **place)
        for words in in_deltas(text):
            self.publish("output_text.delta", delta=words, **place)
        self.publish("output_text.done", text=text, **place)
        self.publish("content_part.done", part=part, **place)
        self.finish(item, content=[part])

    def _append(self, prefix: str, fields: Item) -> Item:
        self.items.append({"id": new_id(prefix), **fields, "turn_id": self._turn_id})
        return self.items[-1]
