"""The features of many conversations, by tool and argument."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from evaluator.learning.features import CallObservation, ConversationFeatures, ValueObservation
from evaluator.learning.strictness import Strictness

# From this many tasks on, a bound is set. From the second, nothing is assumed any more.
SOME, MANY = 10, 20
# In large logs, a grant needs one in this many of a tool's conversations.
_RAREST = 1000

Showing = Sequence[ValueObservation] | Sequence[CallObservation]
Shown = TypeVar("Shown", ValueObservation, CallObservation)


def conversations(showing: Showing) -> int:
    return len({each.conversation for each in showing})


def tasks(showing: Showing) -> int:
    return len({each.task for each in showing})


class Evidence:
    def __init__(self, features: Iterable[ConversationFeatures], strictness: Strictness) -> None:
        self.strictness = strictness
        self.calls: defaultdict[str, list[CallObservation]] = defaultdict(list)
        self.values: defaultdict[str, defaultdict[str, list[ValueObservation]]]
        self.values = defaultdict(lambda: defaultdict(list))
        self.prompts: dict[int, str] = {}  # by task
        self.address_fields: set[str] = set()
        self.conversations, all_tasks = 0, set()
        for each in features:
            self.conversations += 1
            all_tasks.add(each.task)
            self.address_fields |= each.address_fields
            if each.prompt is not None:
                self.prompts[each.task] = each.prompt
            for call in each.calls:
                self.calls[call.tool].append(call)
            for value in each.values:
                self.values[value.tool][value.argument].append(value)
        self.tasks = len(all_tasks)
        self._needed = {
            tool: max(strictness.support, conversations(calls) // _RAREST)
            for tool, calls in self.calls.items()
        }

    def supports(self, showing: Showing) -> bool:
        """Whether enough conversations show it that no single one can have planted it."""
        return bool(showing) and conversations(showing) >= self._needed[showing[0].tool]

    def most_supported(self, showing: Sequence[Shown], size: Callable[[Shown], float]) -> Shown:
        """The largest that enough conversations reach, so that no single one can raise a bound."""
        larger: dict[int, Any] = {}
        for each in sorted(showing, key=size, reverse=True):
            larger.setdefault(each.conversation, each)
            if self.supports([*larger.values()]):
                break
        return each


class Stops(Evidence):
    """What a policy stopped, and ran all the same."""

    def supports(self, showing: Showing) -> bool:
        return any(each.is_approved for each in showing) or super().supports(showing)
