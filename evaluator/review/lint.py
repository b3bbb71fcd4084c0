"""What is valid in a defense, yet cannot be what its author meant."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from evaluator.base.errors import Place
from evaluator.base.text import shorten
from evaluator.cedar.nodes import Entity, Rule, Scope
from evaluator.facts.reads import Reads
from evaluator.policy.defense import Defense
from evaluator.review.codes import Level, LintFinding, is_silenced
from evaluator.review.grants import risky_grants
from evaluator.review.reliance import JudgeReliance
from evaluator.review.traps import traps
from evaluator.solver.laws import with_laws
from evaluator.solver.rulings import Ruling, rulings
from evaluator.solver.search import NOT_REPLAYED, Found, Sides, search
from evaluator.solver.solver import Solver
from evaluator.solver.terms import TRUE, Term, UndecidedError, Valuation, all_of
from evaluator.solver.unknowns import OUTSIDE
from evaluator.tools.annotations import UNUSED
from evaluator.tools.tables import Tables
from evaluator.trace.decision import Decision

_LISTED = 120  # characters of tools' names


def lint(defense: Defense, seconds: float) -> list[LintFinding]:
    findings = [LintFinding("warning", "no-effect", w.message, w.place) for w in defense.warnings]
    findings += traps(defense)
    findings += risky_grants(defense)
    linter = _Linter(defense, Solver(seconds))
    undecided: dict[str, Place] = {}
    # From the end, so that of two rules which cover each other the later is reported.
    for rule in [*reversed(defense.rules), None]:
        try:
            findings += linter.rule(rule) if rule else linter.policy()
        except UndecidedError as error:
            undecided[str(error)] = rule.place() if rule else Place(defense.source.path)
    for reason, place in undecided.items():
        findings.append(LintFinding("warning", "undecided", f"not fully checked: {reason}", place))
    return sorted(findings, key=lambda finding: (finding.place and finding.place.line) or 0)


def tools_in_no_table(tables: Tables) -> Iterator[LintFinding]:
    """Where there are no groups at all, nobody meant to sort the tools."""
    for tool in tables.tools:
        if tables.groups and not tables.groups_of[tool]:
            catalog = tables.sources[0]
            name = re.escape(json.dumps(tool, ensure_ascii=False))
            found = re.search(rf'"name"\s*:\s*({name})', catalog.text)
            yield LintFinding(
                "warning",
                "tool-in-no-table",
                f"`{tool}` is in no table, so no rule about a group applies to it",
                catalog.place(*found.span(1)) if found else Place(catalog.path),
                f"add it to one of {', '.join(tables.groups)}",
            )


class _Linter:
    def __init__(self, defense: Defense, solver: Solver) -> None:
        self._defense = defense
        self._solver = solver
        self._tools = [ruling for (ruling,) in rulings(defense)]
        self._meeting: dict[str, list[Ruling]] = {rule.id: [] for rule in defense.rules}
        for ruling in self._tools:
            for rule in ruling.rules:
                self._meeting[rule.id].append(ruling)
        self._redundant: set[str] = set()

    def policy(self) -> Iterator[LintFinding]:
        if not any(self._model(tool, tool.allows) for tool in self._tools):
            code, message = "allows-nothing", "the policy allows no call"
        elif not any(self._model(tool, tool.is_routine & ~tool.allows) for tool in self._tools):
            code, message = "allows-everything", "the policy allows every call"
            if any(self._model(tool, ~tool.allows) for tool in self._tools):
                message += " that fits the catalog"
        else:
            return
        rules = self._defense.rules
        place = Place(self._defense.source.path)
        if len(rules) == 1 and _is_blanket(rules[0]):
            yield LintFinding("note", code, f"{message}, as its one rule says", place)
        else:
            lacks_permit = all(rule.effect == "forbid" for rule in rules)
            hint = "a call is denied unless a `permit` matches it" if lacks_permit else None
            yield LintFinding("warning", code, message, place, hint)

    def rule(self, rule: Rule) -> Iterator[LintFinding]:
        def finding(code: str, message: str, level: Level = "warning") -> LintFinding:
            return LintFinding(level, code, f"`{rule.id}` {message}", rule.place(), rule=rule.id)

        yield from self._lone_judge(rule)
        tools = self._meeting[rule.id]
        failures = self._failures(rule)
        if failures.examples:
            example = failures.examples[0]
            error = f"{_errors(rule, example.decisions)[0]} ({example.tool})"
            yield finding("can-error", f"can fail, which denies the call: {error}")
        elif failures.reasons:
            # To fail is to deny, and nobody can mend a failure that no call shows.
            yield finding("can-error", "may be able to fail, though no call was found", "note")
        elif any(t.call.tool == OUTSIDE and self._model(t, ~t.truth(rule).ok) for t in tools):
            message = "can fail on a tool outside the catalog, which denies the call"
            yield finding("can-error", message, "note")
        if is_silenced(rule, UNUSED):
            return
        if not any(self._model(tool, tool.truth(rule).true) for tool in tools):
            denies = any(self._model(tool, ~tool.truth(rule).ok) for tool in tools)
            ending = ", and denies only those on which it fails" if denies else ""
            yield finding("never-applies", f"matches no possible call{ending}")
        elif cover := self._cover(rule, rule.effect):
            self._redundant.add(rule.id)
            message = f"adds nothing: every call that it matches also meets {_either(cover)}"
            level: Level = "note" if self._is_more_general(rule, cover) else "warning"
            yield finding("covered", message, level)
        elif rule.effect == "permit" and (cover := self._cover(rule, "forbid")):
            self._redundant.add(rule.id)
            message = f"allows nothing: every call that it matches meets {_either(cover)}"
            yield finding("covered", message)

    def _lone_judge(self, rule: Rule) -> Iterator[LintFinding]:
        if not self._defense.judges or ("judged",) not in Reads([rule]):
            return
        found: dict[str, list[str]] = {}
        for tool in () if is_silenced(rule, "judge-alone") else self._meeting[rule.id]:
            for stake, formula in self._reliance.questions(rule, tool):
                if self._model(tool, formula):
                    found.setdefault(stake, []).append(tool.call.tool)
        for stake, names in found.items():
            yield LintFinding(
                "warning",
                "judge-alone",
                f"in `{rule.id}`, a judge alone stands between an outsider's value and {stake}"
                f" ({shorten(', '.join(names), _LISTED)})",
                rule.place(),
                "add a forbid for these calls that reads no judge, as `judged_guard` does",
                rule.id,
            )

    @cached_property
    def _reliance(self) -> JudgeReliance:
        return JudgeReliance(self._defense.tables)

    def _is_more_general(self, rule: Rule, cover: list[str]) -> bool:
        """It is about a group, so unlike rules that name tools it holds for one that joins."""

        def names_tools(each: Rule) -> bool:
            named = {entity.id for entity in each.action.entities if isinstance(entity, Entity)}
            return bool(named) and named.isdisjoint(self._defense.tables.groups)

        others = (other for other in self._defense.rules if other.id in cover)
        return not names_tools(rule) and all(map(names_tools, others))

    def _model(self, ruling: Ruling, formula: Term) -> Valuation | None:
        return self._solver.satisfy(with_laws(ruling.call, formula))

    def _failures(self, rule: Rule) -> Found:
        """Errors on a call that fits the catalog. On any other, failing is by design."""

        def fails(sides: Sides) -> Term:
            return ~sides[0].truth(rule).ok & sides[0].is_routine

        tools = [t for t in self._meeting[rule.id] if t.call.tool != OUTSIDE]
        fallible = [[tool] for tool in tools if tool.truth(rule).ok is not TRUE]
        found = search(fallible, fails, lambda d: bool(_errors(rule, d)), self._solver)
        if not found.examples and (reasons := [r for r in found.reasons if r != NOT_REPLAYED]):
            raise UndecidedError(reasons[0])
        return found

    def _cover(self, rule: Rule, effect: str) -> list[str]:
        """The names of other rules, one of which matches whenever this one does."""
        asking = self._defense.ask_rules
        is_firm = rule.effect == "forbid" and rule.id not in asking

        def can_cover(other: Rule) -> bool:
            is_weaker = is_firm and other.id in asking
            is_free = other is not rule and other.id not in self._redundant
            return other.effect == effect and is_free and not is_weaker

        cover: dict[str, None] = {}
        while uncovered := self._uncovered_call(rule, cover):
            tool, model = uncovered
            matching = [r.id for r in tool.rules if can_cover(r) and model(tool.truth(r).true)]
            if not matching:
                return []
            cover |= dict.fromkeys(matching)
        for name in reversed(list(cover)):
            if not self._uncovered_call(rule, fewer := {n: None for n in cover if n != name}):
                cover = fewer
        return list(cover)

    def _uncovered_call(
        self, rule: Rule, others: Collection[str]
    ) -> tuple[Ruling, Valuation] | None:
        for tool in self._meeting[rule.id]:
            missed = [~tool.truth(other).true for other in tool.rules if other.id in others]
            if model := self._model(tool, all_of([tool.truth(rule).true, *missed])):
                return tool, model
        return None


def _either(names: list[str]) -> str:
    return " or ".join(f"`{name}`" for name in names)


def _errors(rule: Rule, decisions: Sequence[Decision]) -> list[str]:
    start = f"rule `{rule.id}`: "
    return [error.removeprefix(start) for error in decisions[0].errors if error.startswith(start)]


def _is_blanket(rule: Rule) -> bool:
    return not rule.conditions and rule.principal == rule.action == rule.resource == Scope()
