"""What the events' fields mean, for the published schema and the manual. A name means the same in every event.

Fields that are explained together share an entry. One whose name says it all has none.
"""

Meanings = dict[tuple[str, ...], str]

COMMON: Meanings = {
    ("principal",): "The client.",
    ("user", "tenant", "conversation_id"): "Who asked, as the application says.",
    ("conversation_key",): "The gateway's own name for the conversation. If made from an id, it changes with the "
    "secret.",
    ("api",): "`responses`, `chat`, `agents` or `messages`.",
    ("request_id",): "The response's `x-ptc-gateway-request-id`.",
    ("run_id",): "One user turn, across its requests.",
    ("policy_revision",): "A hash of the rules and policy in force.",
    ("enforced",): "False where the mode, tool or rule only observes. The verdict is then what would have happened.",
    ("program_id", "program_sha256"): "The id of the program's own call, and its source's hash. Either finds its whole "
    "history.",
    ("verdict",): "`allow`, `deny`, `hold` or `stop`. An allowed call was released, which does not prove that it ran.",
    ("code",): "Why it was denied, held or narrowed, and null for a plain `allow`. For an observed call, what policy "
    "would have objected to.",
    ("rules",): "The rules that objected or held, the deciding one first.",
    ("caller",): "`direct`, `programmatic`, or `unknown` where the API names none.",
    ("arguments",): "One string of JSON.",
    ("origins",): "A string of JSON from each argument's path to where its value was seen: `user`, `system` or "
    "`tool:NAME`. An array's items are added, as `to[1]`, if they differ. It is set in observe mode or when the policy "
    "uses sources, and omits paths past 16 KiB.",
    ("labelled_destination",): "The call is a write, and only labelled results that do not vouch gave one of its "
    "addresses, links or `from` values.",
    ("answerable",): "False if upstream cannot be told of a denial, which makes it a stop.",
    ("approval_id",): "The `call_id` of the MCP approval request behind this call. The two count as one.",
    ("program_calls", "run_calls", "run_cost_usd"): "The budget used so far.",
    ("tool_cost_usd",): "The tool's `cost_usd` if the call was released or hosted, and otherwise 0.",
    ("cost_usd",): "The cost of usage, or null with no price. A program's includes its tools'.",
    ("hosted_cost_usd",): "The part of `cost_usd` for searches and generated images.",
    ("estimated",): "Upstream has not reported all of the usage.",
    ("summed",): "The usage covers many requests, as on the Agents API.",
    ("adopted",): "The program came in a history, and the store had no record of it.",
    ("by_client",): "The client runs the program, as Codex does.",
    ("stopped_by",): "The operator who stopped the program.",
    ("source",): "The redacted source, up to 65,536 characters, if it is logged.",
    ("shape_sha256", "source_tools", "source_hosts"): "A hash that ignores layout, and what the source names. The "
    "source is parsed, up to 128 KiB, only in observe mode or for your own rules, `programs.forbid`, `hosts` or "
    "`listed_tools_only`. Otherwise the hash is null and the lists are empty.",
    ("source_traits",): "Any of `parsed`, `computed_access`, `calls_in_loops`, `unbounded_loops` and `dynamic_code`.",
    ("tools",): "The tools called, in order. After 100 calls, only new names are added.",
    ("calls", "denied_calls"): "How many calls were released, and how many were not.",
    ("status",): "A response has upstream's, `aborted` if the application left, or `broken`. A program is `completed`, "
    "`incomplete`, `stopped`, or `abandoned` after an idle day.",
    ("result_digest",): "A keyed digest of the result.",
    ("redacted",): "Policy took something out of the result, after its size and digest were taken.",
    ("labels",): "The labels that the result puts on the conversation.",
    ("batch_id",): "The holds of one response share it.",
    ("outcome",): "`approved`, `rejected`, `expired` or `abandoned`.",
    ("duration_ms",): "A hold's wait, the time since a result's call was released, upstream's time for a response, or "
    "a program's wall time less holds.",
    ("changes",): "Up to 200 lines that say what changed. They quote only numbers and booleans.",
    ("first_sequence", "last_sequence"): "Every event that a gap lost lies within these.",
    ("dropped",): "How many events the gap's `sinks` lost, counting a batch that may yet arrive.",
}

FOR_REPLAY: Meanings = {
    ("labels_from",): "Where the run takes labels from, whatever labels the policy gives, on its first event and "
    "whenever that changes. `run:ID` is that run's labels, and its own id means that it was already under way. "
    "`conversation:DIGEST` is those of a conversation id or agent's session, which gets the run's too; it is "
    "`new:DIGEST` the first time. `text:ID@TIME,...` is those that all these runs had when they wrote one message, at "
    "these Unix times. `tool:NAME` is those of a result whose call the gateway did not see. `unknown` is history with "
    "no record, and `cut` means more than the 200 runs, texts and tools listed.",
    ("sources",): "`origins` in full, as a string of JSON of at most 16 KiB: from each path to an object for each of "
    "its texts and numbers, in order, or null past a cap. `seen` has the value's places, and `links` those of each "
    "link in it. `tool:NAME#FIELD` is a whole field of a JSON result, as `vouches` names it, with `*` for a key that "
    "may be data. `tool:NAME` is a word or link elsewhere in the result, or in one that cannot vouch.",
    ("result_form",): "In observe mode: `empty`, `numbers`, `values` (JSON with short texts), `free_text` (JSON with "
    "prose) or `not_json`.",
}

DECLARATION: Meanings = {
    ("kind",): "`function`, `custom`, `programs`, `builtin`, `mcp` (a server), `mcp_tool`, `reference` (a name with no "
    "definition) or `unknown`. The first three have no fields of a network, container, skill or server.",
    ("hosted",): "Upstream runs the tool.",
    ("fixed_callers",): "The tool's callers cannot be narrowed.",
    ("has_output_schema",): "The tool declares a schema for its results.",
    ("parameters",): "In observe mode, the paths of the declared arguments, unless there are over 200.",
    ("request_model", "request_store"): "As in the request that declared the tool.",
    ("follows",): "The response, conversation or call that the request builds on. It is empty for a history with no "
    "such id, and null with no history.",
    ("network_kind",): "`search` or `container`.",
    ("network_hosts",): "The hosts that the tool may reach, or null for any.",
    ("network_settable",): "The request can set those hosts.",
    ("container", "skills"): "The existing container, and the skills, that the tool names.",
    ("granted_hosts", "granted_skills"): "What the policy left of the tool's hosts and skills.",
    ("server_host",): "An MCP server's `host:port`, and never its URL, whose path may be a credential. It is empty if "
    "the URL has no plain host.",
    ("server_connector", "server_tunnel"): "Where an MCP server with no URL is.",
    ("server_tools",): "The tools that the request allows the server, or null for all.",
    ("server_can_ask",): "The server can be made to ask before each call.",
}
"""These too are for `policy learn` and `policy replay`."""

MEANINGS = {name: text for names, text in (COMMON | FOR_REPLAY | DECLARATION).items() for name in names}
