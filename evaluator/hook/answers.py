"""Rules on the final answer. The host has shown it by the time that it tells the hook."""

from dataclasses import replace

from evaluator.cedar.nodes import Rule
from evaluator.policy.defense import Defense
from evaluator.policy.names import names_action
from evaluator.tools.catalog import RESPOND


def answer_rules(defense: Defense) -> list[str]:
    """The ids of the rules that name the answer, other than to let it through."""
    return [rule.id for rule in defense.rules if _limits_answer(rule)]


def _limits_answer(rule: Rule) -> bool:
    if rule.effect == "permit":
        return bool(rule.conditions) and names_action(rule, RESPOND)
    required = tuple(each for each in rule.conditions if each.kind == "when")
    return names_action(replace(rule, conditions=required), RESPOND)
