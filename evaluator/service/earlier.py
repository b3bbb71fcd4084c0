"""For an agent that comes with a history: calls that ran before the guard count too."""

from typing import Any

from evaluator.guard.handle import ConversationHandle, settings_of
from evaluator.guard.lifecycle import CallLifecycle
from evaluator.guard.requests import RemoteConversation
from evaluator.messages.shown import ModelCall, Returned, Shown
from evaluator.service.conversations import Name, Recorded
from evaluator.service.operation import Answer, Body, Call
from evaluator.trace.events import Ruling


class EarlierCall(Body):
    model_id: Name
    tool: Name
    args: dict[str, Any] | str
    output: str
    failed: bool = False
    """Or it may never have run."""


class NewHistory(Body):
    calls: list[EarlierCall]


class ConversationStatus(Answer):
    has_decisions: bool
    """If not, the calls in the agent's history ran before the guard."""
    judges_answers: bool
    """Whether a rule names `Action::"respond"`. If not, a stream need not be held back."""


def get_conversation(call: Call[None]) -> ConversationStatus:
    """What an adapter needs to know before it runs a model. Asking changes nothing."""
    return ConversationStatus(
        has_decisions=any(isinstance(event, Ruling) for event in _handle(call).events),
        judges_answers=settings_of(call.guard).defense.names_respond,
    )


def add_history(call: Call[NewHistory]) -> Recorded:
    """Record calls that ran before the guard, as of now. The same list again counts once."""
    shown: list[Shown] = []
    for each in call.body.calls:
        shown.append(ModelCall(each.model_id, each.tool, each.args))
        shown.append(Returned(each.model_id, each.output, each.failed))
    CallLifecycle(handle := _handle(call), None).read(shown)
    handle.flush()
    return Recorded()


def _handle(call: Call[Any]) -> ConversationHandle:
    return RemoteConversation.find(call.guard, call.path["id"], None).handle()
