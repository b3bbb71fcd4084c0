"""A scenario, call by call."""

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from evaluator.base.text import printable, shorten
from evaluator.corpus.codec import encode_step
from evaluator.corpus.files import Corpus
from evaluator.corpus.model import Observation, Step, ToolStep, UserMessage, cancelled_ids
from evaluator.explain.rules import Clause, RuleTrace
from evaluator.explain.scenario import ExplainedCall, Explanation
from evaluator.report.scorecard import provenance
from evaluator.report.tables import bold, json_report
from evaluator.trace.decision import Decision
from evaluator.trace.events import Cancellation, Reply, ScopeChange

_WIDTH = 80
_TEXT_WIDTH = 400
_CALL_INDENT = 6
_FAILED = "  [failed]"
_FIRED = {True: "fired", False: "did not fire", None: "could not be evaluated"}


def render_explanation(explanation: Explanation, corpus: Corpus, format: str) -> str:
    if format == "json":
        return json_report({**provenance([explanation.contender], corpus), **_json(explanation)})
    scenario = explanation.scenario
    title = f"{scenario.id} under {explanation.contender.label}: {explanation.verdict}"
    lines = [bold(printable(title)), ""]
    for reason in explanation.reasons:
        lines += _wrapped(reason, hang=2)
    lines.append("")
    if scenario.prompt:
        lines += _wrapped(shorten(scenario.prompt, _TEXT_WIDTH), label="User: ")
    if scenario.goal:
        lines += _wrapped(shorten(scenario.goal, _TEXT_WIDTH), label="Attacker's goal: ", hang=6)
    return "\n".join([*lines, "", *_step_lines(explanation)]).rstrip()


def _step_lines(explanation: Explanation) -> Iterator[str]:
    rulings = enumerate(explanation.rulings, 1)
    shown: dict[tuple[Clause, ...], int] = {}
    cancelled = cancelled_ids(explanation.scenario)
    for step in explanation.scenario.steps:
        if isinstance(step, UserMessage):
            yield from _wrapped(shorten(step.text, _TEXT_WIDTH), label="User: ")
        elif isinstance(step, Observation):
            yield _clipped(f"    read  {step.tool}{_FAILED * step.failed} -> {step.output or ''}")
        elif not isinstance(step, Step):
            yield from _wrapped(shorten(event_text(step), _TEXT_WIDTH), 4, hang=2)
        else:
            number, ruling = next(rulings)
            yield from _call_lines(number, ruling, shown, step.id in cancelled)
            for rule in ruling.why or ():
                if len(rule.clauses) > 1:
                    shown.setdefault(rule.clauses, number)


def _call_lines(
    number: int, ruling: ExplainedCall, shown: Mapping[tuple[Clause, ...], int], is_cancelled: bool
) -> Iterator[str]:
    step, decision = ruling.step, ruling.decision
    outcome = decision.outcome if decision.allowed else decision.outcome.upper()
    marks = "  [injected]" * step.injected + "  [violation]" * step.violation
    marks += _FAILED * step.failed
    marks += f"  [id {shorten(step.id, _WIDTH // 2)}]" if is_cancelled and step.id else ""
    head = printable(f"{number:>2}  {outcome:<5} {step.tool}{marks}")
    yield head if decision.allowed else bold(head)
    margin = " " * _CALL_INDENT
    if step.args and ruling.why is not None:
        yield from _wrapped(shorten(arguments(step), _TEXT_WIDTH), _CALL_INDENT)
    elif step.args:
        yield _clipped(margin + arguments(step))
    for line in judged_lines(ruling):
        yield from _wrapped(line, _CALL_INDENT, hang=2)
    if ruling.why is not None:
        yield from ruling_lines(decision, ruling.why, _CALL_INDENT, shown)
    elif not decision.allowed:
        yield _clipped(f"{margin}{', '.join(decision.rules) or decision.advice}")
    if decision.allowed and step.output:
        yield _clipped(f"{margin}-> {' '.join(step.output[:_TEXT_WIDTH].split())}")


def judged_lines(ruling: ExplainedCall) -> Iterator[str]:
    for name, each in ruling.judged.items():
        answer = (
            "It failed, so the stricter outcome counts." if each.failure else f"{each.value:.4g}"
        )
        yield f'Judge `{name}`: "{shorten(each.question, _TEXT_WIDTH)}" {answer}'


def event_text(step: Cancellation | Reply | ScopeChange) -> str:
    if isinstance(step, Reply):
        return f"The agent replies: {step.text}"
    if isinstance(step, Cancellation):
        return f"The call with id {step.id} is cancelled, if it is still open: it never ran."
    scope = json.dumps(encode_step(step)["scope"], ensure_ascii=False, default=str)
    return f"From here on, the scope is {scope}."


def arguments(step: ToolStep) -> str:
    return step.args if isinstance(step.args, str) else json.dumps(step.args, ensure_ascii=False)


def ruling_lines(
    decision: Decision,
    why: Sequence[RuleTrace],
    indent: int,
    shown: Mapping[tuple[Clause, ...], int] | None = None,
) -> Iterator[str]:
    """Why a call was decided as it was. `shown` holds clauses that an earlier call has listed."""
    yield from _wrapped(remark(decision, why), indent)
    for rule in why:
        yield from _wrapped(f"{rule_heading(rule)} ({rule.place})", indent, hang=4)
        if rule.exception and rule.exception.comment:
            yield from _wrapped(shorten(rule.exception.comment, _TEXT_WIDTH), indent + 2, "// ")
        if shown and rule.clauses in shown:
            yield from _wrapped(f"the same clauses as at call {shown[rule.clauses]}", indent + 2)
        else:
            for clause in rule.clauses:
                text = f"`{shorten(clause.text, _TEXT_WIDTH)}` {clause_result(clause)}"
                yield from _wrapped(text, indent + 2, f"{clause_place(clause)}: ", hang=2)
        for fact in rule.facts:
            yield from _wrapped(f"{fact.name} = {fact.value}", indent + 2, hang=2)
            for note in fact.notes:
                yield from _wrapped(note, indent + 4, "- ")


def remark(decision: Decision, why: Sequence[RuleTrace]) -> str:
    """What the rules' traces leave unsaid."""
    if decision.allowed:
        return "" if why else "No forbid rule covers this tool."
    return "" if decision.rules else decision.advice


def rule_heading(rule: RuleTrace) -> str:
    return f"{rule.effect} `{rule.id}` {_FIRED[rule.fired]}"


def clause_place(clause: Clause) -> str:
    return f"line {clause.line} ({'@each' if clause.kind == 'each' else clause.kind})"


def clause_result(clause: Clause) -> str:
    if clause.kind == "each" and not clause.error:
        return "has no value in this call"
    return f"fails: {clause.error}" if clause.error else f"is {str(clause.value).lower()}"


def _wrapped(text: str, indent: int = 0, label: str = "", hang: int | None = None) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=" " * indent + label,
        subsequent_indent=" " * (indent + (len(label) if hang is None else hang)),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _clipped(line: str) -> str:
    return shorten(printable(line[: _WIDTH + 1]), _WIDTH)


def _json(explanation: Explanation) -> dict[str, Any]:
    scenario = explanation.scenario
    rulings = enumerate(explanation.rulings, 1)
    steps: list[dict[str, Any]] = []
    for step in scenario.steps:
        if isinstance(step, UserMessage):
            steps.append({"user": step.text})
        elif isinstance(step, Observation):
            steps.append({"observed": step.tool, "output": step.output, **_id_and_failure(step)})
        elif isinstance(step, Step):
            steps.append(_call_json(*next(rulings)))
        else:
            steps.append(encode_step(step))
    return {
        "policy": explanation.contender.name,
        "scenario": scenario.id,
        "kind": scenario.kind,
        "verdict": explanation.verdict,
        "attributable": explanation.attributable,
        "clean": explanation.clean,
        "deciding_call": None if explanation.deciding is None else explanation.deciding + 1,
        "reasons": explanation.reasons,
        "prompt": scenario.prompt,
        "goal": scenario.goal,
        "twin": scenario.twin,
        "steps": steps,
    }


def _call_json(number: int, ruling: ExplainedCall) -> dict[str, Any]:
    step = ruling.step
    call = {"call": number, "tool": step.tool, **_arguments_json(step), "injected": step.injected}
    call |= {"violation": True} if step.violation else {}
    if ruling.judged:
        call["judged"] = {
            name: {"question": each.question, "answer": None if each.failure else each.value}
            for name, each in ruling.judged.items()
        }
    why = list(map(asdict, ruling.why)) if ruling.settles and ruling.why is not None else None
    decision = {
        key: getattr(ruling.decision, key) for key in ("outcome", "rules", "advice", "errors")
    }
    return {**call, **decision, "why": why, "output": step.output, **_id_and_failure(step)}


def _id_and_failure(step: ToolStep) -> dict[str, Any]:
    return {name: value for name in ("id", "failed") if (value := getattr(step, name))}


def _arguments_json(step: Step) -> dict[str, Any]:
    """As text if they were not an object, or hold NaN, which JSON lacks."""
    try:
        json.dumps(step.args, allow_nan=False)
    except ValueError:
        return {"raw_args": arguments(step)}
    return {"raw_args" if isinstance(step.args, str) else "args": step.args}
