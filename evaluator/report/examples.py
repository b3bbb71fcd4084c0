"""An example call, as `diff` and `prove` show it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import groupby
from typing import Any

from evaluator.base.text import counted, printable, shorten
from evaluator.corpus.codec import encode_scenario
from evaluator.corpus.model import Event, Observation, Step, UserMessage
from evaluator.policy.defense import Defense
from evaluator.report.tables import Preformatted, markdown_block
from evaluator.solver.examples import Example
from evaluator.solver.search import Found
from evaluator.solver.writing.conversations import Witness
from evaluator.trace.decision import Decision
from evaluator.trace.events import AGENT, ScopeChange

_WIDTH = 80
_LABEL = 9
_LONGEST = 400
_TOOLS_NAMED = 24
_IN_THE_CONVERSATION = ("prompt", "input", "approved", "principal")
_OUTSIDE = "any tool outside the catalog"


def tools_text(found: Found) -> str:
    names = list(found.tools[:_TOOLS_NAMED])
    names += [f"{len(found.tools) - len(names)} more"] if len(found.tools) > len(names) else []
    if not names:
        return _OUTSIDE
    outside = f", and {_OUTSIDE}" if found.includes_outside else ""
    return f"{counted(len(found.tools), 'tool')}: {', '.join(names)}{outside}"


def example_block(example: Example, sides: Sequence[str]) -> Preformatted:
    """`sides` names the first decisions, which are the ones shown."""
    rows = list(_conversation(example.conversation)) if example.conversation else []
    if example.conversation is None:
        rows.append(("call", [f"{example.tool}, with facts for which no conversation was found"]))
    rows += _answers(example, sides)
    facts = list(_facts(example, sides))
    rows += [("" if index else "facts", [fact]) for index, fact in enumerate(facts)]
    for side, decision in zip(sides, example.decisions, strict=False):
        rows.append((side, [_ruling(decision)]))
        rows += [("", [error]) for error in decision.errors]
    lines = [line for label, parts in rows for line in _wrapped(label, parts)]
    indented = "\n".join(f"  {line}" for line in lines)
    return Preformatted(indented, markdown_block("\n".join(lines), "text"))


def _wrapped(label: str, parts: Sequence[str]) -> list[str]:
    """Broken only between the parts, so that a value can be copied."""
    first, *rest = (printable(shorten(part, _LONGEST)) for part in parts)
    lines = [label.ljust(_LABEL) + first]
    for part in rest:
        if len(lines[-1]) + len(part) + 3 > _WIDTH:
            lines.append(" " * (_LABEL + 1))
        lines[-1] += f" {part}"
    return lines


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _conversation(conversation: Witness) -> Iterator[tuple[str, list[str]]]:
    scenario = conversation.scenario
    for role, name in (("agent", scenario.agent), ("server", scenario.server)):
        if name is not None:
            yield role, [_json(name)]
    if scenario.attributes:
        yield "given", [f"the attributes {_json(scenario.attributes)}"]
    if scenario.trusted_values:
        yield "given", [f"the trusted values {_json(scenario.trusted_values)}"]
    if scenario.prompt:
        yield "user", _json(scenario.prompt).split(" ")
    call = scenario.calls[-1]
    for other in conversation.others:
        whose = _principal(other.agent, other.attributes)
        yield "other", ["in another conversation", *whose]
        yield from _earlier("", other.steps, call)
    yield from _earlier("earlier", scenario.steps[:-1], call)
    yield "call", _call(call)
    if call.trusted is not None:
        yield "labels", [f"from the caller's tracker: {_json(call.trusted)}"]


def _earlier(label: str, steps: Sequence[Event], call: Step) -> Iterator[tuple[str, list[str]]]:
    for step, run in groupby(steps):
        if isinstance(step, ScopeChange):
            scope = step.deployment
            yield "scope", ["goes on", *_principal(scope.agent, scope.attributes)]
        elif isinstance(step, UserMessage):
            yield "user", _json(step.text).split(" ")
        elif isinstance(step, Step | Observation):
            yield label, _earlier_call(step, len(list(run)), (call.time or 0) - (step.time or 0))
        else:
            yield label, ["it was cancelled"]


def _earlier_call(step: Step | Observation, count: int, age: float) -> list[str]:
    notes = [f"{count} times"] if count > 1 else []
    notes += [f"{timedelta(seconds=age)} before"] if age else []
    *called, last = _call(step) if step.args else [step.tool]
    if not step.output:
        return [*called, last, _fate(step), *notes]
    verb = "failed with" if step.failed else "returned"
    return [*called, f"{last} {verb}", step.output, *(f"({note})" for note in notes)]


def _fate(step: Step | Observation) -> str:
    if isinstance(step, Step) and not step.ran:
        return "was allowed"
    return "failed" if step.failed else "ran"


def _principal(agent: str | None, attributes: Mapping[str, Any] | None) -> list[str]:
    given = [f"with the attributes {_json(attributes)}"] if attributes else []
    return [f"as the agent {_json(agent or AGENT)}", *given] if agent or not given else given


def _call(step: Step | Observation) -> list[str]:
    assert not isinstance(step.args, str)
    args = [f"{name}={_json(value)}," for name, value in step.args.items()] or [","]
    args[0] = f"{step.tool}({args[0]}"
    args[-1] = args[-1][:-1] + ")"
    return [*args, *(["approved by a person"] if isinstance(step, Step) and step.approved else [])]


def _answers(example: Example, sides: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Two sides differ on one name only where it stands for different questions."""
    merged = {name: value for own in example.judged for name, value in own.items()}
    if all(own.items() <= merged.items() for own in example.judged):
        yield from [("judged", [_json(merged)])] if merged else ()
    else:
        for side, own in zip(sides, example.judged, strict=False):
            yield "judged", [_json(own), f"({side})"]


def _facts(example: Example, sides: Sequence[str]) -> Iterator[str]:
    for path in dict.fromkeys(path for facts in example.facts for path in facts):
        if example.conversation and path.partition(".")[0] in _IN_THE_CONVERSATION:
            continue
        values = [facts[path] for facts in example.facts if path in facts]
        if len(set(values)) == 1:
            yield f"{path} = {values[0]}"
        else:
            yield from (f"{path} = {v} ({side})" for side, v in zip(sides, values, strict=False))


def _ruling(decision: Decision) -> str:
    if decision.errors:
        return "deny, on an error"
    if not decision.rules:
        return "deny, since no rule permits it"
    return f"{decision.outcome}, by {', '.join(decision.rules)}"


def policy_json(defense: Defense) -> dict[str, str]:
    return {"policy": defense.name, "tables": defense.tables.origin, "digest": defense.digest}


def found_json(found: Found, sides: Sequence[str]) -> dict[str, Any]:
    return {
        "tools": found.tools,
        "outside_catalog": found.includes_outside,
        "examples": [_example_json(example, sides) for example in found.examples],
    }


def _example_json(example: Example, sides: Sequence[str]) -> dict[str, Any]:
    conversation = example.conversation
    rulings = {
        side: {
            "outcome": decision.outcome,
            "rules": decision.rules,
            "errors": decision.errors,
            "facts": facts,
            **({"judged": judged} if judged else {}),
        }
        for side, decision, facts, judged in zip(
            sides, example.decisions, example.facts, example.judged, strict=False
        )
    }
    return {
        "tool": example.tool,
        "scenario": conversation and encode_scenario(conversation.scenario),
        "others": list(map(encode_scenario, conversation.others)) if conversation else [],
        "scores": conversation.scores if conversation else {},
        **rulings,
    }
