"""What a guard and all its conversations share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from evaluator.guard.approvals import Approver
from evaluator.guard.cache import LruCache
from evaluator.guard.detection import TimedDetector
from evaluator.guard.record.audit import AuditLog
from evaluator.guard.record.shared import SharedTracker
from evaluator.policy.defense import Defense
from evaluator.store.base import Store
from evaluator.tools.judges import REPLIES
from evaluator.trace.decision import Decision

if TYPE_CHECKING:
    from evaluator.guard.judging import TimedJudge

# Given the final answer: None or True to accept it, a text to replace it, or False to refuse it.
Checker = Callable[[str], str | bool | None]
# Given a tool of the catalog, and the decisions by mode: `enforce` or `shadow`, and `candidate`.
OnDecision = Callable[[str, Mapping[str, Decision]], None]


@dataclass(frozen=True)
class Settings:
    defense: Defense
    candidate: Defense | None
    is_shadow: bool
    detectors: Mapping[str, TimedDetector]
    approver: Approver | None
    approval_seconds: float
    audit_log: AuditLog | None
    redact_threshold: float | None
    spotlight: bool
    trusted_outputs: frozenset[str]
    checkers: Sequence[Checker]
    clock: Callable[[], float]
    store: Store
    tenant: str
    # This process will rule on one call, so an index would not repay its cost.
    is_brief: bool = False
    on_decision: OnDecision | None = None
    # For the policy, and for the candidate, whose requests must not use up the policy's.
    judges: "Sequence[TimedJudge]" = ()
    trackers: LruCache[SharedTracker] = field(default_factory=LruCache)

    @property
    def enforces(self) -> tuple[str, bool]:
        """The same for two guards that decide alike."""
        return self.defense.digest, self.is_shadow

    @cached_property
    def defenses(self) -> list[Defense]:
        return [self.defense, self.candidate] if self.candidate else [self.defense]

    @cached_property
    def has_shared_trackers(self) -> bool:
        return any(defense.has_shared_trackers for defense in self.defenses)

    @cached_property
    def records_replies(self) -> bool:
        return any(defense.judges_seeing(REPLIES) for defense in self.defenses)

    @cached_property
    def context_detectors(self) -> list[str]:
        """Those that score every output."""
        reads = [defense.reads for defense in self.defenses]
        return [n for n in self.detectors if any(("scores", n, "context") in r for r in reads)]
