"""Offline work on policies and audit logs. The serving path never imports it, and it never contacts upstream.

scaffold, presets, schemas     `init`, and the policies and JSON Schemas that it writes
descriptions                   what the docstring under a model's field says
checking, testing, bundling    `policy check`, `test` and `build`
explain, learn, replay         the `policy` commands of those names;  traffic_text: what they print
carried                        the calls in a program that the client runs, for `explain` and `replay`
verifying, reading, set_aside  the `audit` commands
logs, events, obscured         a log as lines and as events, and which parts of a logged call are stand-ins
"""
