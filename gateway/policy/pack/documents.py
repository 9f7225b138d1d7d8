"""The input documents: the facts that Rego is shown about a request, tool, program, call or result."""

from functools import partial

from msgspec.structs import asdict

from gateway.facts import jsontext
from gateway.facts.arguments import size_of
from gateway.facts.fields import has_fields
from gateway.facts.recent import Recent
from gateway.facts.schemas import Schema
from gateway.facts.secrets import has_marker
from gateway.model.items import Json
from gateway.model.tools import Tool
from gateway.model.verdicts import CallCase, ProgramFacts, Redaction, ResultCase, Scene
from gateway.policy.client_programs import ClientPrograms
from gateway.policy.language.families import LOCAL_SHELL
from gateway.policy.language.globs import Keys
from gateway.policy.language.spec import Entry, Spec
from gateway.policy.origins import Vouching
from gateway.policy.pack.declarations import MAX_NAME, Declarations
from gateway.policy.pack.found import add_sources, find, once_digest, url_facts
from gateway.policy.pack.lines import CODEX_SHELL

SUBJECT_BYTES = 300
_STATEMENT_BYTES = 10_000
"""Even a short statement of SQL takes a millisecond."""
_LINE_COST = 16
"""A byte of SQL or of a shell line costs about as much as this many others."""
_CACHED_PARTS = 50_000
"""A compiled schema takes about 3 KB for each part."""


class Documents:
    def __init__(self, spec: Spec, keys: Keys | None = None, beside: "Documents | None" = None) -> None:
        """Those of one principal have that principal's `keys`, and share the cache of the documents `beside` them."""
        self.keys = keys or Keys(spec.tools)
        self.declarations = Declarations(spec, self.keys)
        self.vouching = Vouching(spec.tools, self.keys)
        self.client_programs = ClientPrograms(spec.tools, self.keys)
        self._entries = spec.tools
        self._wanted = {key: _wanted(key, entry) for key, entry in spec.tools.items()}
        costly = {
            key: {"sql", "operands", "commands"} & set().union(*own.values()) for key, own in self._wanted.items()
        }
        self._costly = {key: matchers for key, matchers in costly.items() if matchers}
        named = {matchers.same_as.partition(".")[0] for _, matchers in spec.matchers() if matchers.same_as}
        self._request_fields = sorted({"metadata"} | named)
        enforced = [entry for entry in spec.tools.values() if entry.mode != "observe"]
        self._any_redacts = any(entry.redact for entry in spec.tools.values())
        self._every_redaction = Redaction(
            fields=tuple(sorted({field for entry in enforced for field in entry.redact})),
            credentials=bool(spec.results.redact_credentials or any(entry.redact_credentials for entry in enforced)),
        )
        self._schemas: Recent[Schema] = beside._schemas if beside else Recent(_CACHED_PARTS, lambda one: one.parts + 20)

    def scene(self, scene: Scene) -> dict[str, Json]:
        request = scene.request
        fields = {name: request.fields[name] for name in self._request_fields if name in request.fields}
        fields |= {"user": scene.asker.user, "tenant": scene.asker.tenant}
        return {
            "principal": scene.principal,
            "request": fields | {"model": request.model, "store": request.store, "stream": request.stream},
            "run": {"labels": scene.run.labels},
        }

    def call(self, case: CallCase, run_id: str) -> dict[str, Json]:
        """The arguments are shown only through `found`, which is all that the standard pack reads of them."""
        call, arguments, tool = case.call, case.arguments, case.tool
        key = self.keys.resolve(call.tool)
        facts: dict[str, Json] = {
            "tool": call.tool[:MAX_NAME],
            "kind": call.kind,
            "caller": call.caller,
            "entry": key,
            "readable": arguments is not None,
        }
        if tool is not None:
            facts["declaration"] = self.declarations.tool(tool)
            if call.kind == "mcp":
                facts["member"] = self.declarations.called_member(call.tool, tool, case.member)
                tool = case.member
        if case.unproved:
            facts["unproved"] = case.unproved
        if arguments is None or case.problem or call.flaw:
            facts["problem"] = case.problem or call.flaw or "there are none"
        if arguments is not None:
            if problem := self._schema_problem(tool, "parameters", arguments):
                facts["schema_problem"] = problem
            if key is not None:
                assigns = call.tool == LOCAL_SHELL and (bool(arguments.get("env")) or arguments.get("user") is not None)
                assigns |= call.tool.rpartition(".")[2] == CODEX_SHELL and "shell" in arguments
                facts["found"] = find(arguments, self._wanted[key], assigns)
                if case.traces:
                    add_sources(facts["found"], self._wanted[key], partial(self.vouching.facts, case.traces))
                if (
                    has_marker(call.canonical or jsontext.dumps(arguments))
                    if case.has_marker is None
                    else case.has_marker
                ):
                    facts["has_marker"] = True
                if self._entries[key].once:
                    facts["digest"] = once_digest(run_id, call.tool, arguments)
        return {"call": facts, "program": case.program and {"had_denial": case.program.had_denial}}

    def program(self, program: ProgramFacts) -> dict[str, Json]:
        outline = program.outline
        return asdict(outline) | {
            "size": program.size,
            "credentials": program.credentials,
            "urls": [url_facts(url) for url in outline.urls],
            "tools": [{"entries": self._entries_for(name)} for name in outline.tools],
        }

    def work(self, case: CallCase) -> int:
        """Returns how many bytes of plain arguments take as long to judge as this call."""
        size = size_of(case.call)
        matchers = self._costly.get(self.keys.resolve(case.call.tool) or "", ()) if self._costly else ()
        return (_STATEMENT_BYTES if "sql" in matchers else SUBJECT_BYTES) + size * (_LINE_COST if matchers else 1)

    def reads_content(self, case: ResultCase) -> bool:
        return (case.tool is not None and case.tool.output_schema is not None) or self._redacts_fields(case)

    def result(self, case: ResultCase) -> dict[str, Json]:
        facts: dict[str, Json] = {
            "tool": case.tool_name[:MAX_NAME],
            "caller": case.caller,
            "entry": self.keys.resolve(case.tool_name) if case.tool_name else None,
        }
        if not case.tool_name:
            every = self._every_redaction
            facts["of_any_tool"] = {"redact": every.fields, "redact_credentials": every.credentials}
        if problem := self._result_problem(case):
            facts["schema_problem"] = problem
        if self._redacts_fields(case):
            facts["has_fields"] = has_fields(case.result.content, is_text=case.result.is_text)
        return facts

    def redaction_of(self, tool: str) -> Redaction:
        if not tool:
            return self._every_redaction
        key = self.keys.resolve(tool) if self._any_redacts else None
        return Redaction(fields=() if key is None else tuple(self._entries[key].redact))

    def _redacts_fields(self, case: ResultCase) -> bool:
        return not case.result.approves and bool(self.redaction_of(case.tool_name).fields)

    def _entries_for(self, name: str) -> list[str]:
        """A program spells every kind of tool alike."""
        keys = map(self.keys.resolve, (name, f"builtin:{name}", f"mcp:{name}"))
        return [key for key in keys if key is not None]

    def _result_problem(self, case: ResultCase) -> str | None:
        if case.tool is None or case.tool.output_schema is None:
            return None
        if not case.result.is_text:
            return "it is made of parts, not JSON text"
        try:
            value = jsontext.loads(case.result.content.encode())
            jsontext.check_numbers(value)
        except jsontext.Unreadable as error:
            return f"it cannot be read as JSON ({error})"
        return self._schema_problem(case.tool, "output_schema", value)

    def _schema_problem(self, tool: Tool | None, field: str, value: Json) -> str | None:
        if tool is None or (declared := getattr(tool, field)) is None:
            return None
        key = (tool.sha256, field)
        schema = self._schemas.get(key) or self._schemas.put(key, Schema(declared))
        return schema.problem(value)


def _wanted(key: str, entry: Entry) -> dict[str, set[str]]:
    wanted: dict[str, set[str]] = {}
    for location, constraint in entry.constraints():
        for _, matchers in constraint.sides():
            wanted.setdefault(str(location[-1]), set()).update(matchers.model_fields_set - {"optional"})
            if matchers.sql:
                wanted[str(location[-1])].add(f"sql:{matchers.sql.dialect}")
    if key.startswith("builtin:") and "path" in wanted:
        wanted.setdefault("move_to", set()).update(wanted["path"])
    return wanted
