"""The record: its events, what is removed from them, the chain that links them, and where they are written.

Nothing here decides or stores. `state` commits each event together with the decision that it records.

events, sanitise   what is recorded, and what is taken out first
fields             what each field of an event means
figures            what each event adds to a count or a cost
chain, keys        the lines that vouch for each other, and the keys that sign and seal
schema, ocsf       the two formats
sink, sinks        what a sink is asked, and each kind
diagnostics        the operator's own log, on stderr
streams            writing to a reader that may be stuck or gone
"""
