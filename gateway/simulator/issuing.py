"""Makes the calls that the history does not hold yet."""

from collections.abc import Callable

from gateway.simulator.hosted import HostedTools
from gateway.simulator.items import Call, Item
from gateway.simulator.pairing import output_text
from gateway.simulator.replay import Replay


class Issuer:
    """Acts for one program, or for a turn's direct calls. With no `host`, a hosted call is left waiting too."""

    def __init__(
        self,
        replay: Replay,
        host: HostedTools | None,
        write: Callable[[list[Item]], None],
        program_id: str | None = None,
    ) -> None:
        self._replay = replay
        self._host = host
        self._write = write
        self._program_id = program_id

    def answer(self, batch: list[Call]) -> list[str] | None:
        return self._replay.answer(batch) or self.issue(batch)

    def issue(self, batch: list[Call]) -> list[str] | None:
        """The calls' outputs, or None if any of them waits for the application."""
        written: list[Item] = []
        outputs: list[str] = []
        for call, call_id in zip(batch, self._replay.new_call_ids(batch), strict=True):
            if call.kind.hosted and self._host:
                written += self._host.take(call, call_id, self._program_id)
                if written[-1]["type"] != "mcp_approval_request":
                    outputs.append(output_text(written[-1]))
            else:
                written.append(call.item(call_id, self._program_id))
        self._write(written)
        if len(outputs) < len(batch):
            return None
        self._replay.pass_over(batch)
        return outputs
