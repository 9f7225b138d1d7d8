"""Keeps a call until a person has decided.

holds       the life of a hold
places      how a principal's tenants share `approvals.max_open`
quorum      who may decide one, and when enough of them have
fates       what became of a call that was approved
approvals   where people decide, and requests wait
"""
