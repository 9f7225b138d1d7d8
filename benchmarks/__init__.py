"""What the gateway costs, beside other proxies in the same run. `docs/performance.md` gives the method.

The rig:
workloads    what is sent and answered
contenders   the gateway and the pass-through, and the check of the gateway's verdicts
peers        nginx and LiteLLM
servers      runs the pass-through, or the canned `upstream`
running      starts a server and reads its meters
client       sends requests and checks the replies
probe        times another client's small requests
measure      has the servers take turns
metering     runs a command and reads its meters

The parts, which `__main__` lists. Each takes a `Run`, and returns an `Outcome` with its own targets:
comparing    one workload through every proxy
variants     its further rows for the gateway
neighbours   a stream beside large requests
stalls       very large inputs, which `large_inputs` scripts
overload     input past a limit, a greedy client, and steady load
growth       more calls, history, tools and stored programs
limits       more keys of a limit
sources      tracing where values came from
footprint    start, idle and open streams
holds        compares a gateway that has holds open with one that has none
logs         writes a long audit log, and has learn and replay read it
verifying    the same for audit verify
reporting    the same for audit report

The output:
results      what a part returns, which is also the saved JSON
report       as text and Markdown
summary      in brief, for the docs
chart        as SVG
publish      from the saved JSON into the docs

Apart from these:
protection   what a policy stops, and how often it asks a person
"""
