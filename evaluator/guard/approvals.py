"""A person's approval covers one exact call, once, and for a limited time."""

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
