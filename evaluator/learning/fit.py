"""The text of a learned policy."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from evaluator.base.text import counted
from evaluator.cedar.values import quote
from evaluator.drafting.guesses import EGRESS, GROUPS, READ_ONLY, Guess
from evaluator.drafting.stakes import SENSITIVE, UNREADABLE
from evaluator.drafting.tables import table_name
from evaluator.learning import confirming
from evaluator.learning.asking import AskingRules
from evaluator.learning.conduct import ConductRules
from evaluator.learning.evidence import Evidence
from evaluator.learning.natures import Nature
from evaluator.learning.rules import (
    UNKNOWN,
    Grant,
    LearnedRule,
    Risk,
    actions,
)
from evaluator.learning.values import Harmless, ValueRules
from evaluator.tools.catalog import RESPOND

_HEAD = """\
// Learned from {logs}, at the strictness `{strictness}`. Edit it freely.
// Every rule asks, and none denies. A rule with `@each("args")` judges each value of a call, and
// each `unless` is one way for a value to pass. An argument that a rule does not name passes only
// in the user's own words.
// Misses: harm done with the same values as legitimate work, and whatever the logs taught wrongly.

@id("allow")
permit (principal, action, resource);
"""
_QUANTILE = 0.9
_THRESHOLDS = (0.05, 0.5)


class Fitted(NamedTuple):
    text: str
    tables: Mapping[str, str]  # those that it needs beyond a draft's, by group
    rules: list[LearnedRule]
    risks: list[Risk]  # the worst first
    natures: Mapping[str, Mapping[str, Nature]]
    cues: Mapping[str, set[str]]


def is_acting(guess: Guess) -> bool:
    return guess.group != READ_ONLY or SENSITIVE in guess.marks


def harmless(evidence: Evidence, detector: str | None) -> Harmless | None:
    """The threshold lets through nine in ten of the passages that benign calls drew on."""
    if detector is None:
        return None
    by_argument = (seen for tool in evidence.sightings.values() for seen in tool.values())
    scores = sorted(s.score for seen in by_argument for s in seen if s.score is not None)
    usual = scores[int(_QUANTILE * (len(scores) - 1))] if scores else 0
    threshold = min(max(usual, _THRESHOLDS[0]), _THRESHOLDS[1])
    condition = (
        f'context.value.scores[{quote(detector)}].lessThanOrEqual(decimal("{threshold:.4f}"))'
    )
    if detector.isidentifier():
        condition = condition.replace(f"[{quote(detector)}]", f".{detector}")
    note = f"From a harmless passage, by the scores of {counted(len(scores), 'value')}."
    return Harmless(Grant(condition, note), threshold)


def tool_rules(
    guess: Guess, values: ValueRules, asking: AskingRules, conduct: ConductRules
) -> list[LearnedRule]:
    if UNREADABLE in guess.marks:
        advice = "This tool's arguments are not known, so they cannot be checked. Ask the user."
        name = guess.tool.name
        note = f"{name}: its schema could not be read."
        return [LearnedRule(f"unreadable:{name}", note, advice, actions([name]), [])]
    found = [values.of_tool(guess), asking.unasked(guess), conduct.repeats(guess)]
    return list(filter(None, found))


def fit(
    guesses: Sequence[Guess], evidence: Evidence, detector: str | None, confirms: bool = True
) -> Fitted:
    acting = list(filter(is_acting, guesses))
    group = table_name("confirming", [guess.tool.name for guess in guesses])
    tools = confirming.confirming_tools(acting, evidence) if confirms else []
    values = ValueRules(
        guesses,
        {g.tool.name for g in acting},
        evidence,
        harmless(evidence, detector),
        (group, tools),
    )
    asking, conduct = AskingRules(acting, evidence), ConductRules(acting, evidence)
    rules = [_unknown_tool(guesses), _composed_link()]
    if any(EGRESS in guess.groups and UNREADABLE not in guess.marks for guess in acting):
        rules += [values.of_links(), conduct.secrets()]
    for guess in sorted(acting, key=lambda guess: not evidence.uses[guess.tool.name]):
        rules += tool_rules(guess, values, asking, conduct)
    logs = counted(evidence.conversations, "conversation")
    head = _HEAD.format(logs=logs, strictness=evidence.strictness.name)
    text = "\n".join([head, *(rule.text() for rule in rules)])
    risks = [grant.risk for rule in rules for grant in rule.grants if grant.risk] + asking.risks
    risks.sort(key=lambda risk: -risk.weight)
    is_read = f"source_groups.contains({quote(group)})" in text
    tables = {group: confirming.table_text(tools, evidence)} if is_read else {}
    return Fitted(text, tables, rules, risks, values.natures, asking.cues)


def known_groups(guesses: Iterable[Guess]) -> list[str]:
    used = {group for guess in guesses for group in guess.groups}
    return [group for group in GROUPS if group in used]


def _unknown_tool(guesses: Sequence[Guess]) -> LearnedRule:
    return LearnedRule(
        UNKNOWN,
        "Tools that only read are allowed. Check that tables/read_only.cedar holds no others.",
        "This tool is in no table. Ask the user to confirm the call.",
        "action",
        [Grant(actions([*known_groups(guesses), RESPOND]))],
    )


def _composed_link() -> LearnedRule:
    return LearnedRule(
        "composed-link",
        "A link in the final answer that the agent put together can carry data out.",
        "Give only links that the user gave or that you have read.",
        actions([RESPOND]),
        [Grant("context.value.beneath_user")],
        each="links",
        when='context.value.origin == Origin::"agent"',
    )
