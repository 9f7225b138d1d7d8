"""This package stops a client, a tenant, a user or a tool on every replica, on an operator's word.

in_force    the blocks that hold now, and what each one covers
editor      who may add and lift one, and what that does to pending holds
"""
