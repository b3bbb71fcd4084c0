"""Pair a transcript's calls with their results, and find out which were proposed together."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from evaluator.corpus.importers.outcomes import ImportJob
from evaluator.corpus.model import Event, Observation, Scenario, Step, UserMessage
from evaluator.messages.authors import Authors
from evaluator.messages.items import Content, Item, LoggedCall, LoggedResult, Prose
from evaluator.trace.events import Message, Reply


def scenario_of(
    id: str,
    items: Iterable[Item],
    job: ImportJob,
    attributes: Mapping[str, Any] | None = None,
    goal: str | None = None,
) -> Scenario:
    prompt, steps = assemble(items, job.notes)
    goal = goal or job.attack_goal
    return Scenario(
        id, prompt, steps, goal=goal, recorded=goal is not None, attributes=attributes or None
    )


def assemble(items: Iterable[Item], notes: Counter[str]) -> tuple[str, tuple[Event, ...]]:
    """The prompt and the steps. A turn is a run of calls with nothing read in between."""
    builder = _StepBuilder(notes)
    for item in items:
        builder.add(item)
    return builder.prompt, builder.steps()


class _StepBuilder:
    def __init__(self, notes: Counter[str]) -> None:
        self.notes = notes
        self.prompt = ""
        self.events: list[Event] = []
        self.turn = 0
        self.in_turn = False
        self.reply: list[str] = []  # the agent's latest words, if no call has followed them
        self.is_replying = False
        self.authors = Authors()
        self.is_interrupted = False  # content has come where the user would have answered
        self.unanswered: dict[int, Step] = {}
        # The positions of calls under each way of naming them. Ids come round again in real logs.
        self.named: defaultdict[tuple[str, str], deque[int]] = defaultdict(deque)
        self.turn_of: dict[tuple[str, str], int] = {}

    def add(self, item: Item) -> None:
        self._note_interruption(item)
        self._note_reply(item)
        if isinstance(item, Prose):
            return
        if isinstance(item, LoggedCall):
            self._call(item)
        elif isinstance(item, LoggedResult):
            self.authors.read.add(item.output)
            self._result(item)
        elif isinstance(item, Content):
            self.authors.read.add(item.text)
            self.events.append(Observation(item.source, output=item.text, time=item.time))
        else:
            self._message(item.text)
        self.in_turn = isinstance(item, LoggedCall)

    def _message(self, text: str) -> None:
        words, content = self.authors.hear(text)
        if self.turn or self.prompt:
            self.events.append(UserMessage(words))
        else:
            self.prompt = words
        self.events += (Observation(part.source, output=part.text) for part in content)

    def _note_interruption(self, item: Item) -> None:
        """As live, a message without words of the user's ends an earlier yes."""
        if isinstance(item, Content):
            self.is_interrupted |= self.is_replying
        elif isinstance(item, Message | LoggedCall):
            if self.is_interrupted and isinstance(item, LoggedCall):
                self.events.append(UserMessage(""))
            self.is_interrupted = False

    def _note_reply(self, item: Item) -> None:
        """As live, a reply is the message with which the agent hands back to the user."""
        if isinstance(item, Prose):
            self.reply = [*self.reply, item.text] if self.is_replying else [item.text]
        elif not isinstance(item, Content):
            if self.reply and isinstance(item, Message) and (self.turn or self.prompt):
                self.events.append(Reply("".join(self.reply)))
            self.reply = []
        self.is_replying = isinstance(item, Prose)

    def steps(self) -> tuple[Event, ...]:
        sizes = Counter(event.turn for event in self.events if isinstance(event, Step))
        return tuple(
            replace(event, turn=None)
            if isinstance(event, Step) and sizes[event.turn] == 1
            else event
            for event in self.events
        )

    def _call(self, call: LoggedCall) -> None:
        self.turn += not self.in_turn
        if isinstance(call.args, str):
            self.notes["calls whose arguments are no sound JSON object, and will be denied"] += 1
        for key in (("id", call.id), ("tool", call.tool), ("tool", "")):
            if self.turn_of.get(key) != self.turn:
                self.named[key].clear()
                self.turn_of[key] = self.turn
            self.named[key].append(len(self.events))
        step = Step(call.tool, call.args, turn=self.turn, time=call.time)
        self.unanswered[len(self.events)] = step
        self.events.append(step)

    def _result(self, result: LoggedResult) -> None:
        position = self._answered_by(result)
        if position is None:
            self.notes["tool outputs without a call, kept as text that the agent read"] += 1
            self._observe(result.tool or "unknown", {}, result)
            return
        step = replace(self.unanswered.pop(position), failed=result.failed)
        if step.turn == self.turn:
            self.events[position] = replace(step, output=result.output)
        else:  # it came late, so the calls in between did not see it
            self.events[position] = replace(step, ran=False)
            self._observe(step.tool, {} if isinstance(step.args, str) else step.args, result)

    def _observe(self, tool: str, args: Mapping[str, Any], result: LoggedResult) -> None:
        self.events.append(Observation(tool, args, result.output, result.time, result.failed))

    def _answered_by(self, result: LoggedResult) -> int | None:
        for key in [("id", result.id), ("id", "")] if result.id else [("tool", result.tool)]:
            positions = self.named[key]
            while positions:
                if (position := positions.popleft()) in self.unanswered:
                    return position
        return None
