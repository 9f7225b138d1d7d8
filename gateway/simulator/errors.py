"""A request that the hosted API would refuse."""

from typing import Any, TypeVar

T = TypeVar("T")


class Rejected(Exception):
    def __init__(self, message: str, param: str | None = "input", code: str | None = None, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
        self.envelope: dict[str, Any] = {
            "error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}
        }


def find(held: dict[str, T], key: str, noun: str) -> T:
    if key not in held:
        raise Rejected(f"No {noun} found with id '{key}'.", None, "not_found", 404)
    return held[key]
