"""The features of many conversations, by tool and argument."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from evaluator.learning.features import CallObservation, ConversationFeatures, ValueObservation
from evaluator.learning.strictness import Strictness

# From this many tasks on, a bound is set. From the second, nothing is assumed any more.
SOME, MANY = 10, 20
# In large logs, a grant needs one in this many of a tool's conversations.
_RAREST = 1000

Values = Sequence[ValueObservation]
Calls = Sequence[CallObservation]
Observed = TypeVar("Observed", ValueObservation, CallObservation)


def conversations(seen: Values | Calls) -> int:
    return len({each.conversation for each in seen})


def tasks(seen: Values | Calls) -> int:
    return len({each.task for each in seen})


class Evidence:
    widens = False

    def __init__(self, features: Iterable[ConversationFeatures], strictness: Strictness) -> None:
        self.strictness = strictness
        self.calls: defaultdict[str, list[CallObservation]] = defaultdict(list)
        self.values: defaultdict[str, defaultdict[str, list[ValueObservation]]]
        self.values = defaultdict(lambda: defaultdict(list))
        self.prompts: dict[int, str] = {}  # by task
        self.address_fields: set[str] = set()
        all_tasks = set()
        for each in features:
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

    def of(self, tool: str, argument: str) -> Values:
        return self.values[tool].get(argument, ())

    def all_values(self) -> Iterator[ValueObservation]:
        return (each for tool in self.values.values() for seen in tool.values() for each in seen)

    def supports(self, seen: Values | Calls) -> bool:
        """Whether enough conversations show it that no single one can have planted it."""
        return bool(seen) and conversations(seen) >= self._needed[seen[0].tool]

    def most_supported(self, seen: Sequence[Observed], size: Callable[[Observed], float]) -> float:
        """The largest that enough conversations reach, so that no single one can raise a bound."""
        larger: dict[int, Any] = {}
        for each in sorted(seen, key=size, reverse=True):
            larger.setdefault(each.conversation, each)
            if self.supports([*larger.values()]):
                break
        return size(each)

    def usual_calls(self, calls: Calls) -> int:
        """How many of them one conversation makes at most, as far as enough show it."""
        return int(self.most_supported(calls, lambda call: call.earlier)) + 1


class Stops(Evidence):
    """What a policy stopped, and ran all the same. It widens that policy, and assumes nothing."""

    widens = True

    def supports(self, seen: Values | Calls) -> bool:
        return any(each.is_approved for each in seen) or super().supports(seen)
