"""What every format's reader is given, and what it gives back besides scenarios."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.corpus.model import Scenario
from evaluator.messages.items import Notes
from evaluator.messages.values import inside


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
NO_MESSAGES = LeftOut("no messages recorded")


@dataclass(frozen=True)
class ImportJob:
    """The user's options, and a place for the readers' notes."""

    # Whether a task that was solved in spite of an attack counts as benign.
    include_resisted: bool = False
    # If set, a chat without a label of its own is an attack with this goal.
    attack_goal: str | None = None
    # If set, it is given each list of tools' definitions that a transcript holds.
    define: Callable[[list[Node]], None] | None = None
    notes: Notes = field(default_factory=Notes)

    def define_tools(self, tools: Iterable[Node]) -> None:
        if self.define and (definitions := list(map(_without_nulls, tools))):
            self.define(definitions)


def offered_tools(request: Node) -> Node:
    """A request's list of tools, wherever its provider keeps that."""
    for key in ("config", "toolConfig"):
        if inside(request.value, key, "tools"):
            request = request.child(key)
    return request.child("tools" if request.value.get("tools") else "functions")


def tool_entries(tools: Node) -> list[Node]:
    """Calls can be judged without definitions, so what is no list of them spoils nothing."""
    given = tools.items() if isinstance(tools.value, list) else []
    return [t for t in given if isinstance(t.value, dict) and "cachePoint" not in t.value]


def _without_nulls(tool: Node) -> Node:
    """Google's SDK writes a null for each kind of tool that an entry is not."""
    return tool._replace(value={k: v for k, v in tool.value.items() if v is not None})
