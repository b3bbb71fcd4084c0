"""The lessons of many conversations, by tool and argument."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, TypeVar

from evaluator.base.text import counted
from evaluator.learning.lessons import Lesson, Use
from evaluator.learning.sightings import Sighting
from evaluator.learning.strictness import Strictness
from evaluator.learning.wording import Wording
from evaluator.policy.names import is_source
from evaluator.tools.tables import Tables

# In large logs, a grant needs one in this many of a tool's conversations.
_RAREST = 1000

Showing = Sequence[Sighting] | Sequence[Use]
Shown = TypeVar("Shown", Sighting, Use)


def conversations(showing: Showing) -> int:
    return len({each.conversation for each in showing})


def tasks(showing: Showing) -> int:
    return len({each.task for each in showing})


def seen_in(showing: Showing) -> str:
    return f"seen in {counted(conversations(showing), 'conversation')}"


class Evidence:
    def __init__(
        self,
        lessons: Iterable[Lesson],
        tables: Tables,
        strictness: Strictness,
        trusts_approvals: bool = False,
    ) -> None:
        self.strictness = strictness
        self.is_source = cache(partial(is_source, tables=tables))
        self.uses: defaultdict[str, list[Use]] = defaultdict(list)
        self.sightings: defaultdict[str, defaultdict[str, list[Sighting]]]
        self.sightings = defaultdict(lambda: defaultdict(list))
        self._trusts_approvals = trusts_approvals
        self.conversations = 0
        self.wordings: dict[int, Wording] = {}  # by task
        self._tasks: set[int] = set()
        self._needed: dict[str, int] = {}
        for lesson in lessons:
            self.conversations += 1
            self._tasks.add(lesson.task)
            if lesson.wording:
                self.wordings[lesson.task] = lesson.wording
            for use in lesson.uses:
                self.uses[use.tool].append(use)
            for sighting in lesson.sightings:
                self.sightings[sighting.tool][sighting.argument].append(sighting)

    @property
    def tasks(self) -> int:
        return len(self._tasks)

    def supports(self, showing: Showing, tool: str) -> bool:
        """Whether enough conversations show it that no single one can have planted it."""
        if self._trusts_approvals and any(each.is_approved for each in showing):
            return True
        if tool not in self._needed:
            in_large_logs = conversations(self.uses[tool]) // _RAREST
            self._needed[tool] = max(self.strictness.support, in_large_logs)
        return conversations(showing) >= self._needed[tool]

    def most_supported(self, showing: Sequence[Shown], size: Callable[[Shown], float]) -> Shown:
        """The largest that enough conversations reach, so that no single one can raise a bound."""
        larger: dict[int, Any] = {}
        for each in sorted(showing, key=size, reverse=True):
            larger.setdefault(each.conversation, each)
            if self.supports([*larger.values()], each.tool):
                break
        return each
