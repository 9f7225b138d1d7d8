"""What the simulator has seen and done, for tests to read."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from gateway.simulator.items import Item
from gateway.simulator.kinds import kind_of_call, kind_of_output
from gateway.simulator.pairing import call_id_of


@dataclass(frozen=True)
class Received:
    body: Any  # None if it was not JSON
    status: int
    reply: Item  # the response object, streamed or not, or the error envelope
    headers: dict[str, str]
    method: str  # "WS" for a frame
    path: str
    query: str


@dataclass
class Totals:
    responses: int = 0
    programs: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Record:
    """With `keep`, only that many of the latest of each kind are remembered."""

    def __init__(self, keep: int | None) -> None:
        self.requests: list[Received] = []
        self.calls: list[Item] = []
        self.ran: list[Item] = []
        self.results: dict[str, Any] = {}
        self.approvals: dict[str, Item] = {}
        self.offered: dict[str, Item] = {}
        self.totals = Totals()
        self._keep = keep
        self._kept: list[Any] = [
            self.requests,
            self.calls,
            self.ran,
            self.results,
            self.approvals,
        ]

    def keeps(self, *stores: dict[str, Any]) -> None:
        """An API's own stores are cut down and cleared along with the records."""
        self._kept += stores

    def reset(self) -> None:
        """Forget every request, as between two tests."""
        for record in (*self._kept, self.offered):
            record.clear()
        self.totals = Totals()

    def note(self, received: Received) -> None:
        self.requests.append(received)
        self._trim()

    def add_calls(self, calls: list[Item]) -> None:
        self.calls += calls
        self.totals.calls += len(calls)

    def add_tokens(self, read: int, written: int) -> None:
        """The model has answered once."""
        self.totals.responses += 1
        self.totals.input_tokens += read
        self.totals.output_tokens += written

    def add_response(self, history: list[Item], reply: Item) -> None:
        """Records a response of the Responses API, and the outputs and approvals in its history."""
        for item in history:
            if kind_of_output(item) and (call_id := call_id_of(item)):
                self.results[call_id] = item.get("output", item.get("tools"))
            elif item["type"] == "mcp_approval_response":
                self.approvals[item["approval_request_id"]] = item
        made = [(item, kind) for item in reply["output"] if (kind := kind_of_call(item))]
        self.add_calls([item for item, kind in made if not kind.hosted])
        self.ran += [item for item, kind in made if kind.hosted and item["type"] != "mcp_approval_request"]
        self.totals.programs += sum(item["type"] == "program" for item in reply["output"])
        self.add_tokens(reply["usage"]["input_tokens"], reply["usage"]["output_tokens"])

    def _trim(self) -> None:
        for record in self._kept:
            excess = 0 if self._keep is None else max(0, len(record) - self._keep)
            if isinstance(record, list):
                del record[:excess]
            else:
                for oldest in list(islice(record, excess)):
                    del record[oldest]
