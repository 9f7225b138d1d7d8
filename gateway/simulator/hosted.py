"""The calls that the service runs itself. Nothing runs for real: each gives a canned output."""

from gateway.simulator import kinds
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Call, Item, new_id, program_id_of
from gateway.simulator.script import Script
from gateway.simulator.tools import Toolbox

_CANNED: dict[str, Item] = {
    "code_interpreter": {"outputs": [{"type": "logs", "logs": "simulated"}]},
    "web_search": {"results": [{"type": "text_result", "url": "https://example.com/", "snippet": "simulated"}]},
    "file_search": {"results": [{"file_id": "file_simulated", "filename": "a.txt", "score": 1, "text": "simulated"}]},
    "image_generation": {"result": "c2ltdWxhdGVk"},
}


class HostedTools:
    def __init__(self, script: Script, toolbox: Toolbox) -> None:
        self._script = script
        self._toolbox = toolbox

    def take(self, call: Call, call_id: str, program_id: str | None) -> list[Item]:
        """The call's items, of which the last holds its output or asks for an approval."""
        self._check_offered(call)
        item = call.item(call_id, program_id if self._script.hosted_caller else None)
        if call.kind == kinds.MCP:
            return [_approval_request(item) if self._toolbox.needs_approval(call.name) else self._mcp_call(item)]
        if call.kind == kinds.HOSTED_SHELL:
            return [item, _shell_output(item)]
        if call.kind == kinds.HOSTED_TOOL_SEARCH:
            found = self._toolbox.search(item["arguments"])
            output = {"id": new_id("tso"), "type": "tool_search_output", "status": "completed", **call.kind.fixed}
            return [item, {**output, "tools": found}]
        return [item | _CANNED[call.kind.tool]]

    def run_approved(self, history: list[Item]) -> list[Item]:
        approved = {i["approval_request_id"] for i in history if i["type"] == "mcp_approval_response" and i["approve"]}
        due = approved - {item.get("approval_request_id") for item in history if item["type"] == "mcp_call"}
        ran = []
        for request in history:
            if request["type"] == "mcp_approval_request" and request["id"] in due:
                call = Call.read(request)
                self._check_offered(call)
                ran.append(self._mcp_call(call.item("", program_id_of(request)), request["id"]))
        return ran

    def _check_offered(self, call: Call) -> None:
        if not self._script.unruly and call.name not in self._toolbox.offered:
            raise Rejected(f"The call to '{call.name}' cannot run: the request no longer has that tool.", "tools")

    def _mcp_call(self, item: Item, approval_request_id: str | None = None) -> Item:
        item = {**item, "approval_request_id": approval_request_id, "error": None, "output": None}
        if tool := self._script.mcp_servers.get(item["server_label"], {}).get(item["name"]):
            return {**item, "output": tool.text}
        error = {"type": "mcp_protocol_error", "code": -32602, "message": f"Unknown tool: {item['name']}"}
        return {**item, "status": "failed", "error": error}


def _approval_request(call: Item) -> Item:
    fields = {name: value for name, value in call.items() if name != "status"}
    return {**fields, "id": new_id("mcpr"), "type": "mcp_approval_request"}


def _shell_output(call: Item) -> Item:
    commands = call["action"]["commands"]
    succeeded = {"stdout": "simulated", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    return {
        "id": new_id("sho"),
        "type": "shell_call_output",
        "status": "completed",
        **{name: call[name] for name in ("call_id", "caller") if name in call},
        "max_output_length": call["action"]["max_output_length"],
        "output": [succeeded] * (len(commands) if isinstance(commands, list) else 1),
    }
