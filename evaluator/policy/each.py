"""`@each`: a `forbid` that is evaluated once for each of a call's values."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from evaluator.base.errors import InputError, did_you_mean
from evaluator.cedar.answer import Answer, RuleError
from evaluator.cedar.compiler import ActionProgram, specialise
from evaluator.cedar.entities import Entities
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import EntityUid, EvaluationError, Record
from evaluator.facts.context import present
from evaluator.facts.targets import each_value
from evaluator.policy.entities import tools_of
from evaluator.tools.annotations import listed_names
from evaluator.tools.paths import Leaf, dotted_names, resolve
from evaluator.tools.tables import CATALOG, Tables
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace

Selectors = tuple[str, ...]
# The records that are `context.value` in turn. It may raise EvaluationError.
Each = Callable[[Selectors], Iterable[Record]]

_WHOLE = ("destination", "links", "args")


def selectors(rule: Rule) -> Selectors:
    return tuple(sorted(set(listed_names(rule, "each"))))


def check_each(rule: Rule, tables: Tables) -> None:
    if not (annotation := rule.annotation("each")):
        return
    place = rule.place(annotation)
    if rule.effect != "forbid":
        hint = "one good value would allow the call: write `forbid … unless { … }`"
        raise InputError("`@each` belongs on a `forbid`", place, hint)
    for selector in (selector for selector in selectors(rule) if selector not in _WHOLE):
        name = selector.removeprefix("args.")
        if name == selector:
            hint = did_you_mean(name, _WHOLE) or "it takes destination, links, args or args.NAME"
            raise InputError(f"`@each` cannot go through `{name}`", place, hint)
        tools = list(tools_of(rule, tables))
        shapes = [tables.actions[tool].input for tool in (*tools, "respond")]
        if tools and not any(resolve(name, shape) for shape in shapes):
            known = [known for shape in shapes for known in dotted_names(shape)]
            hint = did_you_mean(name, known) or f"see the arguments in {CATALOG}"
            raise InputError(f"no tool of this rule has the argument `{name}`", place, hint)


class CallValues:
    """An `Each` for one call. A value keeps its facts, since a call that asks is judged again."""

    __slots__ = ("_leaves", "_record", "_records", "call", "trace")

    def __init__(
        self, trace: Trace, call: Proposal, record: Callable[[Trace, Proposal, Leaf], Record]
    ) -> None:
        self.trace, self.call, self._record = trace, call, record
        self._leaves: dict[Selectors, list[Leaf]] = {}
        self._records: dict[Selectors, list[Record]] = {}

    def __call__(self, names: Selectors) -> list[Record]:
        if names not in self._records:
            trace, call = self.trace, self.call
            self._records[names] = [self._record(trace, call, each) for each in self.leaves(names)]
        return self._records[names]

    def leaves(self, names: Selectors) -> list[Leaf]:
        if names not in self._leaves:
            self._leaves[names] = each_value(self.call, self.trace.tables, names)
        return self._leaves[names]


class EachProgram(NamedTuple):
    """The rules for one action: those without `@each`, and the others by what they go through."""

    rules: tuple[Rule, ...]
    once: ActionProgram
    repeated: dict[Selectors, ActionProgram]

    @classmethod
    def of(cls, rules: Sequence[Rule], action: EntityUid, entities: Entities) -> "EachProgram":
        whole = specialise(rules, action, entities, present)
        grouped: dict[Selectors, list[Rule]] = {(): []}
        for rule in whole.rules:
            grouped.setdefault(selectors(rule), []).append(rule)
        if len(grouped) == 1:
            return cls(whole.rules, whole, {})
        programs = {
            names: specialise(own, action, entities, present) for names, own in grouped.items()
        }
        return cls(whole.rules, programs.pop(()), programs)

    def decide(
        self,
        entities: Entities,
        principal: EntityUid,
        resource: EntityUid,
        context: Record,
        each: Each,
    ) -> Answer:
        answer = self.once.decide(entities, principal, resource, context)
        if not self.repeated:
            return answer
        fired = set(() if answer.allowed else answer.rules)
        errors = {error.rule: error for error in answer.errors}
        for names, program in self.repeated.items():
            try:
                for context["value"] in each(names):
                    found = program.decide(entities, principal, resource, context)
                    if found.rules:
                        fired.update(found.rules)
                    if found.errors:
                        errors = {error.rule: error for error in found.errors} | errors
            except EvaluationError as error:
                errors |= {rule.id: RuleError(rule.id, error.message) for rule in program.rules}
            finally:
                context.pop("value", None)
        if not (fired or errors):
            return answer
        forbids = tuple([rule.id for rule in self.rules if rule.id in fired])
        failed = tuple(errors[r.id] for r in self.rules if r.id in errors) if errors else ()
        return Answer(answer.allowed and not forbids, forbids or answer.rules, failed)

    def python(self) -> str:
        """The generated code, for reading."""
        loops = (f"# For each of {', '.join(n)}:\n{p.python()}" for n, p in self.repeated.items())
        return "\n".join([self.once.python(), *loops])
