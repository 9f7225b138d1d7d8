"""One request, from the application to upstream and back. `loop` is the whole story; the rest carries the bytes.

It joins `wire` to `guard`, and reaches the two parties only through `ports`, so it knows no server and no HTTP client.

route_context, ports, responders   what a route is given, and the ways that a reply travels
faults, disconnect              how an exchange fails, and how long upstream is read once nobody waits
forwarding                      whether upstream took a request, and with it an MCP approval
responses, background, peeking  the Responses API: new responses, and those that upstream stores or is still working on
lists                           stored items, and conversations
socket, lanes                   WebSocket mode
chat, agents, messages          the other APIs
ownership                       each tenant, and under a shared key each principal, reaches only what it made
capacity, threads               each client's share of the connections, the memory and the worker threads
"""
