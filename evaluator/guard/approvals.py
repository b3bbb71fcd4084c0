"""A person's approval covers one exact call, once, and for a limited time."""

import json
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from evaluator.base.text import sha256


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


def call_hash(tool: str, args: object) -> str:
    return sha256(json.dumps([tool, args], sort_keys=True, separators=(",", ":")))


class Approvals:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._given_at: dict[str, float] = {}

    def is_fresh(self, given_at: float) -> bool:
        return time.monotonic() - given_at < self._seconds

    def grant(self, tool: str, args: object) -> None:
        self._given_at = {call: at for call, at in self._given_at.items() if self.is_fresh(at)}
        self._given_at[call_hash(tool, args)] = time.monotonic()

    def take(self, tool: str, args: object) -> bool:
        given_at = self._given_at.pop(call_hash(tool, args), None) if self._given_at else None
        return given_at is not None and self.is_fresh(given_at)
