"""A tool's name, as `policy.yaml` spells it."""

DELEGATION = "builtin:multi_agent"
"""The tool that stands for an agent's power to start subagents."""
CODE_EXECUTION = "builtin:code_execution"
"""Anthropic's programs tool. It needs an entry only to be given skills."""

_IN_NAMESPACE = str.maketrans({"%": "%25", ":": "%3A"})
_IN_NAME = {**_IN_NAMESPACE, ord("."): "%2E"}


def tool_name(name: str, namespace: str | None = None) -> str:
    """Separators inside a name are escaped, so that no function can pose as `crm.get_user` or `builtin:shell`."""
    name = name if name.isidentifier() else name.translate(_IN_NAME)
    return f"{namespace.translate(_IN_NAMESPACE)}.{name}" if namespace else name


def mcp_name(name: str, label: str) -> str:
    """Returns the name of one tool of the MCP server with this label."""
    return f"mcp:{tool_name(name, label)}"


def inner_call_id(carrier: str, number: int | str) -> str:
    """A call that is read from a program's source goes by the id of the call that carries the program."""
    return f"{carrier}#{number}"
