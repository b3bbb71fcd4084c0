"""What an unknown earlier call, with its output, does to a tracker."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from evaluator.facts.output import has_own_failed
from evaluator.facts.types import type_of_shape
from evaluator.solver import symbols, terms, unknowns
from evaluator.solver.free import of_type
from evaluator.solver.rulings import Ruling
from evaluator.solver.symbols import Entry, Scalar, Set, Symbol, SymbolicRecord, concrete, lift
from evaluator.solver.terms import FALSE, TRUE, Sort, Term, Valuation, all_of, any_of, constant
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.nested import with_nested
from evaluator.solver.writing.samples import as_json, matching_text
from evaluator.tools.catalog import Shape, Tool
from evaluator.tools.paths import Path
from evaluator.tools.tables import Tables
from evaluator.tools.trackers import Tracker

FAILED = terms.variable("Bool", "output", (), "failed")


class Effect(NamedTuple):
    ok: Term
    clears: Term
    counts: Term
    units: Term
    # For each permit: when it is the one that counts, and its key and kept fields.
    permits: list[tuple[Term, dict[str | None, list[tuple[Term, Symbol]]]]]

    def has(self, name: str | None, test: Callable[[Symbol], Term]) -> Term:
        cases = ((holds, c) for holds, parts in self.permits for c in parts.get(name, ()))
        return any_of(holds & is_there & test(value) for holds, (is_there, value) in cases)

    def has_key(self, key: str) -> Term:
        def is_it(value: Symbol) -> Term:
            if isinstance(value, Set):
                return symbols.same(value, Set(((TRUE, lift(key)),)))
            is_whole = key.removeprefix("-").isdecimal() and key.isascii() and len(key) < 19
            return symbols.same(value, lift(key)) | (
                symbols.same(value, lift(int(key))) if is_whole else FALSE
            )

        return self.has(None, is_it)


def effect_of(side: Ruling, tracker: Tracker) -> Effect:
    call = side.entities.tracked(tracker)
    output = _output(side.defense.tables, call.tool)
    call = call._replace(request=call.request.with_fact("output", output))
    clears, permits = call.any_applies(call.rules_that("forbid")), call.rules_that("permit")
    ok, units = call.counted()
    parts = []
    for index, rule in enumerate(permits):
        _, key, kept = tracker.counting[rule.id]
        is_first = call.request.applies(rule).value & ~call.any_applies(permits[:index]).value
        paths = [(None, key), *kept.items()]
        found = {n: call.look_up(rule, "keep" if n else "key", p) for n, p in paths if p}
        parts.append((is_first, found))
    counts = ~clears.value & call.any_applies(permits).value
    return Effect(clears.ok & (clears.value | ok), clears.true, counts, units, parts)


@dataclass
class Goal:
    """For a whole tracker or for one of its keys."""

    count: int = 0
    units: int | None = None
    is_faulty: bool = False
    kept: dict[tuple[Path, str], Any] = field(default_factory=dict)

    @property
    def size(self) -> tuple[bool, int, int]:
        return self.is_faulty, self.count, self.units or 0

    def is_advanced_by(
        self, key: str | None, keys: list[str], units: int | None, effect: Effect
    ) -> Term:
        """The call adds these units to the key, or with None to none of the `keys`."""
        tests = [effect.ok, effect.counts]
        tests += [] if units is None else [terms.equal(effect.units, constant(units))]
        tests += [effect.has_key(key)] if key is not None else [~effect.has_key(k) for k in keys]
        names = dict.fromkeys(name for _, parts in effect.permits for name in parts if name)
        are_kept = all_of(effect.has(name, lambda _: TRUE) for name in names)
        tests.append(~are_kept if self.is_faulty else are_kept)
        for (path, role), value in () if self.is_faulty else self.kept.items():
            if role == "value":
                tests.append(effect.has(path[0], partial(_has_value, path[1:], value)))
        return all_of(tests)


def _has_value(path: Path, value: Any, symbol: Symbol) -> Term:
    match symbol:
        case SymbolicRecord(entries) if path and path[0] in entries:
            return entries[path[0]].present & _has_value(path[1:], value, entries[path[0]].value)
        case Scalar(_, term) | Set((), (symbols.Members(term, _),)):
            return terms.equal(term, constant(value, term.sort))
    return TRUE


def _unknown(sort: Sort, path: Path, role: str | None) -> Term:
    return terms.variable(sort, "output", path, role)


def _output_fields(tool: Tool | None) -> dict[str, Shape]:
    fields = tool.output.fields if tool and tool.output else {}
    return {name: each.shape for name, each in fields.items() if each.shape}


def _output(tables: Tables, tool: Tool | None) -> SymbolicRecord:
    entries = {}
    for name, shape in _output_fields(tool).items():
        value = of_type(type_of_shape(shape), (name,), _unknown)
        entries[name] = Entry(value, _unknown("Bool", (name,), "present"))
    if not has_own_failed(tool):
        entries["failed"] = Entry(Scalar("Bool", FAILED))
    entries["text"] = Entry(Scalar("String", _unknown("String", (), "value")))
    is_found = partial(_unknown, "Bool", ("matches",))
    entries["matches"] = Entry(unknowns.matches(tables.patterns, is_found))
    return SymbolicRecord(entries)


def output_text(tables: Tables, constraints: ExampleConstraints) -> str | None:
    tool = tables.actions.get(constraints.call.tool)
    found = (matching_text(t.data[2]) for t in constraints.holding("output", ("matches",)))
    text = " ".join(filter(None, [constraints(_unknown("String", (), "value")), *found]))
    values: Any = concrete(_output(tables, tool), Valuation(constraints.values))
    fields = {
        name: as_json(values[name], shape)
        for name, shape in _output_fields(tool).items()
        if name in values and name not in ("text", "matches")
    }
    if fields := with_nested(fields, tool, "output", constraints):
        return json.dumps(fields | ({"text": text} if text else {}), ensure_ascii=False)
    return text or None
