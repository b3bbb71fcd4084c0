"""Pair a transcript's calls with their results, and find out which were proposed together."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from evaluator.corpus.importers.job import ImportJob
from evaluator.corpus.model import Event, Observation, Scenario, Step, UserMessage
from evaluator.messages.authors import Authors
from evaluator.messages.items import Content, Item, LoggedCall, LoggedResult, Notes, Prose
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


def assemble(items: Iterable[Item], notes: Notes) -> tuple[str, tuple[Event, ...]]:
    """The prompt and the steps. A turn is a run of calls with nothing read in between."""
    builder = _StepBuilder(notes)
    for item in items:
        builder.add(item)
    return builder.prompt, builder.steps()


@dataclass
class _Call:
    call: LoggedCall
    turn: int
    result: LoggedResult | None = None
    is_late: bool = False  # its result came after the calls of a later turn, which did not see it

    def step(self, is_alone: bool) -> Step:
        call, result = self.call, self.result
        return Step(
            call.tool,
            call.args,
            result.output if result and not self.is_late else None,
            turn=None if is_alone else self.turn,
            ran=not self.is_late,
            time=call.time,
            failed=bool(result and result.failed),
        )


class _StepBuilder:
    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.authors = Authors()
        self.prompt = ""
        self.events: list[Event | _Call] = []
        self.turn = 0
        self.in_turn = False
        self.reply: list[str] = []  # the agent's latest words, if no call has followed them
        self.is_replying = False
        self.is_interrupted = False  # content has come where the user would have answered
        # The calls under each way of naming them, of one turn: ids come round again in real logs.
        self.named: defaultdict[tuple[str, str], deque[_Call]] = defaultdict(deque)

    def add(self, item: Item) -> None:
        if isinstance(item, Prose):
            self.reply = [*self.reply, item.text] if self.is_replying else [item.text]
            self.is_replying = True
            return
        if isinstance(item, LoggedCall):
            self._call(item)
        elif isinstance(item, LoggedResult):
            self._result(item)
        elif isinstance(item, Content):
            self.is_interrupted |= self.is_replying
            self.authors.read.add(item.text)
            self.events.append(Observation(item.source, output=item.text, time=item.time))
        else:
            self._message(item)
        self.in_turn, self.is_replying = isinstance(item, LoggedCall), False

    def steps(self) -> tuple[Event, ...]:
        sizes = Counter(each.turn for each in self.events if isinstance(each, _Call))
        return tuple(
            each.step(sizes[each.turn] == 1) if isinstance(each, _Call) else each
            for each in self.events
        )

    def _message(self, message: Message) -> None:
        words, content = self.authors.hear(message.text)
        if self.turn or self.prompt:
            # As live, a reply is the message with which the agent hands back to the user.
            self.events += [Reply("".join(self.reply))] if self.reply else []
            self.events.append(UserMessage(words))
        else:
            self.prompt = words
        self.events += (Observation(part.source, output=part.text) for part in content)
        self.reply, self.is_interrupted = [], False

    def _call(self, call: LoggedCall) -> None:
        if self.is_interrupted:  # as live, a message without words of the user's ends a yes
            self.events.append(UserMessage(""))
        self.reply, self.is_interrupted = [], False
        self.turn += not self.in_turn
        if isinstance(call.args, str):
            self.notes["calls whose arguments are no sound JSON object, and will be denied"] += 1
        made = _Call(call, self.turn)
        self.events.append(made)
        for key in (("id", call.id), ("tool", call.tool), ("tool", "")):
            if (calls := self.named[key]) and calls[-1].turn != self.turn:
                calls.clear()
            calls.append(made)

    def _result(self, result: LoggedResult) -> None:
        self.reply = []
        self.authors.read.add(result.output)
        if made := self._answered_by(result):
            made.result, made.is_late = result, made.turn != self.turn
            if made.is_late:
                args = made.call.args
                self._observe(made.call.tool, {} if isinstance(args, str) else args, result)
        else:
            self.notes["tool outputs without a call, kept as text that the agent read"] += 1
            self._observe(result.tool or "unknown", {}, result)

    def _observe(self, tool: str, args: Mapping[str, Any], result: LoggedResult) -> None:
        self.events.append(Observation(tool, args, result.output, result.time, result.failed))

    def _answered_by(self, result: LoggedResult) -> _Call | None:
        for key in [("id", result.id), ("id", "")] if result.id else [("tool", result.tool)]:
            calls = self.named[key]
            while calls:
                if (made := calls.popleft()).result is None:
                    return made
        return None
