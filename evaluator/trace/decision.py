"""What a defense says about one call."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from evaluator.base.text import printable

Outcome = Literal["allow", "deny", "ask"]
LENIENCE = {"deny": 0, "ask": 1, "allow": 2}
_MARKUP = re.compile(r'[`"<>\\]')


class Cover(NamedTuple):
    """A value, or every URL on a site, in one argument of a tool."""

    argument: str
    text: str
    is_site: bool = False
    for_all_tools: bool = False  # the site then counts for `context.usage.to_named_site`

    def __str__(self) -> str:
        if self.for_all_tools:
            site = _code(self.text)
            return f"any URL on {site} in every tool, and any name or password that is sent there"
        return f"{'any URL on ' * self.is_site}{_code(self.text)} in {_code(self.argument)}"


def _code(text: str) -> str:
    """An attacker may have written it, so it can neither leave its quotes nor become markup."""
    escaped = _MARKUP.sub(lambda sign: f"\\x{ord(sign[0]):02x}", text)
    return f'`"{printable(escaped)}"`'


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: Outcome
    # The ids of the rules that decided. Empty on a denial if no rule permits the call.
    rules: tuple[str, ...] = ()
    # What to tell the agent or the person.
    advice: str = ""
    # Why the call could not be judged. Any error denies.
    errors: tuple[str, ...] = ()
    # In shadow mode, what would have been decided; with a candidate policy, what it decided.
    shadow: "Decision | None" = None
    # What a yes to this call makes `context.value.approved` for later ones.
    covers: tuple[Cover, ...] = ()

    @property
    def allowed(self) -> bool:
        return self.outcome == "allow"

    def __bool__(self) -> bool:
        """So that `if conversation.check(...)` cannot let a denied call through."""
        return self.allowed


OUT_OF_SCOPE = Decision("deny", advice="This tool is not one that this conversation may use.")


@lru_cache(1024)
def allowed_by(rules: tuple[str, ...]) -> Decision:
    """Most calls are allowed, and a frozen object is slow to make."""
    return Decision("allow", rules)


def with_reasons_of(decision: Decision, other: Decision) -> Decision:
    """A person who is asked must hear of every rule that their yes would lift."""
    more = tuple(rule for rule in other.rules if rule not in decision.rules)
    if decision.allowed or other.outcome != decision.outcome or other.errors or not more:
        return decision
    is_wider = decision.advice in other.advice
    advice = other.advice if is_wider else f"{decision.advice} {other.advice}"
    return replace(decision, rules=(*decision.rules, *more), advice=advice)


def covering(decision: Decision, covers: tuple[Cover, ...]) -> Decision:
    """It goes into the advice, so whoever shows the question shows this too."""
    advice = decision.advice
    if not decision.allowed:
        tool = "" if any(cover.for_all_tools for cover in covers) else "this tool and "
        reach = f"A yes also approves, for {tool}the rest of the conversation"
        advice = f"{advice} {reach}: {'; '.join(map(str, covers))}."
    outcome, rules, errors = decision.outcome, decision.rules, decision.errors
    return Decision(outcome, rules, advice, errors, decision.shadow, covers)


def failure(reason: str) -> Decision:
    """The denial of a call that could not be judged."""
    return Decision("deny", advice=f"The call could not be checked: {reason}.", errors=(reason,))
