"""The shape of each input item, checked so that the other modules can index into it. Null is the same as unset."""

from typing import Any

from gateway.simulator.checks import Shape, check_one_of, check_shape, refuse_field
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item

_ANY_ITEM: Shape = {"type": str, "id": str, "call_id": str, "caller": dict, "namespace": str, "encrypted_content": str}
_MCP_CALL: Shape = {"id": str, "server_label": str, "name": str, "arguments": str}
_REQUIRED: dict[str, Shape] = {
    "message": {"role": str, "content": (str, list)},
    "program": {"id": str, "call_id": str, "code": str, "fingerprint": str},
    "program_output": {"call_id": str, "result": str, "status": str},
    "additional_tools": {"tools": list},
    "item_reference": {"id": str},
    "compaction": {"encrypted_content": str},
    "function_call": {"call_id": str, "name": str, "arguments": str},
    "function_call_output": {"call_id": str, "output": (str, list)},
    "custom_tool_call": {"call_id": str, "name": str, "input": str},
    "custom_tool_call_output": {"call_id": str, "output": (str, list)},
    "shell_call": {"call_id": str, "action": dict},
    "shell_call_output": {"call_id": str, "output": list},
    "local_shell_call": {"call_id": str, "action": dict},
    "local_shell_call_output": {"output": str},
    "apply_patch_call": {"call_id": str, "operation": dict, "status": str},
    "apply_patch_call_output": {"call_id": str, "status": str},
    "computer_call": {"call_id": str},
    "computer_call_output": {"call_id": str, "output": dict},
    "tool_search_output": {"tools": list},
    "mcp_list_tools": {"id": str, "server_label": str, "tools": list},
    "mcp_approval_request": _MCP_CALL,
    "mcp_approval_response": {"approval_request_id": str, "approve": bool},
    "mcp_call": _MCP_CALL,
    "code_interpreter_call": {"id": str, "container_id": str},
    "web_search_call": {"id": str},
    "file_search_call": {"id": str, "queries": list},
    "image_generation_call": {"id": str},
}
_OPTIONAL: dict[str, Shape] = {
    "apply_patch_call_output": {"output": str},
    "configuration_update": {"tools": dict},
    "mcp_approval_response": {"reason": str},
    "mcp_call": {"approval_request_id": str, "output": str},
}
_WITHOUT_CALLER = ("local_shell_call_output", "computer_call_output", "tool_search_output")


def as_items(given: Any) -> list[Any]:
    """A string stands for one message from the user."""
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given or [])


def read_item(given: Any, where: str) -> Item:
    """The item, with its `type` spelled out."""
    check_shape(given, where, optional=_ANY_ITEM)
    item = {**given, "type": given.get("type") or ("message" if given.get("role") else "item_reference")}
    check_shape(item, where, _REQUIRED.get(item["type"]), _OPTIONAL.get(item["type"]))
    if item["type"] in _WITHOUT_CALLER:
        refuse_field(item, where, "caller")
    if item.get("caller"):
        from_program = item["caller"].get("type") == "program"
        check_shape(item["caller"], f"{where}.caller", required={"caller_id" if from_program else "type": str})
    _check_contents(item, where)
    return item


def _check_contents(item: Item, where: str) -> None:
    match item["type"]:
        case "message" | "function_call_output" | "custom_tool_call_output":
            name = "content" if item["type"] == "message" else "output"
            for n, part in enumerate(item[name] if isinstance(item[name], list) else []):
                check_shape(part, f"{where}.{name}[{n}]", required={"type": str}, optional={"text": str})
        case "shell_call_output":
            for n, part in enumerate(item["output"]):
                _check_command_output(part, f"{where}.output[{n}]")
        case "local_shell_call_output" if not item.get("id"):
            check_shape(item, where, required={"call_id": str})
        case "apply_patch_call_output":
            check_one_of(item["status"], f"{where}.status", "completed", "failed")
        case "computer_call_output":
            check_one_of(item["output"].get("type"), f"{where}.output.type", "computer_screenshot")
        case "mcp_list_tools":
            for n, tool in enumerate(item["tools"]):
                check_shape(tool, f"{where}.tools[{n}]", {"name": str, "input_schema": object}, {"annotations": dict})
        case "mcp_approval_response" if item["approve"] and item.get("reason"):
            raise Rejected("A 'reason' cannot be given when 'approve' is true.", f"{where}.reason", "invalid_value")
        case "configuration_update" if all(item.get(name) is None for name in ("reasoning", "text", "tools")):
            raise Rejected(f"'{where}' needs one of 'reasoning', 'text' and 'tools'.", where, "invalid_value")


def _check_command_output(part: Any, where: str) -> None:
    check_shape(part, where, required={"stdout": str, "stderr": str, "outcome": dict})
    check_one_of(part["outcome"].get("type"), f"{where}.outcome.type", "exit", "timeout")
    if part["outcome"]["type"] == "exit":
        check_shape(part["outcome"], f"{where}.outcome", required={"exit_code": int})
