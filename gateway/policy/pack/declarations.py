"""The facts that Rego is shown about a declared tool. Beyond the first five, each is there only where it applies."""

from gateway.facts.hosts import listed_host
from gateway.model.items import Json
from gateway.model.names import mcp_name
from gateway.model.tools import McpServer, Network, Tool
from gateway.policy.language.globs import Keys
from gateway.policy.language.members import Listing, listing
from gateway.policy.language.spec import Spec
from gateway.policy.pack.found import url_facts

MAX_NAME = 256
"""This is far above what the API accepts. Names go into messages, and those into caches and logs."""


class Declarations:
    def __init__(self, spec: Spec, keys: Keys) -> None:
        self._keys = keys
        self._pinned = {key for key, entry in spec.tools.items() if entry.sha256}
        self._listings = {label: listing(spec.tools, label) for label in spec.mcp_servers}

    def tool(self, tool: Tool) -> dict[str, Json]:
        key = None if tool.kind == "mcp" else self._keys.resolve(tool.name)
        facts: dict[str, Json] = {
            "name": tool.name[:MAX_NAME],
            "kind": tool.kind,
            "callers": tool.callers,
            "has_output_schema": tool.output_schema is not None,
            "entry": key,
        }
        if key in self._pinned:
            facts["sha256"] = tool.sha256
        if tool.fixed_callers:
            facts["fixed_callers"] = True
        if tool.hosted:
            facts["hosted"] = True
        if tool.network:
            facts["network"] = _network(tool.network)
        if tool.skills:
            facts["skills"] = tool.skills
        if tool.server:
            facts["server"] = self._server(tool, tool.server)
        return facts

    def called_member(self, name: str, declared: Tool, seen: Tool | None) -> dict[str, Json]:
        """The tool that an MCP call names. `offered` is whether the application's declaration includes it."""
        facts = self._member(name, self._keys.resolve(name), declared)
        if (server := declared.server) is None:
            facts["offered"] = False
        elif server.members is None:
            facts["offered"] = name.rpartition(".")[0] + "." == mcp_name("", server.label)
        else:
            facts["offered"] = any(name == mcp_name(member, server.label) for member in server.members)
        if seen is not None:
            facts["sha256"] = seen.sha256
        return facts

    def _server(self, tool: Tool, server: McpServer) -> dict[str, Json]:
        listed = self._listings.get(server.label, Listing()) if server.members is None else Listing(server.members)
        names = {member: mcp_name(member, server.label) for member in listed.names}
        tools = [self._member(name, self._keys.resolve(name), tool) | {"member": own} for own, name in names.items()]
        addresses: dict[str, Json] = {"connectors": server.connector, "tunnels": server.tunnel}
        addresses["hosts"] = None if server.url is None else url_facts(server.url)
        return {
            "label": server.label,
            "addresses": {kind: address for kind, address in addresses.items() if address is not None},
            "can_ask": server.can_ask,
            "names_members": server.members is not None,
            "tools": tools + [self._member(glob, self._keys.resolve(glob), tool) for glob in listed.globs],
            "catch_all": listed.catch_all,
        }

    @staticmethod
    def _member(name: str, key: str | None, server: Tool) -> dict[str, Json]:
        return {"name": name[:MAX_NAME], "kind": "mcp_tool", "callers": server.callers, "entry": key}


def _network(network: Network) -> dict[str, Json]:
    hosts = None if network.hosts is None else [_host(written) for written in network.hosts]
    return {"kind": network.kind, "hosts": hosts, "settable": network.settable, "container": network.container}


def _host(written: str) -> dict[str, Json]:
    if (found := listed_host(written)) is None:
        return {"written": written}
    host, port = found
    return {"written": written, "host": host, "port": "" if port is None else str(port)}
