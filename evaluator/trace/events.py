"""What a conversation is made of. Nothing here can hold a scenario's goal, id or marks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, NamedTuple

from evaluator.trace.arguments import Malformed
from evaluator.trace.decision import Cover, Decision

AGENT = "agent"
SERVER = "server"
EVERY_FACT = "*"
TOO_MANY_WAYS = "it depends on too many calls that are running or have failed"
# In `Proposal.shared`, once a rule has got as far as a judge.
WAS_READ = "judged"

# Labels from the caller's own tracker: for the whole call, or by argument.
Labels = bool | Mapping[str, bool] | None
# What detectors answered: by the model's identity, then by the text's hash.
Answers = Mapping[str, Mapping[str, float]]


class Deployment(NamedTuple):
    """What the deployer says about a conversation."""

    trusted_values: tuple[str, ...] = ()
    allowed_tools: tuple[str, ...] | None = None
    agent: str | None = None
    server: str | None = None
    attributes: Mapping[str, Any] | None = None  # of the principal


class Judgement(NamedTuple):
    """What a call's decision took one judge's answer to be."""

    value: float  # if it failed: 0 or 1, whichever was stricter
    text: str = ""  # the hash of what it was asked. Empty if the outcome did not depend on it
    question: str = ""
    failure: str = ""  # why there is no answer
    model: str = ""  # its identity, which a live guard fills in


class JudgeProbes(NamedTuple):
    """How the rules for one tool read judges."""

    # For each judge, one answer from each range that the rules can tell apart.
    values: Mapping[str, Sequence[float]]
    # False if they compare an answer with anything but a constant, so that its ranges are unknown.
    is_complete: bool = True
    firm: frozenset[str] = frozenset()  # the rules that deny, and read no judge


@dataclass(slots=True)
class Proposal:
    """A call, or the final answer, that waits for a decision."""

    tool: str
    args: Mapping[str, Any] = field(default_factory=dict)
    approved: bool = False
    trusted: Labels = None
    server: str | None = None
    time: float | None = None  # in seconds since 1970, as every time here
    # Why the arguments cannot be read. No policy can allow such a call.
    fault: Malformed | None = None
    # The sub-agent that makes the call, where it is not the conversation's agent.
    agent: str | None = None
    # Pairs the call with its output. Models reuse ids, so it names only the latest open call.
    id: str | None = None
    # On an `ask` the host asks the person itself and does not tell us, so the call may run.
    host_asks: bool = False
    # Tells the final answer from a tool that is named `respond`.
    is_answer: bool = False
    # A yes is to this call alone, since the person is not told what else it would cover.
    covers_nothing: bool = False
    # If a live guard's approver has said yes: what the question said that a yes covers.
    told: tuple[Cover, ...] = field(default=(), repr=False, compare=False)
    # By the judge's name. The loop fills it in, on the view of the call that it decided.
    judged: Mapping[str, Judgement] | None = field(default=None, compare=False)
    # One way in which the calls of unknown fate may have gone: for each doubt, which of its cases.
    assumed: Mapping[str, int] = field(default_factory=dict, repr=False, compare=False)
    # The facts for which it is not enough to take all of those calls and none.
    uneven: frozenset[str] = field(default=frozenset(), repr=False, compare=False)
    # Its name in the trackers, if it is being counted as it ends: it is no earlier call to itself.
    ending: str = ""
    # If it is being counted as it ends: the deployment in which it began.
    made_in: Deployment | None = field(default=None, repr=False, compare=False)
    # The doubts that were met on this way, with the number of their cases.
    doubts: dict[str, int] = field(default_factory=dict, init=False, repr=False, compare=False)
    # What several facts derive from the arguments.
    shared: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def assumes(self, doubt: str, cases: int = 2) -> int:
        """Asked by a fact that is in doubt, so that the call is judged in the other cases too."""
        self.doubts[doubt] = cases
        return self.assumed.get(doubt, 0)

    def is_uneven(self, fact: str) -> bool:
        return fact in self.uneven or EVERY_FACT in self.uneven

    def copy(self) -> "Proposal":
        """As `dataclasses.replace`, in a fifth of its time."""
        return Proposal(*_GIVEN(self))


_GIVEN = attrgetter(*(each.name for each in fields(Proposal) if each.init))


class Start(NamedTuple):
    """The first event of a conversation."""

    key: str  # tells it from other conversations with the same id
    prompt: str = ""
    deployment: Deployment = Deployment()
    time: float | None = None
    policy: str = ""  # the digest


class ScopeChange(NamedTuple):
    """The deployer says something else from here on, as when a role is withdrawn."""

    deployment: Deployment
    time: float | None = None
    # The user's messages in a scope that names a host count only in that host's scopes.
    host: str | None = None


class Message(NamedTuple):
    """The user's own words."""

    text: str
    time: float | None = None


class Reply(NamedTuple):
    """What the agent said to the user. Only judges read it."""

    text: str
    time: float | None = None


class Ruling(NamedTuple):
    """A call and its decision. If that lets it run, the call is open until it ends."""

    call: Proposal
    decision: Decision
    policy: str = ""
    is_shadow: bool = False
    is_refused: bool = False  # it asked, and the person said no
    candidate: Decision | None = None
    candidate_policy: str = ""
    scores: Answers | None = None
    # Among events of the same time that meet in a shared tracker, the lower came first.
    order: int = 0
    question: str = ""  # the id of the question to a person that was open for this call
    expires: float | None = None  # if it opens that question: until when it can be answered
    candidate_judged: Mapping[str, Judgement] | None = None  # as the call's own `judged`
    asked: tuple[str, ...] = ()  # if the call is approved: the rules that ask without that

    @property
    def time(self) -> float | None:
        return self.call.time

    @property
    def may_run(self) -> bool:
        outcome = self.decision.outcome
        return outcome == "allow" or (outcome == "ask" and self.call.host_asks)


class Output(NamedTuple):
    """What a call gave back, whether or not it was checked."""

    tool: str
    args: Mapping[str, Any]
    text: str
    failed: bool = False
    time: float | None = None
    id: str | None = None
    scores: Answers | None = None
    order: int = 0
    # A trace fills these in: the number of the open call that it ends, and its place there.
    step: int | None = None
    position: int = 0
    # It was copied from another conversation, where the shared trackers have counted it.
    inherited: bool = False

    @property
    def title(self) -> str:
        if self.step is None:
            return f"an output of {self.tool}"
        return f"the output of call {self.step} ({self.tool})"


class Cancellation(NamedTuple):
    """The latest open call with this id never ran."""

    id: str
    time: float | None = None
    order: int = 0
    tool: str = ""  # a trace fills it in


class Approval(NamedTuple):
    """A person's answer about one exact call. The next ruling on that call spends a yes."""

    call: str  # the call's hash
    expires: float
    time: float | None = None
    # A question is answered once, however many copies of a paused run bring the answer.
    question: str | None = None
    by: str | None = None  # who answered, if that is known
    is_refusal: bool = False


class Note(NamedTuple):
    """What a front end remembers for itself. The latest value of a key counts."""

    key: str
    value: Any = None  # JSON data; None removes the key
    time: float | None = None


class Loss(NamedTuple):
    """The model may have read something that is not on record, so every later call is denied."""

    reason: str
    time: float | None = None


Event = (
    Start | ScopeChange | Message | Reply | Ruling | Output | Cancellation | Approval | Note | Loss
)


def key_of(events: Sequence[Event]) -> str:
    """That of the conversation's start. Empty while it has none."""
    return events[0].key if events and isinstance(events[0], Start) else ""


def words_of(event: Start | Message) -> str:
    return event.prompt if isinstance(event, Start) else event.text


def is_judged_call(event: Event) -> bool:
    return isinstance(event, Ruling) and not event.call.is_answer
