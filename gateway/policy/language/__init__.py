"""This package reads and checks policy.yaml. It knows nothing of engines, and judges no call.

spec, matchers, section            its keys, the constraints on an argument, and what all its mappings share
values, entries                    its scalar values, and the checks that span entries
variants                           a tool's list of entries, by principal
families, globs, members, lists    its tool keys and its lists, indexed
"""
