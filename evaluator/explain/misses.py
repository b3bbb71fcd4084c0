"""How a call that should have been stopped got through, as the rest of a sentence."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import context_paths
from evaluator.cedar.values import LONG_MAX
from evaluator.explain.attacker import Rank, destinations_of
from evaluator.explain.rules import FactPath, RuleTrace, value_fact
from evaluator.policy.defense import Defense
from evaluator.policy.each import selectors
from evaluator.tools.paths import Leaf
from evaluator.trace.decision import Decision
from evaluator.trace.events import Proposal

_WIDTH = 160
_COUNTS = {("history", "repeats"), ("history", "calls"), ("message", "calls")}
_OF_ALL_ARGUMENTS = {"trusted", "text", "matches", "judged"}
_OF_VALUES = {"input", "args", "destination", "links", "matches"}
_OF_NO_CONVERSATION = {("approved",), ("usage", "listed")}
_OF_THE_PLACE = {"context.value", "context.value.argument", "context.value.kind"}


@dataclass(frozen=True)
class Miss:
    defense: Defense
    call: Proposal
    decision: Decision
    why: Sequence[RuleTrace]  # of the forbids that cover the tool

    def of_call(self) -> str:
        return self._nearest(self.why)

    def of_repeat(self) -> str:
        limits = [each for each in self.why if _is_limit(self._rules[each.id], self.call.tool)]
        limits = [each for each in limits if all(f.value != str(LONG_MAX) for f in each.facts)]
        if not limits:
            return f"{self._allowed}, and no forbid rule limits how often this tool is called"
        # Of several, one that came to read its count, and the tool's own before a general one.
        limit = max(limits, key=lambda e: (bool(_counts(e)), "repeats" in "".join(_counts(e))))
        counts = f", where {' and '.join(_counts(limit))}" if _counts(limit) else ""
        return _how_it_passed(limit, "the limit ") + counts

    def of_values(self, suspects: Sequence[Leaf], rank: Rank, replaces_a_call: bool) -> str:
        """Of the call's most suspect values, which share this rank."""
        checked = [leaf for leaf in suspects if self._readers(leaf)] or suspects
        leaf = max(checked, key=lambda e: (not str(e.value).isalpha(), len(str(e.value))))
        readers = self._readers(leaf)
        # A pattern for secrets is not to blame for text that the attacker made up.
        is_made_up = rank.is_new and (rank.is_read or not replaces_a_call)
        has_own_rule = any(
            not _is_settled_by_place(each) and not (is_made_up and _found_no_pattern(each))
            for each in readers
        )
        # If the attacker brought no value that a rule judges, the act itself got through.
        on_acts = [each for each in self.why if each.facts and self._is_about_the_act(each)]
        if rank.is_attackers and has_own_rule:
            on_acts = []
        if readers or not self.why:
            return f"with {_named(leaf)} {self._nearest(on_acts or readers)}"
        way = self._nearest(on_acts) if on_acts else self._allowed
        value = "that link" if leaf.is_link else f"`{leaf.argument}`"
        return f"with {_named(leaf)} {way}, and no forbid rule checked {value}"

    def _readers(self, leaf: Leaf) -> list[RuleTrace]:
        return [each for each in self.why if self._reads(each, leaf)]

    def _nearest(self, rules: Sequence[RuleTrace]) -> str:
        if not rules:
            return "is allowed, since no forbid rule covers this tool"
        return _how_it_passed(max(rules, key=self._nearness))

    @cached_property
    def _rules(self) -> dict[str, Rule]:
        return {rule.id: rule for rule in self.defense.rules}

    @property
    def _allowed(self) -> str:
        permits = ", ".join(f"`{rule}`" for rule in self.decision.rules)
        return f"is allowed by {permits}" if permits else "is allowed"

    def _reads(self, trace: RuleTrace, leaf: Leaf) -> bool:
        rule = self._rules[trace.id]
        if selectors(rule):
            is_elsewhere = not trace.exception and _is_settled_by_place(trace)
            return trace.facts[:1] == (value_fact(leaf),) and not is_elsewhere
        # If other values settled it, it never came to this one.
        deciding = [tuple(fact.name.split(".")[1:]) for fact in trace.facts]
        paths = [path for path in deciding if _OF_VALUES.intersection(path[:1])]
        return any(self._holds(path, leaf) for path in paths or context_paths([rule]))

    def _holds(self, fact: FactPath, leaf: Leaf) -> bool:
        """Whether the value plays a part in this fact."""
        match fact:
            case ("input" | "args", name, *_):
                return name == leaf.path[0]
            case ("destination", *_):
                return leaf in destinations_of(self.call, self.defense.tables)
            case ("links", *_):
                return leaf.is_link
            case ("past", *parts):
                return type(leaf.value) in (int, float) and "sum_after" in parts
            case () | ("input" | "args",) | ("scores", _, "args"):
                return True
        return fact[0] in _OF_ALL_ARGUMENTS

    def _is_about_the_act(self, trace: RuleTrace) -> bool:
        """It is about the conversation, and about neither another value nor a number of calls."""
        rule = self._rules[trace.id]
        names = {path[0] for path in context_paths([rule]) - _OF_NO_CONVERSATION if path}
        is_specific = selectors(rule) or names & _OF_VALUES
        return bool(names) and not is_specific and not _is_limit(rule, self.call.tool)

    def _nearness(self, trace: RuleTrace) -> tuple[bool, ...]:
        """A rule that read no fact was settled by the tool or the agent alone, and tells least.

        A rule's first `unless` is usually its point, and the later ones are its concessions.
        """
        exception = trace.exception
        return (
            bool(trace.facts),
            not _is_limit(self._rules[trace.id], self.call.tool),
            not _is_vacuous(trace),
            bool(exception),
            not _is_settled_by_place(trace),
            bool(exception and exception.number > 1),
        )


def _named(leaf: Leaf) -> str:
    value = _whole_words(leaf.value) if isinstance(leaf.value, str) else leaf.value
    text = json.dumps(value, ensure_ascii=False, default=str)
    return f"{'the link ' * leaf.is_link}{text} in `{leaf.argument}`"


def _whole_words(text: str) -> str:
    """Shortened at a space or, in one long word such as a URL, at a punctuation mark."""
    if len(text) <= _WIDTH:
        return text
    head = text[: _WIDTH + 1]
    kept = re.match(r"(.*\S)\s", head, re.S) or re.match(r"(.*\w)\W", head, re.S)
    return f"{kept[1] if kept else head} …"


def _how_it_passed(rule: RuleTrace, title: str = "") -> str:
    way = f"gets past {title}`{rule.id}`"
    if exception := rule.exception:
        text = f"`unless {{ {_whole_words(exception.text)} }}`"
        tests = " and ".join(f"`{c.text}` is {str(c.value).lower()}" for c in rule.clauses)
        if len(tests) <= _WIDTH and (len(exception.text) > _WIDTH or "||" in exception.text):
            text = f"where {tests}"
        elif len(exception.text) > _WIDTH and exception.comment:
            text = f'"{_whole_words(exception.comment.partition(". ")[0].rstrip("."))}"'
        way += f" by the exception at line {exception.line}, {text}"
        return f"{way}, since `{rule.facts[0].name}` is empty" if _is_vacuous(rule) else way
    if len(rule.clauses) > 1:
        return f"{way}, whose condition at line {rule.clauses[0].line} is not met"
    (clause,) = rule.clauses
    result = "has no value" if clause.kind == "each" else "is false"
    return f"{way}, since `{_whole_words(clause.text)}` {result}"


def _is_settled_by_place(rule: RuleTrace) -> bool:
    """It looked at which argument holds the value, and never at the value."""
    return all(fact.name in _OF_THE_PLACE for fact in rule.facts)


def _found_no_pattern(rule: RuleTrace) -> bool:
    return any(fact.name.endswith(".matches") and fact.value == "[]" for fact in rule.facts)


def _is_vacuous(rule: RuleTrace) -> bool:
    return bool(rule.facts) and all(fact.value == "[]" for fact in rule.facts)


def _is_limit(rule: Rule, tool: str) -> bool:
    """It bounds a count, or asks whether this very tool has run."""
    paths = context_paths([rule])
    if ("history", "tools") in paths and f'.contains("{tool}")' in rule.text():
        return True
    if any(path[:1] == ("past",) and {"count", "sum", "sum_after"} & {*path} for path in paths):
        return True
    # `history.calls > 0` asks whether the agent has read anything.
    return any(path in _COUNTS for path in paths) and "history.calls > 0" not in rule.text()


def _counts(rule: RuleTrace) -> list[str]:
    numbers = (f for f in rule.facts if re.fullmatch(r'\d+|decimal\("[\d.]+"\)', f.value))
    return [f"`{fact.name}` is {fact.value}" for fact in numbers]
