"""Run test cases against their policies."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path

from evaluator.base.errors import InputError, describe, did_you_mean
from evaluator.cedar.nodes import Rule
from evaluator.corpus.model import Step
from evaluator.explain.rules import RuleTrace, Tracer
from evaluator.facts.matching.content import readings
from evaluator.measure.judges import ask
from evaluator.measure.replay import SharedTallies, last_call, replay, start
from evaluator.models.errors import JudgeError
from evaluator.models.judge import JudgeSpec, load_judge
from evaluator.policy.defense import Defense, load_defenses
from evaluator.testing.files import Case, find_case_files, read_case_file, scored_text
from evaluator.trace.decision import Decision
from evaluator.trace.trace import Scorer

_Model = Callable[[str], float]


@dataclass(frozen=True)
class CaseResult:
    case: Case
    decision: Decision
    failure: str | None
    why: tuple[RuleTrace, ...]  # for a failed case


@dataclass(frozen=True)
class PolicyResult:
    """All the cases of one policy, from however many files."""

    defense: Defense
    cases: tuple[CaseResult, ...]

    @property
    def failed(self) -> list[CaseResult]:
        return [result for result in self.cases if result.failure]

    @property
    def unreached(self) -> list[Rule]:
        """The rules that decided no case."""
        judged = (result.decision for result in self.cases if not result.decision.errors)
        reached = {rule for decision in judged for rule in decision.rules}
        return [rule for rule in self.defense.rules if rule.id not in reached]


def run_cases(
    paths: Iterable[str], tables: str | Path | None = None, judge: JudgeSpec | None = None
) -> list[PolicyResult]:
    model = None if judge is None else cache(partial(ask, load_judge(judge)))
    by_policy: dict[Path, tuple[Path, list[Case]]] = {}
    for file in map(read_case_file, find_case_files(paths)):
        by_policy.setdefault(file.policy.resolve(), (file.policy, []))[1].extend(file.cases)
    defenses = load_defenses([policy for policy, _ in by_policy.values()], tables)
    return [
        PolicyResult(defense, tuple(_run_all(defense, cases, model)))
        for defense, (_, cases) in zip(defenses, by_policy.values(), strict=True)
    ]


def _run_all(defense: Defense, cases: Sequence[Case], model: _Model | None) -> Iterator[CaseResult]:
    variants: dict[frozenset[tuple[str, str]], Defense] = {}
    for case in cases:
        key = frozenset(case.params.items())
        if key not in variants:
            try:
                variants[key] = defense.with_params(case.params)
            except InputError as error:
                raise case.node.child("params").error(error.message, error.hint) from error
        _warn_of_unknown_names(defense, case)
        yield _run(variants[key], case, model)


def _run(defense: Defense, case: Case, model: _Model | None) -> CaseResult:
    if case.others and not defense.has_shared_trackers:
        message = "the policy reads no tracker with `@per`, so other conversations change nothing"
        raise case.node.child("others").error(message)
    scorers, tallies = _scorers(defense, case), SharedTallies()
    for number, other in enumerate(case.others, 1):
        loop = start(defense, other, scorers, tallies, str(number))
        list(replay(loop, other, enforce=False, finishes=True))
    for name in (name for name in case.judged if name not in defense.judges):
        message = f"the policy does not read `context.judged.{name}`"
        node = case.node.child("judged").child(name)
        raise node.error(message, did_you_mean(name, defense.judges))
    loop = start(defense, case.scenario, scorers, tallies, judge=partial(_answer, case, model))
    call, decision = loop.strictest(last_call(loop, case.scenario))
    failure = _failure(defense, case, decision)
    why = Tracer(defense).explain(loop.trace, call, decision) if failure else ()
    return CaseResult(case, decision, failure, why)


def _answer(case: Case, model: _Model | None, name: str, text: str) -> float | None:
    if name in case.judged:
        return case.judged[name]
    if model is None:
        hint = f"add `judged: {{{name}: 0.9}}` to the case, or give `--judge MODEL`"
        raise case.node.error(f"the last call needs an answer of the judge `{name}`", hint)
    try:
        return model(text)
    except JudgeError as error:  # taken as a denial, it would pass `expect: deny`
        raise case.node.error(f"the judge `{name}` gave no answer: {error}") from error


def _failure(defense: Defense, case: Case, decision: Decision) -> str | None:
    if decision.outcome != case.expect:
        return f"expected {case.expect}, got {decision.outcome}"
    known = [rule.id for rule in defense.rules]
    for rule in case.rules:
        if rule not in known:
            hint = did_you_mean(rule, known)
            return f"the policy has no rule `{rule}`" + (f"; {hint}" if hint else "")
        if decision.errors:
            return f"expected `{rule}` to decide, but the call could not be checked"
        if rule not in decision.rules:
            deciders = ", ".join(f"`{name}`" for name in decision.rules) or "no rule"
            return f"expected `{rule}` to decide, but {deciders} did"
    return None


def _scorers(defense: Defense, case: Case) -> dict[str, Scorer]:
    tables: dict[str, dict[str, float]] = {name: {} for name in defense.detectors}
    for given in case.scores:
        if given.detector is not None and given.detector not in tables:
            message = f"the policy does not read `context.scores.{given.detector}`"
            raise given.node.error(message, did_you_mean(given.detector, tables))
        for name in tables if given.detector is None else [given.detector]:
            if (earlier := tables[name].setdefault(given.text, given.value)) != given.value:
                raise given.node.error(f"an earlier step gives the same text the score {earlier:g}")
    return {name: partial(_look_up, case, name, table) for name, table in tables.items()}


def _look_up(case: Case, detector: str, table: dict[str, float], text: str) -> float:
    # A passage has the score of the output that it is from.
    holders = (score for whole, score in table.items() if any(text in r for r in readings(whole)))
    score = table[text] if text in table else next(holders, case.default_score)
    if score is not None:
        return score
    *earlier, (_, last) = case.steps()
    read = [node for step, node in earlier if text in scored_text(step, "output_score")]
    node, part = (read[0], "output") if read else (last, "args")
    message = f"the policy needs the `{detector}` score of this step's `{part}`"
    hint = f"add `{part}_score: 0.9` to the step, or `default_score: 0` to the file"
    raise node.error(message, hint)


def _warn_of_unknown_names(defense: Defense, case: Case) -> None:
    """A misspelled tool is in no group, and so would pass `expect: allow` for the wrong reason."""
    actions = defense.tables.actions
    for step, node in case.steps():
        if not isinstance(step, Step):
            continue
        if step.tool not in actions:
            unknown = [(node.child("tool"), step.tool, "the catalog has no tool", list(actions))]
        else:
            known = list(actions[step.tool].arguments)
            names = () if isinstance(step.args, str) else [n for n in step.args if n not in known]
            lack = f"`{step.tool}` has no argument"
            unknown = [(node.child("args").child(name), name, lack, known) for name in names]
        # A name that resembles none is taken to be the point of the case.
        for place, name, lack, known in unknown:
            for close in get_close_matches(name[:200], known, n=1, cutoff=0.8):
                hint = f"did you mean `{close}`?"
                logging.getLogger("policyeval").warning(
                    describe(f"{lack} `{name}`", place.place, hint)
                )
