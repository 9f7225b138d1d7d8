"""What the store keeps. These are a stored format: a new field needs a default, and an old one keeps its meaning.

base       what every record has
accounts   what has been used of each budget and limit
runs       runs, conversations, and who asked
programs   programs, their source and their timelines
replies    what an application was given, and what was hidden from it
holds      holds, the responses that wait on them, and operators' blocks
agents     the Agents API's sessions, turns and calls
"""

from gateway.state.records.accounts import Account, Booking, Period, Reservation, Tally, Timed, Use, Window
from gateway.state.records.agents import AgentCall, AgentSession, AgentTurn
from gateway.state.records.base import Record, new_id
from gateway.state.records.holds import Block, Hold, HoldStatus, Vote, Wait
from gateway.state.records.programs import ProgramRecord, ProgramStatus, Source, Step
from gateway.state.records.replies import (
    Checked,
    HiddenBatch,
    HiddenCall,
    Job,
    Progress,
    Reply,
    Round,
    SeenItem,
    Unfinished,
    Used,
)
from gateway.state.records.runs import Attribution, NamedConversation, Run, Tag

__all__ = [
    "Account",
    "AgentCall",
    "AgentSession",
    "AgentTurn",
    "Attribution",
    "Block",
    "Booking",
    "Checked",
    "HiddenBatch",
    "HiddenCall",
    "Hold",
    "HoldStatus",
    "Job",
    "NamedConversation",
    "Period",
    "ProgramRecord",
    "ProgramStatus",
    "Progress",
    "Record",
    "Reply",
    "Reservation",
    "Round",
    "Run",
    "SeenItem",
    "Source",
    "Step",
    "Tag",
    "Tally",
    "Timed",
    "Unfinished",
    "Use",
    "Used",
    "Vote",
    "Wait",
    "Window",
    "new_id",
]
