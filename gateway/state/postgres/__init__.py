"""A store that replicas share. Only a gateway whose `state` is a URL imports this.

A transaction's function changes Python objects, so it cannot be run again after a conflict. Advisory locks keep
transactions apart instead. They are always taken in this order, so no two transactions wait on each other:

    everything (shared or not) ─▶ an Agents session ─▶ principals, sorted ─▶ limits ─▶ rows, sorted ─▶ an audit chain

database, pipe   connections, and the statements on one
backend, fleet   transactions for the store, and the heartbeat that joins replicas
"""
