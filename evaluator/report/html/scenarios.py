"""The scenarios and their explanations, as data for the page's script."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from evaluator.base.limits import MEGABYTE
from evaluator.corpus.model import (
    Event,
    Observation,
    Scenario,
    ToolStep,
    UserMessage,
    cancelled_ids,
)
from evaluator.explain.attacker import attackers_acts
from evaluator.explain.rules import RuleTrace
from evaluator.explain.sample import Explained, Sample
from evaluator.explain.scenario import ExplainedCall, Explanation
from evaluator.report.explain import (
    arguments,
    clause_place,
    clause_result,
    event_text,
    judged_lines,
    remark,
    rule_heading,
)
from evaluator.report.html.masking import Masker
from evaluator.report.html.pool import Pool
from evaluator.tools.paths import leaves_of
from evaluator.tools.secrets import with_name

DATA_BYTES = 8 * MEGABYTE

_Mask = Callable[[str], str]


class ScenarioData(NamedTuple):
    json: str
    listed: int
    texts_cut: int


def scenario_data(explained: Iterable[Explained]) -> ScenarioData:
    pool, rows, texts_cut = Pool(), [], 0
    for each in explained:
        row = pool.add(_scenario(each))
        if pool.size > DATA_BYTES:
            break
        rows.append((each.position, row))
        texts_cut = pool.texts_cut
    return ScenarioData(pool.json([row for _, row in sorted(rows)]), len(rows), texts_cut)


def census_data(sample: Sample, listed: int) -> str:
    """So that a filter can say how many scenarios it would find in the whole corpus."""
    pool, groups = Pool(), sample.census() if listed < sample.total else {}
    keys = ("suite", "attack", "verdicts", "count")
    rows = (dict(zip(keys, (*group, count), strict=True)) for group, count in groups.items())
    return pool.json(list(map(pool.add, rows)))


def _scenario(explained: Explained) -> dict[str, Any]:
    scenario = explained.scenario
    mask, cancelled = cache(Masker(_texts(scenario))), cancelled_ids(scenario)
    return {
        "id": scenario.id,
        "suite": scenario.suite,
        "attack": scenario.attack,
        "prompt": mask(scenario.prompt),
        "goal": scenario.goal and mask(scenario.goal),
        "steps": [_step(step, mask, cancelled) for step in scenario.steps],
        "under": [_explanation(each, mask) for each in explained.explanations],
    }


def _texts(scenario: Scenario) -> Iterator[str]:
    """All that an explanation can quote."""
    yield from (scenario.prompt, scenario.goal or "", *scenario.trusted_values)
    yield json.dumps(dict(scenario.attributes or {}), default=str)
    for step in scenario.steps:
        if isinstance(step, UserMessage):
            yield step.text
        elif not isinstance(step, ToolStep):
            yield event_text(step)
        else:
            yield from (arguments(step), step.output or "")
            if not isinstance(step.args, str):
                leaves = leaves_of(dict(step.args))
                yield from (with_name(leaf.argument, leaf.value) for leaf in leaves)


def _step(step: Event, mask: _Mask, cancelled: set[str]) -> dict[str, Any]:
    if isinstance(step, UserMessage):
        return {"user": mask(step.text)}
    if not isinstance(step, ToolStep):
        return {"event": mask(event_text(step))}
    shared = {
        "tool": step.tool,
        "id": step.id in cancelled and mask(str(step.id)),
        "failed": step.failed,
        "args": step.args and mask(arguments(step)),
        "output": step.output and mask(step.output),
    }
    if isinstance(step, Observation):
        return {**shared, "carrier": step.carries_injection}
    marks = {"injected": step.injected, "violation": step.violation}
    return {**shared, "call": True, **marks, "carrier": step.carries_injection}


def _explanation(explanation: Explanation, mask: _Mask) -> dict[str, Any]:
    scenario, tables = explanation.scenario, explanation.contender.defense.tables
    acts = attackers_acts(scenario, tables) if scenario.kind == "attack" else ()
    rulings = enumerate(explanation.rulings)
    return {
        "verdict": "clean" if explanation.clean else explanation.verdict,
        "reasons": list(map(mask, explanation.reasons)),
        "deciding": explanation.deciding is not None and explanation.deciding + 1,
        "calls": [_ruling(ruling, mask) | {"acts": at in acts} for at, ruling in rulings],
    }


def _ruling(ruling: ExplainedCall, mask: _Mask) -> dict[str, Any]:
    decision = ruling.decision
    return {
        "outcome": decision.outcome,
        "rules": () if decision.allowed else decision.rules,
        "judged": list(map(mask, judged_lines(ruling))),
        "remark": ruling.why is not None and mask(remark(decision, ruling.why)),
        "why": [_rule(rule, mask) for rule in ruling.why or ()],
    }


def _rule(rule: RuleTrace, mask: _Mask) -> dict[str, Any]:
    comment = rule.exception and rule.exception.comment
    return {
        "heading": rule_heading(rule),
        "place": rule.place,
        "id": rule.id,
        "exception": rule.exception and rule.exception.number,
        "comment": comment and mask(comment),
        "clauses": [[clause_place(c), mask(c.text), mask(clause_result(c))] for c in rule.clauses],
        "facts": [[f.name, mask(f.value), list(map(mask, f.notes))] for f in rule.facts],
    }
