"""A declared tool, and what policy leaves of it."""

from typing import Any, Literal

from msgspec import Struct

Caller = Literal["direct", "programmatic", "unknown"]

ToolKind = Literal["function", "custom", "programs", "builtin", "mcp", "mcp_tool", "reference", "unknown"]
"""`programs` switches Programmatic Tool Calling on. `mcp` is a server, and `mcp_tool` one entry of a server's own list.
A `reference` names a tool whose definition the gateway has not seen."""


class Network(Struct, frozen=True, kw_only=True):
    """Where a hosted tool may connect."""

    kind: Literal["container", "search"]
    hosts: tuple[str, ...] | None = None
    """The hosts that it may reach. None means any host."""
    settable: bool = True
    """False where the request has no way to say it, as for a container that already exists."""
    container: str | None = None
    """The id of such a container."""


class Selection(Struct, frozen=True, kw_only=True):
    """Some of an MCP server's tools. With neither field, all of them."""

    names: tuple[str, ...] | None = None
    read_only: bool | None = None

    def holds(self, name: str, read_only: bool | None) -> bool | None:
        """Returns whether the tool is selected, or None if that depends on a `read_only` that is not known."""
        if self.names is not None and name not in self.names:
            return False
        return True if self.read_only is None else None if read_only is None else read_only == self.read_only


class McpServer(Struct, frozen=True, kw_only=True):
    label: str
    url: str | None = None
    connector: str | None = None
    tunnel: str | None = None
    """A server that has none of the three is one that the gateway cannot place, such as a command."""
    members: tuple[str, ...] | None = None
    """The tools that the application allows, by the server's own names. None is all."""
    can_ask: bool = True
    """Whether the API can be made to ask before each call."""
    always: Selection | None = Selection()
    never: Selection | None = None
    """`always` and `never` are the tools for which the application does, and does not, wish to be asked."""

    def asks_application(self, name: str, read_only: bool | None) -> bool:
        if self.always and self.always.holds(name, read_only) is not False:
            return True
        return self.never is not None and not self.never.holds(name, read_only)


class Tool(Struct, frozen=True, kw_only=True):
    """One declared tool. A namespace is one `Tool` for each of its members."""

    name: str
    """As `policy.yaml` spells it: `get_sales`, `crm.get_user`, `builtin:shell`, `mcp:tickets`, `mcp:tickets.search`."""
    kind: ToolKind
    sha256: str
    """A policy pins this hash of the definition, less its credentials, its callers and how it is loaded."""
    callers: tuple[Caller, ...] = ("direct",)
    fixed_callers: bool = False
    """The API has no way to cut `callers` down, and its calls name none."""
    description: str | None = None
    parameters: Any = None
    output_schema: Any = None
    hosted: bool = False
    """Upstream runs it, so its calls cannot be judged first."""
    network: Network | None = None
    skills: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """The models that its definition tells upstream to run for it."""
    server: McpServer | None = None
    read_only: bool | None = None
    """What an MCP server says of its own tool. No verdict rests on it."""

    @property
    def key(self) -> tuple[str, tuple[Caller, ...]]:
        """Two declarations with one key get one decision."""
        return self.sha256, self.callers


class Grant(Struct, frozen=True, kw_only=True):
    """What a tool keeps. With no caller it is removed."""

    callers: tuple[Caller, ...] = ()
    hosts: tuple[str, ...] | None = None
    """The hosts that a tool with a `Network` may reach. None leaves them as they were declared."""
    skills: tuple[str, ...] = ()
    members: tuple[str, ...] | None = None
    """The tools that an MCP server keeps, by its own names. None leaves them as they were declared."""
    ask: bool = False
    """The server must ask before each call, because policy needs a say."""

    def covers(self, other: "Grant") -> bool:
        """Whether this allows all that the other does."""
        pairs = [(getattr(self, name), getattr(other, name)) for name in ("callers", "hosts", "skills", "members")]
        fits = all(mine is None or (theirs is not None and set(theirs) <= set(mine)) for mine, theirs in pairs)
        return not other.callers or (fits and (other.ask or not self.ask))
