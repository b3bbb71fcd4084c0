"""A person's approval covers one exact call, once, and for a limited time."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ApprovalRequest:
    tool: str
    args: Mapping[str, Any]
    rules: tuple[str, ...]
    advice: str
    call_hash: str
    conversation: str


# Only True approves.
Approver = Callable[[ApprovalRequest], bool | Awaitable[bool]]


class Approvals:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._given_at: dict[str, float] = {}

    def is_fresh(self, given_at: float) -> bool:
        return time.monotonic() - given_at < self._seconds

    def __bool__(self) -> bool:
        return bool(self._given_at)

    def grant(self, call_hash: str) -> None:
        self._given_at = {call: at for call, at in self._given_at.items() if self.is_fresh(at)}
        self._given_at[call_hash] = time.monotonic()

    def take(self, call_hash: str) -> bool:
        given_at = self._given_at.pop(call_hash, None)
        return given_at is not None and self.is_fresh(given_at)
