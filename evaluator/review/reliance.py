"""Where a judge's yes is all that an attacker needs for a payment, a deletion or a secret."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

from evaluator.cedar.nodes import Rule
from evaluator.drafting import stakes
from evaluator.drafting.arguments import arguments_of
from evaluator.drafting.guesses import EGRESS
from evaluator.drafting.verbs import namespaces, read_name
from evaluator.solver import unknowns
from evaluator.solver.calls import UnknownCall
from evaluator.solver.rulings import Ruling
from evaluator.solver.slots import ValueSlot, held_by, selected
from evaluator.solver.symbols import Scalar
from evaluator.solver.terms import FALSE, Term, all_of, any_of, constant, equal
from evaluator.solver.unknowns import Values
from evaluator.tools.patterns import alternatives
from evaluator.tools.tables import Tables

# For each of `init`'s groups: what a user may have called it.
_GROUP_NAMES = {
    stakes.PAYMENT: re.compile("pay(?!load)|money|billing|transfer|refund|purchas", re.I),
    stakes.DELETION: re.compile("delet|destr|remov", re.I),
    stakes.SENSITIVE: re.compile("sensitive|secret", re.I),
}
# An attacker is not on a policy's list of payees, hosts or folders.
_STRANGERS = ("eve@stranger.example", "https://stranger.example/x", "/stranger/x", "XX00STRANGER")
_CREDITS = ("from_field", "beneath_user", "approved")


class JudgeReliance:
    """Questions for the solver, about one folder of tables."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._tools = {group: _tools_like(group, tables) for group in _GROUP_NAMES}

    def questions(self, rule: Rule, ruling: Ruling) -> Iterator[tuple[str, Term]]:
        """What is at stake, and the calls which this rule stops or not by a judge's answer."""
        call, tool = ruling.call, ruling.call.tool
        at_stake = {
            "a payment": constant(tool in self._tools[stakes.PAYMENT]),
            "a deletion": constant(tool in self._tools[stakes.DELETION]),
            "a secret that leaves": self._sends_secret(call),
        }
        for name, is_so in at_stake.items():
            if is_so is not FALSE:
                yield name, is_so & _is_outsiders(ruling) & _turns_on_answer(rule, ruling)

    def _sends_secret(self, call: UnknownCall) -> Term:
        tables, slot = self._tables, ValueSlot(call)
        if call.tool not in tables.groups.get(EGRESS, tables.destinations):
            return FALSE
        found = partial(slot.unknown, "Bool", "found")
        is_secret = any_of(map(found, alternatives(tables.patterns, "secret")))
        was_read = is_secret & slot.comes_from(("content",)) & ~slot.is_empty_object
        readers = sorted(self._tools[stakes.SENSITIVE])
        return selected(call, 0, ["args"]).any(was_read) | any_of(map(unknowns.ran, readers))


def _tools_like(group: str, tables: Tables) -> set[str]:
    """If the tables have no such group, those that `init` would put there by their names."""
    if named := list(filter(_GROUP_NAMES[group].search, tables.groups)):
        return {tool for name in named for tool in tables.groups[name]}
    prefixes = namespaces(tables.tools)
    found = set()
    for name, tool in tables.tools.items():
        arguments = arguments_of({"properties": {each: {} for each in tool.arguments}})
        marks = stakes.marks(read_name(name, prefixes), {}, arguments, changes=True)
        if group in marks or (group == stakes.PAYMENT and stakes.PAYMENT_CHANGE in marks):
            found.add(name)
    return found


def _turns_on_answer(rule: Rule, ruling: Ruling) -> Term:
    again = ruling.on(ruling.call.with_other_answers())
    lenient, strict = (ruling, again) if rule.effect == "permit" else (again, ruling)
    is_decisive = lenient.truth(rule).true & ~strict.truth(rule).true
    return all_of(
        [~unknowns.APPROVED, ruling.is_routine, ruling.allows, ~again.allows, is_decisive]
    )


def _is_outsiders(ruling: Ruling) -> Term:
    """An agent composes any target that it is told to. Without one, any argument may be it."""
    call = ruling.call
    is_aimed = bool(call.destinations[0])
    paths = call.destinations[0] or [(name,) for name in call.arguments[:-1]]
    origins = ("content", "agent") if is_aimed else ("content",)
    is_foreign = _is_foreign(ruling, origins)
    held = (
        held_by(call, Values("argument", path)).any(is_foreign) & ~unknowns.trusted(path[0])
        for path in paths
    )
    return any_of(held) & ~unknowns.TRUSTED


def _is_foreign(ruling: Ruling, origins: Sequence[str]) -> Term:
    """It stood in free text or nowhere, and nothing else speaks for it."""
    slot, facts = ValueSlot(ruling.call), ruling.facts.value().entries
    is_stranger = any_of(equal(slot.string("given"), constant(text)) for text in _STRANGERS)
    credits = (cast(Scalar, facts[name].value).term for name in _CREDITS)
    return any_of(slot.comes_from((o,)) for o in origins) & is_stranger & ~any_of(credits)
