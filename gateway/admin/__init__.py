"""The operators' listener: health, metrics, the approval API and the console.

It never carries an application's traffic. It reads the store, and changes it only through the guard.

app, headers      the routes put together, and the headers on every answer
health, metrics   what needs no login;  access: who is asking, for the rest
api, console      holds and programs, as JSON and as pages;  queries: what both read from the store
bodies            what an approver sends, and JSON answers
conversations     the API for conversations and events;  search: what it and the console read
overview          what is waiting, what was denied, what it cost, and health
limits            what is used of each limit
blocks            the API for blocks;  refusals: the record of what was refused
"""
