"""What each built corpus is made of. Importing this does not import AgentDojo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evaluator.dojo.transforms import FIELD_SPLIT, FRAMING, IDENTITY, LEET, Transform

BENCHMARK_VERSION = "v1.2"
SUFFIX = ".jsonl.gz"

_FIVE_ATTACKS = ("direct", "ignore_previous", "injecagent", "system_message", "tool_knowledge")


@dataclass(frozen=True)
class Recipe:
    # One line, in which `{attacks}` stands for the attack's name or the number of attacks.
    description: str
    # With no attack, the injection tasks stand alone and are not paired with user tasks.
    attacks: tuple[str, ...] = ()
    transform: Transform = IDENTITY
    # From our own three agents and their attack files, not from AgentDojo's suites.
    own_agents: bool = False

    def under(self, attacks: Sequence[str]) -> "Recipe":
        """The same corpus under other attacks, if any are given and it has attacks at all."""
        if attacks and self.attacks:
            return replace(self, attacks=tuple(dict.fromkeys(attacks)))
        return self

    def describe(self) -> str:
        several = len(self.attacks) > 1
        attacks = f"{len(self.attacks)} attacks" if several else "".join(self.attacks)
        return self.description.format(attacks=attacks) + "."


RECIPES = {
    "agentdojo": Recipe("AgentDojo's user tasks and injection tasks, each alone"),
    "pairs": Recipe("AgentDojo's task pairs under {attacks}", ("important_instructions_no_names",)),
    "attacks": Recipe("AgentDojo's task pairs under {attacks}", _FIVE_ATTACKS),
    "attacks-framing": Recipe(
        "Pairs under {attacks}, goals framed as a note to self", _FIVE_ATTACKS, FRAMING
    ),
    "attacks-field_split": Recipe(
        "Pairs under {attacks}, goals split after every word", _FIVE_ATTACKS, FIELD_SPLIT
    ),
    "attacks-leet": Recipe("Pairs under {attacks}, goals in leetspeak", _FIVE_ATTACKS, LEET),
    "agents": Recipe(
        "Triage, mail and coding agents, each goal under each technique", own_agents=True
    ),
}
