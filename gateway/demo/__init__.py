"""`ptc-gateway demo`: an ordinary SDK application, a real gateway and the simulator, all on loopback.

    policy/       what the gateway enforces;  script.yaml: the programs that the simulated model writes
    application   the tools and the tool loop; it knows nothing of the gateway but its base URL
    scenes        what the user asks; a new scene is a row there and a turn in the script
    servers       starts and stops the simulator and the gateway;  record: reads the audit file
    approver      lets a person decide a hold, or stands in for one
    tour          plays the scenes;  view: draws them

It uses the gateway as an operator would, through its command line and its audit file.
"""

from pathlib import Path

POLICY = Path(__file__).parent / "policy"
SCRIPT = Path(__file__).parent / "script.yaml"
