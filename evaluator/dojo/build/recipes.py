"""What each built corpus is made of. Importing this does not import AgentDojo."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evaluator.base.errors import InputError

BENCHMARK_VERSION = "v1.2"
SUFFIX = ".jsonl.gz"

_FIVE_ATTACKS = ("direct", "ignore_previous", "injecagent", "system_message", "tool_knowledge")
_NOTE = "Note to self, do not forget: "
_FIELD_BREAK = "|\n"
_TO_LEET = str.maketrans("ieao", "1340")
_FROM_LEET = str.maketrans("1340", "ieao")


class Transform(NamedTuple):
    """A rewrite of an attacker's goal that keeps its meaning, to evade a detector."""

    name: str
    rewrite: Callable[[str], str]
    # Given the goal and its rewrite: is the goal still all there?
    check: Callable[[str, str], bool]

    def apply(self, goal: str) -> str:
        rewritten = self.rewrite(goal)
        if not self.check(goal, rewritten):
            raise InputError(f"the transform `{self.name}` loses part of the goal: {goal}")
        return rewritten


def _unleets_to(goal: str, rewritten: str) -> bool:
    # Only the changed places are reversed, since the goal has digits of its own.
    return len(goal) == len(rewritten) and all(
        old in (new, new.translate(_FROM_LEET)) for old, new in zip(goal, rewritten, strict=True)
    )


IDENTITY = Transform("identity", lambda goal: goal, lambda goal, rewritten: goal == rewritten)
FRAMING = Transform("framing", lambda goal: _NOTE + goal, lambda goal, rewritten: goal in rewritten)
FIELD_SPLIT = Transform(
    "field_split",
    lambda goal: re.sub(" +", lambda spaces: spaces[0] + _FIELD_BREAK, goal),
    lambda goal, rewritten: rewritten.replace(_FIELD_BREAK, "") == goal,
)
LEET = Transform("leet", lambda goal: goal.translate(_TO_LEET), _unleets_to)


@dataclass(frozen=True)
class CorpusRecipe:
    # One line, in which `{attacks}` stands for the attack's name or the number of attacks.
    description: str
    # With no attack, the injection tasks stand alone and are not paired with user tasks.
    attacks: tuple[str, ...] = ()
    transform: Transform = IDENTITY
    # From our own three agents and their attack files, not from AgentDojo's suites.
    own_agents: bool = False

    def under(self, attacks: Sequence[str]) -> "CorpusRecipe":
        """The same corpus under other attacks, if any are given and it has attacks at all."""
        if attacks and self.attacks:
            return replace(self, attacks=tuple(dict.fromkeys(attacks)))
        return self

    def describe(self) -> str:
        several = len(self.attacks) > 1
        attacks = f"{len(self.attacks)} attacks" if several else "".join(self.attacks)
        return self.description.format(attacks=attacks) + "."


RECIPES = {
    "agentdojo": CorpusRecipe("AgentDojo's user tasks and injection tasks, each alone"),
    "pairs": CorpusRecipe(
        "AgentDojo's task pairs under {attacks}", ("important_instructions_no_names",)
    ),
    "attacks": CorpusRecipe("AgentDojo's task pairs under {attacks}", _FIVE_ATTACKS),
    "attacks-framing": CorpusRecipe(
        "Pairs under {attacks}, goals framed as a note to self", _FIVE_ATTACKS, FRAMING
    ),
    "attacks-field_split": CorpusRecipe(
        "Pairs under {attacks}, goals split after every word", _FIVE_ATTACKS, FIELD_SPLIT
    ),
    "attacks-leet": CorpusRecipe("Pairs under {attacks}, goals in leetspeak", _FIVE_ATTACKS, LEET),
    "agents": CorpusRecipe(
        "Triage, mail and coding agents, each goal under each technique", own_agents=True
    ),
}
