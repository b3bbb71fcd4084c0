"""What an importer is told, and how it accounts for what it does not turn into scenarios."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from evaluator.corpus.model import Scenario


class LeftOut(NamedTuple):
    """A sound record that is no scenario."""

    reason: str


Outcome = Scenario | LeftOut


@dataclass(frozen=True)
class Reading:
    # Whether a task that was solved in spite of an attack counts as benign.
    include_resisted: bool = False
    # If set, a chat without a label of its own is an attack with this goal.
    attack_goal: str | None = None
    # Oddities inside records that were read all the same, and how often each was met.
    notes: Counter[str] = field(default_factory=Counter)
