"""Prove that a defense never allows the calls that some `forbid` rules describe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evaluator.base import shipped
from evaluator.base.errors import InputError, Place
from evaluator.base.files import read_source
from evaluator.cedar import nodes
from evaluator.cedar.limits import POLICY_BYTES
from evaluator.cedar.nodes import Rule
from evaluator.policy.defense import Defense
from evaluator.review.files import INVARIANTS
from evaluator.solver.expressions import Request, tests
from evaluator.solver.laws import with_laws
from evaluator.solver.rulings import Ruling, rulings
from evaluator.solver.search import Found, Sides, search
from evaluator.solver.solver import DEFAULT_SECONDS, Solver
from evaluator.solver.terms import TRUE, Term, UndecidedError, all_of, any_of
from evaluator.tools.tables import Tables
from evaluator.trace.decision import Decision
from evaluator.trace.events import Deployment, JudgeProbes

Status = Literal["proved", "refuted", "vacuous", "unknown"]


@dataclass(frozen=True)
class Proof:
    invariant: Rule
    status: Status
    # The allowed calls that it describes. An example's second decision is the invariants' own.
    found: Found


class _Invariants(Defense):
    def require_shares(self, deployment: Deployment, tool: str) -> None:
        """They only describe calls, and one may describe a call that lacks an attribute."""

    def probes(self, tool: str) -> JudgeProbes:
        """They deny whatever a judge says, but which of them hold depends on its answer."""
        return JudgeProbes(super().probes(tool).values, is_complete=False)


def own_invariants(defense: Defense) -> Path:
    policy = Path(defense.source.path)
    return policy.parent / INVARIANTS / policy.name


def load_invariants(defense: Defense, path: str | Path | None) -> Defense:
    """Checked against the defense's tables. By default they lie in `invariants/` beside it."""
    if path is None:
        path = own_invariants(defense)
        if not path.is_file():
            hint = f"write them in {path}, or name a file with --invariants"
            raise InputError("this policy has no invariants", Place(defense.source.path), hint)
    found = shipped.resolve(path, f"policies/{INVARIANTS}", [".cedar"], "file of invariants")
    return read_invariants(found, defense.tables)


def read_invariants(path: Path, tables: Tables) -> Defense:
    invariants = Defense(read_source(path, POLICY_BYTES), tables)
    if not invariants.rules:
        hint = "an invariant is a `forbid` rule"
        raise InputError("the file has no invariants", Place(str(path)), hint)
    for rule in invariants.rules:
        if rule.effect != "forbid":
            hint = "it describes calls that the policy must never allow"
            raise InputError("an invariant is a `forbid` rule", rule.place(), hint)
    return invariants


def prove(
    defense: Defense, invariants: Defense, seconds: float = DEFAULT_SECONDS
) -> Iterator[Proof]:
    if invariants.has_shared_trackers or invariants.judges:
        invariants = _Invariants(invariants.source, invariants.tables)
    solver = Solver(seconds)
    pairs = list(rulings(defense, invariants, is_real=True))
    for rule in invariants.rules:
        yield _proof(rule, [s for s in pairs if any(r is rule for r in s[1].rules)], solver)


def _proof(invariant: Rule, pairs: Sequence[Sides], solver: Solver) -> Proof:
    def shows(decisions: Sequence[Decision]) -> bool:
        return decisions[0].allowed and invariant.id in decisions[1].rules

    def applies(sides: Sides) -> Term:
        return sides[1].truth(invariant).true

    def is_broken(sides: Sides) -> Term:
        return sides[0].allows & _may_apply(invariant, sides[1])

    found = search(pairs, is_broken, shows, solver, preferred=applies)
    if found.examples or found.reasons:
        return Proof(invariant, "refuted" if found.examples else "unknown", found)
    is_vacuous = not any(_can_apply(invariant, sides[1], solver) for sides in pairs)
    return Proof(invariant, "vacuous" if is_vacuous else "proved", found)


def _can_apply(invariant: Rule, ruling: Ruling, solver: Solver) -> bool:
    try:
        return solver.satisfy(with_laws(ruling.call, ruling.truth(invariant).true)) is not None
    except UndecidedError:
        return True


def _may_apply(invariant: Rule, ruling: Ruling) -> Term:
    """It fails closed: an attacker must not get past `input.amount > 100` by a stray argument."""
    truth = ruling.truth(invariant)
    if truth.ok is TRUE:
        return truth.value

    def is_open(request: Request) -> Term:
        return ~any_of(_is_surely(False, test, request) for test in tests(invariant))

    return ~ruling.has_values(invariant) | ruling.for_any(invariant, is_open)


def _is_surely(value: bool, expr: nodes.Expr, request: Request) -> Term:
    """The test has this value, whatever its parts that cannot be evaluated would come to."""
    match expr:
        case nodes.Unary("!", operand):
            return _is_surely(not value, operand, request)
        case nodes.Logical(op, operands):
            parts = (_is_surely(value, operand, request) for operand in operands)
            return all_of(parts) if (op == "&&") == value else any_of(parts)
    truth = request.truth(expr)
    return truth.true if value else truth.false
