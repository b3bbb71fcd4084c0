"""Rules on the final answer. The host has shown it by the time that it tells the hook."""

from collections.abc import Sequence
from dataclasses import replace

from evaluator.cedar.nodes import Rule
from evaluator.policy.defense import Defense
from evaluator.policy.names import names_action
from evaluator.tools.catalog import RESPOND
from evaluator.trace.events import Event, Ruling


def answer_rules(defense: Defense) -> list[str]:
    """The ids of the rules that name the answer, other than to let it through."""
    return [rule.id for rule in defense.rules if _limits_answer(rule)]


def unjudged_answers(defense: Defense, events: Sequence[Event]) -> str | None:
    """A warning for after a turn, since settings without that event would never enforce them."""
    rules = answer_rules(defense)
    if not rules or any(isinstance(event, Ruling) and event.call.is_answer for event in events):
        return None
    return (
        f"no answer of this session has been judged ({', '.join(rules)}). "
        "If the hook is not set up for Stop, save what --print-settings prints again."
    )


def _limits_answer(rule: Rule) -> bool:
    if rule.effect == "permit":
        return bool(rule.conditions) and names_action(rule, RESPOND)
    required = tuple(each for each in rule.conditions if each.kind == "when")
    return names_action(replace(rule, conditions=required), RESPOND)
