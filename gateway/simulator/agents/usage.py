"""Token usage, estimated from the length of what the model read and wrote."""

from dataclasses import dataclass

from gateway.simulator.items import CHARACTERS_PER_TOKEN, TOKENS_PER_REASONING, Item


@dataclass(frozen=True)
class Usage:
    read: int = 0
    written: int = 0
    reasoning: int = 0

    @classmethod
    def of(cls, read: str, written: str, reasoned: bool) -> "Usage":
        reasoning = TOKENS_PER_REASONING if reasoned else 0
        return cls(_tokens(read), _tokens(written) + reasoning, reasoning)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.read + other.read, self.written + other.written, self.reasoning + other.reasoning)

    def shown(self) -> Item:
        return {
            "input_tokens": self.read,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": self.written,
            "output_tokens_details": {"reasoning_tokens": self.reasoning},
            "total_tokens": self.read + self.written,
        }


def _tokens(text: str) -> int:
    return 1 + len(text) // CHARACTERS_PER_TOKEN
