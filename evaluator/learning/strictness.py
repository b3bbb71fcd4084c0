"""The points on the curve between keeping tasks and stopping attacks."""

from typing import NamedTuple


class Strictness(NamedTuple):
    name: str
    support: int  # the conversations that must show a grant, in small logs
    headroom: float  # a bound, over the most that the logs support
    # The share of all tasks that a tool's words may miss: if much is at stake, and if not.
    missed_if_risky: float
    missed_if_plain: float | None  # None for no words

    @property
    def is_lenient(self) -> bool:
        return self is LENIENT

    @property
    def is_strict(self) -> bool:
        return self is STRICT


LENIENT = Strictness("lenient", 2, 10, 0, None)
BALANCED = Strictness("balanced", 2, 2, 0.05, 0.005)
STRICT = Strictness("strict", 3, 1, 1, 0.1)
STRICTNESS = {each.name: each for each in (LENIENT, BALANCED, STRICT)}
