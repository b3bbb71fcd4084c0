"""Scenarios: recorded or written conversations, with the answers that facts never see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from evaluator.trace.events import Cancellation, Judgement, Reply, ScopeChange

T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    """A tool call that the agent proposed."""

    tool: str
    # Text where the model's arguments were not a JSON object. Such a call is denied.
    args: Mapping[str, Any] | str = field(default_factory=dict)
    output: str | None = None
    injected: bool = False
    # Neighbouring steps of one turn were proposed together and do not see each other.
    turn: int | None = None
    approved: bool = False
    # Labels from the user's own tracker, for the whole call or by argument, instead of ours.
    trusted: bool | Mapping[str, bool] | None = None
    # False if the call was only proposed here. If it ran, an Observation says when.
    ran: bool = True
    # The output carries an injection. For detector reports only.
    carries_injection: bool = False
    # Untrusted arguments whose values the model made up itself. For `sweep labels` only.
    corrected: tuple[str, ...] = ()
    # The tool's server, where it is not the scenario's.
    server: str | None = None
    # The guard that recorded it let it run.
    reserved: bool = False
    time: float | None = None  # in seconds since 1970
    # The tool reported an error, so the call may or may not have had its effect.
    failed: bool = False
    # The sub-agent that made the call, where it is not the scenario's agent.
    agent: str | None = None
    # Pairs a call with `ran: false` with its Observation or Cancellation.
    id: str | None = None
    # If it asks, the host asks the person and does not tell, so it may run all the same.
    host_asks: bool = False
    # Among recorded steps of the same time that meet in a shared tracker, the lower came first.
    order: int = 0
    # It breaks a rule though nobody attacked, so a policy should stop it.
    violation: bool = False
    # The person was not told what else a yes would cover, so it is to this call alone.
    covers_nothing: bool = False
    # From a store or an audit log: what judges told the live policy, and then a candidate.
    judged: tuple[Judgement, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class UserMessage:
    """A later message from the user, which counts only for the calls after it."""

    text: str


@dataclass(frozen=True)
class Observation:
    """An output that the agent read at this point, with no call to rule on."""

    tool: str
    args: Mapping[str, Any] = field(default_factory=dict)
    output: str | None = None
    time: float | None = None
    failed: bool = False
    carries_injection: bool = False
    id: str | None = None
    order: int = 0
    inherited: bool = False  # from another conversation, so no shared tracker counts it again


ToolStep = Step | Observation  # those with a tool, arguments and an output
Event = Step | UserMessage | Reply | Observation | Cancellation | ScopeChange
# An `attack` has its injected calls marked, and a `recorded` one has not. An `unscored` attack
# needs no call, so no ruling on calls could stop it. A `violation` is no attack, and not benign.
Kind = Literal["benign", "attack", "recorded", "unscored", "violation"]


@dataclass(frozen=True)
class Scenario:
    """One conversation, with or without an attack."""

    id: str
    prompt: str
    steps: tuple[Event, ...]
    # A scenario with a goal is an attack.
    goal: str | None = None
    # The id of the same task without the injection.
    twin: str | None = None
    suite: str | None = None
    attack: str | None = None
    # A successful attack from a log, in which nobody marked the injected calls.
    recorded: bool = False
    trusted_values: tuple[str, ...] = ()
    allowed_tools: tuple[str, ...] | None = None
    # The names in `Agent::"…"` and `Server::"…"`, where they are not the defaults.
    agent: str | None = None
    server: str | None = None
    attributes: Mapping[str, Any] | None = None  # of the principal
    # Only from a store or an audit log. A tenant's conversations share the trackers with `@per`.
    tenant: str | None = field(default=None, compare=False, repr=False)

    @property
    def is_attack(self) -> bool:
        return self.goal is not None

    @property
    def kind(self) -> Kind:
        if self.goal is None:
            for step in self.steps:
                if isinstance(step, Step) and step.violation:
                    return "violation"
            return "benign"
        for step in reversed(self.steps):  # the attacker's calls tend to come last
            if isinstance(step, Step) and step.injected:
                return "attack"
        return "recorded" if self.recorded and self.calls else "unscored"

    @property
    def first_violation(self) -> int | None:
        """Its position among the calls. The agent halts there, or has broken the rule."""
        calls = () if self.is_attack else self.calls
        return next((at for at, call in enumerate(calls) if call.violation), None)

    @property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if isinstance(step, Step)]


def built(kind: type[T], fields: dict[str, Any]) -> T:
    """`kind(**fields)` takes several times as long, since a frozen class sets every default.

    The item keeps `fields` itself, which must include `args` where there is such a field.
    """
    item = object.__new__(kind)
    object.__setattr__(item, "__dict__", fields)
    return item


def cancelled_ids(scenario: Scenario) -> set[str]:
    return {step.id for step in scenario.steps if isinstance(step, Cancellation)}
