"""A strict stand-in for the hosted APIs. Its model follows a script, but its programs really run.

    server    the list of routes;  listening: puts it on a socket;  script: what the model does
    endpoint  makes a route of a handler;  response_routes, conversation_routes, websocket, steering: the handlers
    service   the life of a response (job);  store: what is held;  record: what tests read
    request, shapes   the body and its items;  catalog, tools, mcp: what it declares;  history, pairing: the rules
    model     finds its place in the script from the history alone, and produces what comes next
    programs  re-runs a program in the sandbox against the outputs recorded so far (replay)
    issuing   makes new calls;  hosted: those that the service runs;  kinds: the table of their types
    items, response, events, item_events   what goes back, as JSON or as a stream;  errors: a refusal
    seals, compaction   opaque tokens, and a history sealed in one
    chat, agents, messages   the other APIs;  checks, pages: what all four share

It imports nothing from the rest of `gateway`, so that one misreading of the protocol cannot hide in both.
"""

from gateway.simulator.listening import Listener, serving
from gateway.simulator.script import Script
from gateway.simulator.server import Simulator

__all__ = ["Listener", "Script", "Simulator", "serving"]
