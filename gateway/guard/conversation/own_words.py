"""What in a message is its sender's own word, and not what a client has put there."""

import re
from collections.abc import Sequence

_INJECTED = re.compile(
    r"<(system-reminder|environment_context|user_instructions|user_shell_command|turn_aborted|subagent_notification"
    r"|local-command-stdout|local-command-stderr|bash-stdout|bash-stderr|task-notification|ide_selection"
    r"|ide_opened_file|conversation history|summary|tool_result|tool_response|function_results|skill)(?=[\s>])",
    re.IGNORECASE | re.ASCII,
)
_RETOLD = re.compile(
    r"\W{0,20}(?:This session is being continued from|Another language model started to solve|AGENTS\.md instructions"
    r"|For context, here is the conversation"
    r"|(?:(?:Here is|Here's|This is|Below is) )?(?:an? |the )?(?:(?:conversation|chat|context) summary"
    r"|summary(?: so far)?\W{0,3}[:\n]|summary of (?:\w+ ){0,3}(?:conversation|chat|messages|turns|history|context)"
    r"|(?:previous|earlier) conversation))",
    re.IGNORECASE,
)
_QUOTED_RESULT = re.compile(r'_id(?:(?<=call_id)|(?<=tool_use_id))\\?": ?\\?"')
"""It begins with fixed letters, which are quick to search for."""


def own_words(parts: Sequence[str]) -> str:
    """Returns a message's text without injected blocks, and without any part that retells or quotes the history."""
    kept = (_without_blocks(part).strip() for part in parts)
    return "\n".join(part for part in kept if part and not (_RETOLD.match(part) or _QUOTED_RESULT.search(part)))


def _without_blocks(text: str) -> str:
    """A block runs to the last tag that could close it, since what it quotes may hold such a tag too."""
    kept, at = [], 0
    while opening := _INJECTED.search(text, at):
        kept.append(text[at : opening.start()])
        closing = f"</{opening[1]}>"
        end = text.rfind(closing, opening.end())
        at = len(text) if end < 0 else end + len(closing)
    return "\n".join([*kept, text[at:]])
