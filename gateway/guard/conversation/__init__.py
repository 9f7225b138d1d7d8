"""Remembers what each application was shown, and recognises it when it comes back.

conversation          what is known of one request's conversation
history               its items, sorted by kind
anchors, stored       the keys by which an item, a response or a program is known
matching, quotes      a history's items, and the calls that its messages quote, matched with their records
phrases               a stock phrase whose question was trimmed away
runs, lineage, naming         which run a request belongs to, and what the log is told of where its labels come from
recorder, restoring   a reply written down, and its hidden calls put back
sources, tracing      where the values of one branch came from, and a value looked up in that
own_words             what in a message its sender wrote
mcp_approvals         an MCP approval is used once
askers                who asked for each run, response, conversation and session
archive, owners       later reads of what upstream stores, and who may make them
"""
