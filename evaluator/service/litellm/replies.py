"""A reply reaches the client whole or not at all, so its calls count together or not at all."""

from collections.abc import Sequence

from evaluator.guard.chats.counted import note_counted
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.guard.denial import denial, rule_names
from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.questions import as_told
from evaluator.guard.remote import RemoteConversation
from evaluator.messages.items import Item, LoggedCall, Prose
from evaluator.messages.shown import ModelCall
from evaluator.service.litellm.history import answer_in, shown
from evaluator.trace.events import Proposal, Ruling


class ReplyCheck(CallLifecycle):
    """For `with`. Unless the reply is delivered in the block, its calls are taken back."""

    def __init__(self, guard: Guard, handle: ConversationHandle) -> None:
        super().__init__(handle, None)
        self._remote = RemoteConversation.find(guard, handle.conversation.id, None)
        self._allowed: list[Proposal] = []

    def __enter__(self) -> "ReplyCheck":
        return self

    def __exit__(self, *error: object) -> None:
        for call in reversed(self._allowed):
            self._handle.take_back(call)

    def stops(self, reply: Sequence[Item]) -> list[str]:
        """What to tell the client. It goes on after an ask, so that a person gets all at once."""
        calls, rulings = _calls_in(reply), []
        if not calls and self._handle.settings.defense.names_respond:
            rulings.append(self._remote.respond(answer_in(reply)))
        for call in calls:
            ruling = self._remote.check(self._id(call), call.tool, call.args, None, None)
            rulings.append(ruling)
            if ruling.may_run:
                self._allowed.append(ruling.call)
            elif as_told(ruling).outcome == "deny" and not ruling.is_shadow:
                return [_text(ruling)]
        return [_text(ruling) for ruling in rulings if not (ruling.may_run or ruling.is_shadow)]

    def deliver(self, reply: Sequence[Item]) -> None:
        """The calls stay open until a request shows their results."""
        self.wrote(shown(item) for item in reply if isinstance(item, LoggedCall | Prose))
        for call in _calls_in(reply):
            self.defer(call)
            note_counted(self._handle, call)
        if not _calls_in(reply):
            self._handle.note_reply(answer_in(reply))
        self._allowed.clear()


def _calls_in(reply: Sequence[Item]) -> list[ModelCall]:
    return [item for item in map(shown, reply) if isinstance(item, ModelCall)]


def _text(ruling: Ruling) -> str:
    if (decision := as_told(ruling)).outcome == "deny":
        return denial(decision)
    return (
        f"Waiting for approval{rule_names(decision)}: {decision.advice} Send the same request"
        f" again once a person has approved {ruling.question} in the inbox."
    )
