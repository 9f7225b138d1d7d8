# METADATA
# title: An MCP server's tools
# description: |
#   Which of them it keeps, the callers that those share, and whether it must ask before each call.
#
#   `server.tools` are the tools that the application names or, if it names none, those that the policy does. Each has
#   the server's own name for it as `member`. One without stands for whatever a glob in the policy matches.
package standard.members

import data.policy
import data.standard.grants
import data.standard.verdict

refusal := _finding("tools.listed", "has no tool that the policy opens to this client") if {
	_open == []
} else := _finding("tools.unasked", "cannot ask before a call, so the policy must list its tools by name") if {
	not _server.can_ask
	_unlistable
	_needs_a_say
} else := _finding("tools.unasked", "cannot ask before a call, and the policy needs a say on each of its tools") if {
	_granted == []
}

names := null if {
	_unlistable
} else := [tool.member | some tool in _granted]

default ask := false

ask if {
	_server.can_ask
	_needs_a_say
}

cuts := array.concat(
	[_closed(tool) | _server.names_members; some tool in _server.tools],
	[_unasked(tool) | not _server.can_ask; some tool in _open; _judged(policy.tools[tool.entry])],
)

# METADATA
# description: Why each declared caller that is not shared is closed to the server.
closed[caller] := reasons[0] if {
	some caller in grants.declared.callers
	reasons := [grants.caller_refusal(tool, caller) | some tool in _granted]
}

# METADATA
# description: Who may have made a call that names no caller.
possible_callers := [] if {
	grants.declared.fixed_callers
	_shared != grants.declared.callers
} else := _shared

_server := grants.declared.server

_open := [tool | some tool in _server.tools; not _closed(tool)]

_granted := _open if {
	_server.can_ask
} else := [tool | some tool in _open; not _judged(policy.tools[tool.entry])]

_shared := [caller |
	some caller in grants.declared.callers
	[tool | some tool in _open; grants.caller_refusal(tool, caller)] == []
]

_closed(tool) := reason if {
	reason := grants.unlisted(tool)
} else := verdict.deny("CALLER_NOT_ALLOWED", "tools.callers", words) if {
	policy.tools[tool.entry].callers == []
	words := ["The tool `", tool.name, "` has no `callers` in the policy."]
}

_unlistable if {
	some tool in _open
	not tool.member
}

_needs_a_say if {
	some tool in _open
	_judged(policy.tools[tool.entry])
}

# With no list to send upstream, only a say on each call keeps the other tools out.
_needs_a_say if {
	_unlistable
	not _every_name_open
}

_every_name_open if {
	_server.catch_all
	count(_open) == count(_server.tools)
}

_judged(entry) if object.get(entry, "effect", "write") != "read"

_judged(_) if policy.own_call_rules

_judged(entry) if grants.checked_first(entry) != []

_judged(entry) if {
	some setting in ["max_calls", "cost_usd", "sha256"]
	entry[setting]
}

_unasked(tool) := verdict.deny("TOOL_NOT_ALLOWED", "tools.unasked", [
	"The policy needs a say on each call of `", tool.name,
	"`, and its server cannot be made to ask.",
])

_finding(rule, words) := verdict.deny(
	"TOOL_NOT_ALLOWED",
	rule,
	["The server `", grants.declared.name, "` ", words, "."],
)
