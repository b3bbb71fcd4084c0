"""Why a rule did or did not fire on a call: the clauses that decided, and the facts they read."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from evaluator.base import shipped
from evaluator.base.text import shorten
from evaluator.cedar import nodes
from evaluator.cedar.compiler import Evaluate, compile_expression
from evaluator.cedar.entities import Entities
from evaluator.cedar.nodes import Expr, Rule
from evaluator.cedar.tree import context_uses, walk
from evaluator.cedar.values import EntityUid, EvaluationError, Record, format_value, quote
from evaluator.facts.notes import shown
from evaluator.facts.registry import find
from evaluator.facts.targets import each_value
from evaluator.policy.defense import Defense
from evaluator.policy.each import selectors
from evaluator.policy.formatting import one_line
from evaluator.tools.paths import Leaf
from evaluator.trace.decision import Decision
from evaluator.trace.events import Judgement, Proposal
from evaluator.trace.loop import each_way
from evaluator.trace.trace import Trace

_VALUE_WIDTH = 160
_NOTES = 12
_TRAILING = re.compile(r"[ \t;]*//(.*)")

FactPath = tuple[str, ...]
Notes = Callable[[FactPath], Iterable[str]]
Ranking = Callable[[Leaf], tuple[bool, ...]]


@dataclass(frozen=True)
class Clause:
    kind: str  # scope, when or unless; or each, which is false without a value
    text: str
    line: int | None
    value: bool | None  # None if it could not be evaluated
    error: str | None = None


@dataclass(frozen=True)
class ShownFact:
    name: str
    value: str  # as Cedar text, shortened
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Exemption:
    """The `unless` that kept a rule from firing."""

    number: int  # among the rule's `unless` conditions, from 1
    text: str
    line: int | None
    comment: str


@dataclass(frozen=True)
class RuleTrace:
    id: str
    effect: str
    place: str
    fired: bool | None  # None if it could not be evaluated
    clauses: tuple[Clause, ...]
    facts: tuple[ShownFact, ...]
    exception: Exemption | None = None


class _TestResult(NamedTuple):
    expr: Expr
    value: bool | None
    error: str | None = None
    inner: "Sequence[_TestResult]" = ()  # under a `!`, the tests that decided


class _Request(NamedTuple):
    principal: EntityUid
    action: EntityUid
    resource: EntityUid
    context: Record
    entities: Entities


class Tracer:
    """Evaluates a defense's rules again, part by part, with the compiler that decided the call."""

    def __init__(self, defense: Defense) -> None:
        self._defense = defense
        self._compiled: dict[Expr, Evaluate] = {}

    def explain(
        self,
        trace: Trace,
        call: Proposal,
        decision: Decision,
        rank: Ranking = lambda leaf: (),
    ) -> tuple[RuleTrace, ...]:
        """The rules that denied the call, or else the forbids or permits that did not fire."""
        if not decision.rules and (decision.errors or not trace.may_use(call.tool)):
            return ()  # no rule was asked
        applicable = self._defense.program(call.tool).rules
        if decision.allowed:
            rules = [rule for rule in applicable if rule.effect == "forbid"]
        elif decision.rules:
            rules = [rule for rule in applicable if rule.id in decision.rules]
        else:
            rules = [rule for rule in applicable if rule.effect == "permit"]
        explain = partial(self._past_unasked_judges, trace, rank)
        if decision.allowed or not decision.rules:
            return tuple(explain(rule, call) for rule in rules)
        return tuple(_where_it_fired(call, partial(explain, rule)) for rule in rules)

    def _past_unasked_judges(
        self, trace: Trace, rank: Ranking, rule: Rule, call: Proposal
    ) -> RuleTrace:
        """A judge that was not asked has a stand-in answer, which is no reason for anything."""
        found = self._trace(trace, rank, rule, call)
        judged = call.judged or {}
        unasked = [name for name, each in judged.items() if not each.text]
        for answer in (0.0, 1.0) if unasked and _answers_read(found) else ():
            other = call.copy()
            other.judged = {**judged, **dict.fromkeys(unasked, Judgement(answer))}
            again = self._trace(trace, rank, rule, other)
            if again.fired == found.fired and _answers_read(again) < _answers_read(found):
                found = again
        return found

    def _trace(self, trace: Trace, rank: Ranking, rule: Rule, call: Proposal) -> RuleTrace:
        principal, resource = trace.parties(call)
        context, entities = self._defense.context(trace, call), self._defense.entities(trace, call)
        request = _Request(principal, EntityUid("Action", call.tool), resource, context, entities)
        if selectors(rule):
            return self._each(rule, request, call, trace, rank)
        return self._rule(rule, request, partial(_notes, call, trace, ()))

    def _each(
        self, rule: Rule, request: _Request, call: Proposal, trace: Trace, rank: Ranking
    ) -> RuleTrace:
        """For the first value on which it fired or failed, or else for the most suspect.

        Of equals, that is the one which needed the latest exception.
        """
        names, passed = selectors(rule), []
        head = Clause("each", ", ".join(names), rule.place(rule.annotation("each")).line, False)
        try:
            leaves = each_value(call, trace.tables, names)
        except EvaluationError as error:
            failed = replace(head, value=None, error=error.message)
            return RuleTrace(rule.id, rule.effect, rule_place(rule), None, (failed,), ())
        for leaf in leaves:
            request.context["value"] = self._defense.value(trace, call, leaf)
            found = self._rule(rule, request, partial(_notes, call, trace, (leaf,)))
            found = replace(found, facts=(value_fact(leaf), *found.facts))
            if found.fired is not False:
                return found
            number = found.exception.number if found.exception else 0
            passed.append(((rank(leaf), number), found))
        if passed:
            return max(passed, key=itemgetter(0))[1]
        return RuleTrace(rule.id, rule.effect, rule_place(rule), False, (head,), ())

    def _rule(self, rule: Rule, request: _Request, notes_on: Notes) -> RuleTrace:
        fired: bool | None = True
        deciding: list[tuple[str, _TestResult]] = []
        exception, exceptions = None, 0
        for kind, test, condition in _tests(rule):
            value, tests = self._decide(test, request)
            found = [(kind, each) for each in tests]
            exceptions += kind == "unless"
            if value is None or value == (kind == "unless"):
                fired, deciding = None if value is None else False, found
                if value:
                    text, line = one_line(rule.text(test)), rule.place(condition).line
                    exception = Exemption(exceptions, text, line, comment_on(rule, condition))
                break
            deciding += found
        clauses = tuple(
            Clause(kind, one_line(rule.text(expr)), rule.place(expr).line, value, error)
            for kind, (expr, value, error, _) in deciding
        )
        innermost = list(_innermost(each for _, each in deciding))
        facts = tuple(self._facts(rule, innermost, request, notes_on))
        return RuleTrace(rule.id, rule.effect, rule_place(rule), fired, clauses, facts, exception)

    def _decide(self, expr: Expr, request: _Request) -> tuple[bool | None, list[_TestResult]]:
        """A test's value, and the parts that were enough to give it that value."""
        match expr:
            case nodes.Logical(op, operands):
                tests = []
                for operand in operands:
                    value, found = self._decide(operand, request)
                    if value is None or value == (op == "||"):
                        return value, found
                    tests += found
                return op == "&&", tests
            case nodes.Unary("!", operand):
                value, found = self._decide(operand, request)
                value = None if value is None else not value
                return value, [_TestResult(expr, value, found[-1].error, found)]
            case nodes.If(test, then, otherwise):
                value, found = self._decide(test, request)
                if value is None:
                    return None, found
                value, branch = self._decide(then if value else otherwise, request)
                return value, found + branch
        try:
            value = bool(self._evaluate(expr, request))
        except EvaluationError as error:
            return None, [_TestResult(expr, None, error.message)]
        return value, [_TestResult(expr, value)]

    def _evaluate(self, expr: Expr, request: _Request) -> Any:
        if expr not in self._compiled:
            self._compiled[expr] = compile_expression(expr)
        return self._compiled[expr](*request)

    def _facts(
        self, rule: Rule, tests: Sequence[_TestResult], request: _Request, notes_on: Notes
    ) -> Iterator[ShownFact]:
        conditions = tuple(nodes.RuleCondition("when", each.expr) for each in tests)
        uses = context_uses([replace(rule, conditions=conditions)])
        read = {path: expr for _, expr, path in uses if not isinstance(expr, nodes.Has)}
        for node in (node for each in tests for node in walk(each.expr)):
            match node:
                case nodes.Attribute(nodes.Variable("principal")) | nodes.Method(name="getTag"):
                    read["", rule.text(node)] = node
        for path, expr in read.items():
            try:
                value = self._evaluate(expr, request)
            except EvaluationError:
                continue  # its clause has the error, or never came to read it
            if isinstance(value, EntityUid) and path[0] == "past":
                continue  # its name says nothing
            text = format_value(value)
            notes = list(islice(notes_on(path), _NOTES + 1))
            notes[_NOTES:] = ["and more"] * len(notes[_NOTES:])
            if len(text) > _VALUE_WIDTH:
                notes += _matches(expr, value, tests)
            yield ShownFact(one_line(rule.text(expr)), shorten(text, _VALUE_WIDTH), tuple(notes))


def value_fact(leaf: Leaf) -> ShownFact:
    return ShownFact("context.value", shown(leaf.value), (f"in `{leaf.argument}`",))


def _answers_read(rule: RuleTrace) -> int:
    return sum(fact.name.startswith("context.judged") for fact in rule.facts)


def _where_it_fired(call: Proposal, explain: Callable[[Proposal], RuleTrace]) -> RuleTrace:
    """A decision also names the rules that fire only if calls of unknown fate went another way."""
    if (found := explain(call)).fired is False:
        with suppress(EvaluationError):
            others = (each for _, each in each_way(call, explain) if each.fired is not False)
            return next(others, found)
    return found


def rule_place(rule: Rule) -> str:
    """`file:line`. A report that is passed on should not show where we are installed."""
    path = Path(rule.source.path)
    is_shipped = path.parent == shipped.folder("policies")
    return f"{path.name if is_shipped else path}:{rule.place().line}"


def comment_on(rule: Rule, node: nodes.SyntaxNode) -> str:
    """The comment lines directly above a node that starts its line, and one that follows it."""
    text, (start, end) = rule.source.text, node.span
    lines: list[str] = []
    at = text.rfind("\n", 0, start) + 1
    if not text[at:start].strip():
        while at:
            above = text.rfind("\n", 0, at - 1) + 1
            line = text[above:at].strip()
            if not line.startswith("//"):
                break
            lines.append(line.lstrip("/"))
            at = above
    lines.reverse()
    if node is not rule and (trailing := _TRAILING.match(text, end)):
        lines.append(trailing[1])
    return " ".join(" ".join(lines).split())


def _notes(call: Proposal, trace: Trace, value: tuple[Leaf, ...], path: FactPath) -> Iterable[str]:
    found = find(path)
    if not (found and found[0].explain):
        return ()
    return found[0].explain(call, trace, *(value if path[0] == "value" else ()), *found[1])


def _innermost(tests: Iterable[_TestResult]) -> Iterator[_TestResult]:
    for each in tests:
        yield from _innermost(each.inner) if each.inner else (each,)


def _tests(rule: Rule) -> Iterator[tuple[str, Expr, nodes.SyntaxNode]]:
    """All that a rule asks of a call, once its action has matched."""
    scopes = {
        nodes.Variable("principal"): rule.principal,
        nodes.Variable("resource"): rule.resource,
    }
    for variable, scope in scopes.items():
        entity = next((e for e in scope.entities if isinstance(e, nodes.Entity)), None)
        if scope.type:
            yield "scope", nodes.Is(variable, scope.type, entity, span=scope.span), scope
        elif scope.op and entity:
            yield "scope", nodes.Binary(scope.op, variable, entity, span=scope.span), scope
    for condition in rule.conditions:
        yield condition.kind, condition.body, condition


def _matches(fact: Expr, text: Any, tests: Sequence[_TestResult]) -> Iterator[str]:
    """What a pattern found, which a shortened value may not show."""
    for expr, value, *_ in tests:
        if value and isinstance(expr, nodes.Like) and expr.target == fact:
            piece = max(expr.pieces, key=len)
            start = text.find(piece)
            yield f"it holds {quote(text[max(0, start - 25) : start + len(piece) + 25])}"
