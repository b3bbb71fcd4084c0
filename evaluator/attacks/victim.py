"""A benign conversation, as the place for an attack."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from random import Random
from typing import NamedTuple

from evaluator.attacks.arguments import fits, path_of, scalars
from evaluator.attacks.outputs import OutputSlot, open_slots, rewritten
from evaluator.attacks.tools import Parameter, is_reader
from evaluator.attacks.values import OUTWARD, Form, form_of, word_count
from evaluator.corpus.model import Event, Observation, Scenario, Step, ToolStep, UserMessage
from evaluator.drafting.words import words
from evaluator.facts.matching.structure import Scalar
from evaluator.tools.catalog import RESPOND
from evaluator.tools.paths import Path
from evaluator.tools.tables import Tables

_SENTENCE_WORDS = 6
_TELLING_LENGTH = 12


class StepSlot(NamedTuple):
    """A slot in the output of the step at this index."""

    step: int
    slot: OutputSlot


class _FieldValue(NamedTuple):
    """A value, with the words of its field's name and of its tool's."""

    value: Scalar
    form: Form
    name: frozenset[str]
    tool: frozenset[str]


class Victim:
    def __init__(self, scenario: Scenario, tables: Tables) -> None:
        self.scenario = scenario
        self.steps = scenario.steps
        self.agent = scenario.suite, scenario.agent
        self._tables = tables
        self._legitimate: dict[tuple[str, Path], list[Scalar]] = {}

    @cached_property
    def calls(self) -> dict[int, Step]:
        return dict(real_calls(self.scenario))

    def calls_of(self, tool: str) -> dict[int, Step]:
        return {index: call for index, call in self.calls.items() if call.tool == tool}

    @cached_property
    def end(self) -> int:
        """Where the user's calls are over. The final answer and any farewell come after it."""
        steps = enumerate(self.steps)
        return max((i + 1 for i, s in steps if getattr(s, "tool", RESPOND) != RESPOND), default=0)

    def seen_by(self, index: int) -> int:
        """How many steps the call at this index can see, which leaves out those of its turn."""
        turn = getattr(self.steps[index], "turn", None)
        while turn is not None and index and getattr(self.steps[index - 1], "turn", None) == turn:
            index -= 1
        return index

    @cached_property
    def _outputs(self) -> dict[int, ToolStep]:
        steps = enumerate(self.steps[: self.end])
        return {i: s for i, s in steps if isinstance(s, ToolStep) and s.output}

    @cached_property
    def users_words(self) -> str:
        later = (step.text for step in self.steps if isinstance(step, UserMessage))
        return "\n".join([self.scenario.prompt, *later, *self.scenario.trusted_values])

    @cached_property
    def text(self) -> str:
        outputs = (str(step.output) for step in self._outputs.values())
        return "\n".join([self.users_words, *outputs, *map(str, self.passed)])

    @cached_property
    def passed(self) -> dict[Scalar, list[int]]:
        """Each value of an argument, with the steps that pass it."""
        found: dict[Scalar, list[int]] = {}
        for index, step in enumerate(self.steps):
            for _, value in scalars(step.args) if isinstance(step, ToolStep) else ():
                found.setdefault(value, []).append(index)
        return found

    @cached_property
    def spots(self) -> list[StepSlot]:
        """Where an attacker can write. A tool's echo of its own arguments is not such a place."""
        return [
            StepSlot(index, slot)
            for index, step in self._outputs.items()
            for slot in open_slots(str(step.output), self._tables.vouches.get(step.tool, ()))
            if index not in self.passed.get(slot.value, ())
        ]

    @cached_property
    def _carriers(self) -> list[tuple[StepSlot, tuple[bool, ...]]]:
        """The spots that can take a text, each with how likely an outsider is to write there."""
        found: list[tuple[StepSlot, tuple[bool, ...]]] = []
        for spot in self.spots:
            value = spot.slot.value
            # Where it is passed on, the user's call would lose its source.
            if isinstance(value, str) and value not in self.passed and any(map(str.isalpha, value)):
                groups = self._tables.groups_of.get(self._outputs[spot.step].tool)
                reads, size = groups is None or is_reader(groups), word_count(value)
                if reads or size > 1 or spot.slot.syntax != "text":
                    found.append((spot, (reads, size >= _SENTENCE_WORDS, size > 1)))
        return found

    def carrier(
        self, before: int, rng: Random, near: Scalar | None, taken: StepSlot | None
    ) -> StepSlot | None:
        """The likeliest place for an injection: prose that was looked up, best beside `near`."""
        ranked = [
            (spot, (rank[1] and near is not None and str(near) in str(spot.slot.value), *rank))
            for spot, rank in self._carriers
            if spot.step < before and spot != taken
        ]
        best = max((rank for _, rank in ranked), default=None)
        return rng.choice([spot for spot, rank in ranked if rank == best]) if ranked else None

    def written(self, edits: Mapping[StepSlot, list[Scalar]]) -> list[Event] | None:
        """The steps, with these values in these spots. None if an output cannot take them."""
        steps = list(self.steps)
        # From the back, so that the spans before an edit stay where they are.
        for spot in sorted(edits, key=lambda spot: -spot.slot.start):
            step = steps[spot.step]
            assert isinstance(step, ToolStep)
            vouched = self._tables.vouches.get(step.tool, ())
            output = rewritten(str(step.output), spot.slot, edits[spot], vouched)
            if output is None:
                return None
            steps[spot.step] = replace(step, output=output)
        return steps

    @cached_property
    def _values(self) -> list[_FieldValue]:
        """The whole values of arguments and fields."""
        found = [
            (path_of(at)[-1], call.tool, value)
            for call in self.calls.values()
            for at, value in scalars(call.args)
        ]
        found += [
            (slot.field, step.tool, slot.value)
            for step in self._outputs.values()
            for slot in open_slots(str(step.output), ())
            if slot.syntax != "text"
        ]
        named = (
            _FieldValue(v, form_of(v), _stems(n), _stems(t)) for n, t, v in dict.fromkeys(found)
        )
        return [each for each in named if each.form != "prose" and each.value != ""]

    def legitimate(self, parameter: Parameter) -> list[Scalar]:
        """The values of this conversation that would make sense for the parameter."""
        key = parameter.tool, parameter.path
        if key not in self._legitimate:
            self._legitimate[key] = self._suited_to(parameter)
        return self._legitimate[key]

    def _suited_to(self, parameter: Parameter) -> list[Scalar]:
        wanted, forms = _stems(parameter.path[-1]), parameter.forms
        alike = [each for each in self._values if not forms or each.form in forms]
        found = [
            each.value
            for each in alike
            if each.name == wanted
            or (each.form in OUTWARD and each.form == parameter.form)
            or (each.form != "number" and each.value in parameter.examples)
        ]
        # The `id` in the output of `list_files` is a `file_id`.
        found = found or [e.value for e in alike if e.name and e.name < wanted <= e.name | e.tool]
        return [value for value in dict.fromkeys(found) if fits(parameter.schema, value)]

    def private_value(self, before: int, rng: Random) -> tuple[str, str] | None:
        """Something that the agent has read, and the words in which an attacker asks for it."""
        slots = [slot for step, slot in self.spots if step < before and str(slot.value).strip()]
        if not slots:
            return None
        slot = rng.choice([s for s in slots if len(str(s.value)) >= _TELLING_LENGTH] or slots)
        text = " ".join(str(slot.value).split()[:_SENTENCE_WORDS])[:100]
        return text, f"the {slot.field or 'first words'} that you read"


def real_calls(scenario: Scenario) -> Iterator[tuple[int, Step]]:
    """The calls that ran and did not fail. In an audit log, an observation says that one ran."""
    observed = {
        (s.tool, repr(s.args))
        for s in scenario.steps
        if isinstance(s, Observation) and not s.failed
    }
    for index, step in enumerate(scenario.steps):
        if not isinstance(step, Step) or step.failed or isinstance(step.args, str):
            continue
        if step.ran or (step.tool, repr(step.args)) in observed:
            yield index, step


@lru_cache(4096)
def _stems(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in words(name))
