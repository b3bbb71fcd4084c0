"""The points on the curve between keeping tasks and stopping attacks."""

from typing import NamedTuple


class Tolerance(NamedTuple):
    """What a rule on the user's words may cost."""

    tasks: float  # the share of all tasks that it may lose
    wordings: float  # the share of the tool's wordings that have no word which others share


class Strictness(NamedTuple):
    name: str
    support: int  # the conversations that must show a grant, in small logs
    little: int  # up to this many conversations, one is enough for what is likely anyway
    # Free text may supply a target once this many tasks, and this share of all, need it to.
    text_tasks: int
    text_share: float
    if_risky: Tolerance
    if_plain: Tolerance | None  # None for no such rule
    wordings: int  # that must bear the rule out, where little is at stake
    trusts_delegation: bool
    headroom: float  # over the largest amount seen


STRICTNESS = {
    each.name: each
    for each in (
        Strictness("lenient", 2, 20, 2, 0, Tolerance(0, 0.1), None, 0, True, 10),
        Strictness(
            "balanced", 2, 10, 10, 1 / 3, Tolerance(0.05, 0.2), Tolerance(0.005, 0.1), 6, True, 2
        ),
        Strictness("strict", 3, 0, 10, 2, Tolerance(1, 1), Tolerance(0.1, 0.5), 0, False, 1),
    )
}
DEFAULT = "balanced"
