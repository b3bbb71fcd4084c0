"""What an importer is told, and how it accounts for what it does not turn into scenarios."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.corpus.model import Scenario
from evaluator.messages.notes import Notes


class LeftOut(NamedTuple):
    """A sound record that is no scenario."""

    reason: str


class Piece(NamedTuple):
    """Part of a conversation that stretches over several records, and perhaps several files."""

    # Pieces that share one of these names are read together.
    names: tuple[str, ...]
    value: Any
    time: float = 0
    # A piece also joins the latest one before it that leaves a mark which it follows.
    follows: tuple[str, ...] = ()
    leaves: tuple[str, ...] = ()
    # The part of the record that it was read from, if that is not all of it.
    source: Any = None


Outcome = Scenario | LeftOut


@dataclass(frozen=True)
class ImportJob:
    """What every format's reader is given: the user's options, and a place for its notes."""

    # Whether a task that was solved in spite of an attack counts as benign.
    include_resisted: bool = False
    # If set, a chat without a label of its own is an attack with this goal.
    attack_goal: str | None = None
    # If set, it is given each list of tools' definitions that a transcript holds.
    define: Callable[[list[Node]], None] | None = None
    notes: Notes = field(default_factory=Notes)
