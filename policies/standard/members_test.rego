package standard.members_test

import data.standard.members

test_a_read_needs_no_say if _review(["read"], {}) == {"names": ["read"], "ask": false, "cuts": 0}

test_a_write_or_a_limit_needs_a_say if {
	every name in ["write", "counted", "once"] {
		_review(["read", name], {}).ask
	}
}

test_own_rules_need_a_say if _review(["read"], {}).ask with data.policy.own_call_rules as true

test_a_closed_tool_is_cut if _review(["shut", "read", "unlisted"], {}) == {"names": ["read"], "ask": false, "cuts": 2}

test_filling_in_is_no_cut if _review(["shut", "read"], {"names_members": false}).cuts == 0

test_an_open_catch_all_needs_no_say if _review(["*"], {"catch_all": true}) == {"names": null, "ask": false, "cuts": 0}

test_another_glob_needs_a_say if _review(["*"], {}).ask

test_a_catch_all_with_a_hole_needs_a_say if _review(["*", "shut"], {"catch_all": true}).ask

test_what_cannot_be_asked_about_is_cut if {
	_review(["write", "read"], {"can_ask": false}) == {"names": ["read"], "ask": false, "cuts": 1}
}

test_a_server_with_no_open_tool_is_refused if _refused(["shut"], {}) == "tools.listed"

test_a_server_that_cannot_ask_may_be_refused if {
	every names in [["write"], ["*"]] {
		_refused(names, {"can_ask": false}) == "tools.unasked"
	}
}

test_a_server_with_something_left_is_not_refused if {
	not _refused(["*"], {})
	not _refused(["write", "read"], {"can_ask": false})
	not _refused(["*"], {"can_ask": false, "catch_all": true})
}

test_callers_must_be_shared if {
	tool := _server(["read", "write"], {})
	refusal := members.closed.programmatic with input.tool as tool with data.policy.tools as _tools
	contains(refusal.message, "`write`")
	members.possible_callers == ["direct"] with input.tool as tool with data.policy.tools as _tools
}

test_fixed_callers_are_all_or_none if {
	tool := object.union(_server(["write"], {}), {"fixed_callers": true})
	members.possible_callers == [] with input.tool as tool with data.policy.tools as _tools

	shared := object.union(tool, {"callers": ["direct"]})
	members.possible_callers == ["direct"] with input.tool as shared with data.policy.tools as _tools
}

_both := ["direct", "programmatic"]

_tools := {
	"read": {"callers": _both, "effect": "read"},
	"*": {"callers": _both, "effect": "read"},
	"counted": {"callers": _both, "effect": "read", "max_calls": 0},
	"once": {"callers": _both, "effect": "read", "once": true},
	"write": {"callers": ["direct"]},
	"shut": {"callers": []},
}

_server(names, change) := {"name": "mcp:s", "callers": _both, "server": object.union(server, change)} if {
	tools := [object.union(tool, {"member": name | name != "*"}) |
		some name in names
		tool := {"name": name, "entry": name, "kind": "mcp_tool", "callers": _both}
	]
	server := {"can_ask": true, "names_members": true, "catch_all": false, "tools": tools}
}

_review(names, change) := review if {
	tool := _server(names, change)
	review := {"names": members.names, "ask": members.ask, "cuts": count(members.cuts)} with input.tool as tool
		with data.policy.tools as _tools
}

_refused(names, change) := refusal.rule if {
	tool := _server(names, change)
	refusal := members.refusal with input.tool as tool with data.policy.tools as _tools
}
