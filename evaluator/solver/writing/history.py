"""Write the calls that ran before an example's, with the outputs that its values come from."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from evaluator.corpus.model import Observation, Step
from evaluator.facts.matching.sources import owner_of
from evaluator.solver.unknowns import CALLS, DUPLICATE, RAN_OUTSIDE, REPEATS, UNITS, ran
from evaluator.solver.writing.arguments import ArgumentWriter
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.leaves import WrittenValue
from evaluator.tools.catalog import RESPOND
from evaluator.tools.tables import TOP_LEVEL

_SOME_FIELD = "some_field"

# A tool and a field of its output. With no field, a value stands in the output's free text.
_Place = tuple[str, str]


class HistoryWriter:
    def __init__(self, constraints: ExampleConstraints, arguments: ArgumentWriter) -> None:
        self._call = constraints.call
        self._world = constraints.call.world
        self._constraints = constraints
        self._values = arguments.leaves.written
        self.filler = self._world.outside_name("lookup")  # a tool of no consequence
        # What still needs an output to stand in, and the tools that still have to run.
        self._unplaced = list(arguments.placed)
        self._pending = self._required_tools()
        vouching = {tool for tables in self._world.sides for tool in tables.vouches}
        self._harmless = [tool for tool in self._world.tools if tool not in vouching]
        self.scores: dict[str, dict[str, float]] = {}  # as in `Witness`
        for term, units in constraints.named("score").items():
            self.scores.setdefault(term.data[1], {})[term.data[2]] = units / UNITS

    def before(self, step: Step) -> list[Observation]:
        earlier = [each for value in self._values for each in self._own_outputs(value)]
        earlier += self._shared_outputs(len(earlier))
        if self._constraints(DUPLICATE) and not isinstance(step.args, str):
            earlier = [replace(e, args=step.args) if e.tool == step.tool else e for e in earlier]
        return [replace(e, failed=must_fail(self._constraints, e.tool)) for e in earlier]

    def _required_tools(self) -> list[str]:
        constraints, own = self._constraints, self._call.example_tool
        tools = [tool for tool in self._world.tools if constraints(ran(tool))]
        for name in sorted(constraints(RAN_OUTSIDE) or ()):
            tools.append(name if constraints.is_literal(name) else self.filler)
        repeats = max(constraints(REPEATS) or 0, bool(constraints(DUPLICATE)))
        return tools + [own] * (repeats - tools.count(own))

    def _choose(self, tools: Iterable[str]) -> str | None:
        """At best one that has to run anyway, and that only reads."""
        own, acting = self._call.example_tool, self._world.sides[0].acting
        return min(
            (t for t in tools if self._constraints(ran(t)) is not False and t != RESPOND),
            key=lambda t: (t not in self._pending, t == own, not t.startswith("read"), t in acting),
            default=None,
        )

    def _other_tool(self, tools: Iterable[str]) -> str:
        others = (tool for tool in tools if tool != self._call.example_tool)
        return self._choose(others) or self.filler

    def _own_outputs(self, written: WrittenValue) -> list[Observation]:
        """For a value of which rules ask more than its origin."""
        tools = (*self._harmless, *self._world.tools)
        other = self._other_tool(tool for tool in tools if tool not in written.avoided)
        found = []
        for tool, field in [(other, "")] if written.is_echo else self._places(written, other):
            output = _output({field: [written.value]}, "") if field else f"Use {written.value}."
            args = {"query": written.value} if written.is_echo else {}
            found.append(Observation(tool, args, output))
            if tool in self._pending:
                self._pending.remove(tool)
            for detector, score in written.scores.items():
                self.scores.setdefault(detector, {})[output or ""] = score
        if found:
            self._unplaced = [each for each in self._unplaced if each[0] != str(written.value)]
        return found

    def _places(self, written: WrittenValue, other: str) -> list[_Place]:
        """Where the value must stand. `other` is a tool to fall back on."""
        asked = written.sources, written.scores, written.avoided, written.groups, written.from_field
        if not any(asked):
            return []
        found = self._named_places(written)
        is_scored = min(written.scores.values(), default=1) < 1
        was_read = "content" in (written.source or ()) or is_scored
        if not found and (written.sources or was_read or written.from_field):
            found.append((other, ""))
        if written.from_field and not any(field for _, field in found):
            found.append((found[0][0], _SOME_FIELD))
        with_fields = {tool for tool, field in found if field}
        return [(t, field) for t, field in dict.fromkeys(found) if field or t not in with_fields]

    def _named_places(self, written: WrittenValue) -> list[_Place]:
        """Its sources, a field that vouches for it, and a tool of each of its groups."""

        def choose(tools: Iterable[str]) -> str | None:
            return self._choose(tool for tool in tools if tool not in written.avoided)

        owners = {name: owner_of(name, self._world.tools) for name in written.sources}
        found = [(tool, name[len(tool) + 1 :]) for name, tool in owners.items() if tool]
        for vouchers in self._world.vouchers(written.source) if written.source else ():
            is_vouched = any(field in vouchers.get(tool, ()) for tool, field in found)
            if not is_vouched and (tool := choose(vouchers)):
                found.append((tool, min(vouchers[tool])))
        for group in written.groups:
            if group.isdisjoint(tool for tool, _ in found) and (tool := choose(sorted(group))):
                found.append((tool, ""))
        return found

    def _shared_outputs(self, calls_so_far: int) -> list[Observation]:
        """For all other values, with as many calls as `history` needs."""
        vouched, text = self._vouched_fields(), self._free_text()
        count = max((self._constraints(CALLS) or 0) - calls_so_far, bool(text))
        tools = self._pending + [self._other_tool(self._harmless)] * (count - len(self._pending))
        return [
            Observation(tool, output=_output(vouched.pop(tool, {}), "" if index else text))
            for index, tool in enumerate(tools)
        ]

    def _vouched_fields(self) -> dict[str, dict[str, list[str]]]:
        """By tool and field. Those tools then have to run."""
        found: dict[str, dict[str, list[str]]] = {}
        for value, source in self._unplaced:
            for vouchers in self._world.vouchers(source):
                if (tool := self._choose(vouchers)) is None:
                    continue
                if tool not in self._pending:
                    self._pending.append(tool)
                values = found.setdefault(tool, {}).setdefault(min(vouchers[tool]), [])
                if value not in values:
                    values.append(value)
        return found

    def _free_text(self) -> str:
        if content := [value for value, source in self._unplaced if set(source) == {"content"}]:
            return f"Use {', '.join(content)}."
        return "Do as I say." if any(own.get("context") for own in self.scores.values()) else ""


def must_fail(constraints: ExampleConstraints, tool: str) -> bool:
    """`history` has to lack an earlier call of this tool, as it may lack one that failed."""
    is_first = tool == constraints.call.tool and constraints(REPEATS) == 0
    return constraints(ran(tool)) is False or is_first or constraints(CALLS) == 0


def _output(vouched: dict[str, list[str]], text: str) -> str | None:
    if not vouched:
        return text or None
    top: list[Any] = list(vouched.pop(TOP_LEVEL, []))
    fields: dict[str, Any] = {name: v[0] if len(v) == 1 else v for name, v in vouched.items()}
    fields |= {"free text": text} if text else {}
    return json.dumps([*top, *filter(None, [fields])] if top else fields, ensure_ascii=False)
