"""The application's listener: who is asking, which route it is, and the HTTP on both sides of an exchange.

It carries bytes and gives no verdict on a tool or a call. A governed route goes to its handler in `exchange`.

listener, routes, clients     each request's treatment, the table that gives it, and whose request it is
roster, cutoffs               clients and approvers as they reload, and the end of what has lost its right
destinations, custody         each dialect's upstream, and the gateway's own key for it
application, upstream         the two sides of an exchange over HTTP
sockets, application_socket   the same over WebSocket
headers, codings              which headers cross, and compressed bodies
server, handshakes, lobby     the listening socket, and which idle connection gives way to a new one
connections, requests         a connection's HTTP and what it may cost, and each of its requests as ASGI
tls, rotation, egress         certificates, secrets that follow their files, and the way out to upstream
drain                         how the gateway stops
"""
