"""What a front end may do with a conversation, beyond the public methods of `Conversation`."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evaluator.guard.conversation import Conversation, Reply
from evaluator.guard.guard import Guard
from evaluator.guard.outputs import for_the_model
from evaluator.guard.questions import Question
from evaluator.guard.record.state import Opening
from evaluator.guard.settings import Settings
from evaluator.policy.defense import Defense
from evaluator.store.audit import call_hash
from evaluator.store.base import CONVERSATION, Address
from evaluator.store.saved import Saved
from evaluator.trace.decision import Decision
from evaluator.trace.events import Approval, Deployment, Event, Note, Output, Proposal, ScopeChange


class ConversationHandle:
    """What it shows is this process's copy, as of the last `refresh` or write."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._state = conversation._state

    @classmethod
    def open(
        cls, guard: Guard, id: str, deployment: Deployment, prompt: str = ""
    ) -> "ConversationHandle":
        """As `Guard.open`, with the whole deployment. `prompt` counts only if it is new."""
        return cls(guard._open(id, Opening(prompt, deployment._asdict())))

    @classmethod
    def find(cls, guard: Guard, id: str, key: str | None = None) -> "ConversationHandle | None":
        """The latest with this id, or the one with this key. None if the store does not know it.

        Raises StoreError.
        """
        settings = settings_of(guard)
        if settings.store.find(Address(settings.tenant, CONVERSATION, id), key) is None:
            return None
        handle = cls(Conversation(guard._keyed(id, key) if key else guard._latest(id)))
        handle.refresh()
        return handle if handle.events else None

    @classmethod
    def join(cls, guard: Guard, saved: Saved) -> "ConversationHandle":
        """The stored conversation that this is a copy of, with all that either has."""
        return cls(guard._join(saved))

    @property
    def settings(self) -> Settings:
        return self._state.settings

    @property
    def is_child(self) -> bool:
        return self.conversation._speaker.is_child

    @property
    def events(self) -> Sequence[Event]:
        return self._state.projection.events

    @property
    def deployment(self) -> Deployment:
        return self._state.projection.scope.deployment

    @property
    def notes(self) -> Mapping[str, Any]:
        return self._state.projection.notes

    def question(self, id: str) -> Question | None:
        return self._state.projection.questions.by_id.get(id)

    def open_calls(self) -> list[Proposal]:
        """Those that may run, and have neither an output nor a cancellation."""

        def work() -> list[Proposal]:
            projection = self._state.projection
            projection.fold()
            return projection.loops[0].trace.open_calls if projection.loops else []

        return self._state.run(work)

    def refresh(self) -> None:
        """Raises StoreError."""
        self._state.refresh()

    def flush(self) -> None:
        """Raises StoreError or OSError unless every event is in the store and the audit log."""
        self._state.flush()

    def adopt(self, events: Sequence[Event]) -> None:
        """Add those events of a saved copy that this one lacks. Raises StoreError."""
        self._state.adopt(events)

    def log(self, position: int) -> None:
        """Write the events from here on to the audit log, if they were stored without a guard."""
        self._state.log(position)

    def deploy(self, deployment: Deployment) -> None:
        self._state.record(Opening("", deployment._asdict()))

    def pin(self, deployment: Deployment, host: str | None = None) -> None:
        """This process's calls are judged under it, whatever other processes deploy.

        With a `host`, the user's messages that it adds count only for that host.
        """
        scope = ScopeChange(deployment, host=host)
        self._state.run(setattr, self._state.projection, "pinned", scope)

    def note(self, build: Callable[[], Mapping[str, Any]]) -> None:
        """Set notes, in one transaction with whatever `build` reads. Raises StoreError."""

        def changed() -> list[Event]:
            return [Note(k, value) for k, value in build().items() if self.notes.get(k) != value]

        self._state.update(changed)

    def recall(self, texts: Sequence[str], latest: str = "") -> None:
        """Words of the user's from an earlier part of the chat. None is the latest message."""
        for text in (*texts, latest) if texts else ():
            self.conversation.user(text)

    def inherit(self, output: Output) -> None:
        """Record a call of another conversation, which the shared trackers have counted."""
        self._state.observe(output._replace(inherited=True))

    def decide(self, call: Proposal) -> Decision:
        """For a host that has its own way to ask. The guard's approver is not called."""
        return self._state.decide(call)

    def preview(self, call: Proposal) -> Decision:
        """As `decide`, and nothing is recorded."""
        return self._state.preview(call)

    def answer(self, call: Proposal, question: str) -> None:
        """Record a person's yes, unless this question has had its answer."""
        expires = time.time() + self.settings.approval_seconds
        self._state.record(Approval(call_hash(call), expires, question=question))

    def take_back(self, call: Proposal) -> None:
        """It was allowed, and nobody was told. It no longer counts, and its yes stands again."""
        self._state.withdraw(call)
        if call.approved:
            digest = call_hash(call)
            answers = (e for e in reversed(self.events) if type(e) is Approval and e.call == digest)
            if answer := next(answers, None):
                self._state.record(answer._replace(question=None))

    def respond(self, text: str) -> Reply:
        """As `Conversation.respond`, but only checkers apply if no rule names the answer."""
        if self.settings.defense.names_respond:
            return self.conversation.respond(text)
        checked = self.conversation._run_checkers(text)
        if isinstance(checked, Decision):
            return self.conversation._overrule_answer(text, checked)
        self.note_reply(shown := text if self.settings.is_shadow else checked)
        return Reply(shown, Decision("allow"))

    def note_reply(self, text: str) -> None:
        """The user has been shown this answer. That takes no decision."""
        self.conversation._note_reply(text)

    def for_the_model(self, tool: str, text: str) -> str:
        """Redacted and spotlighted, as the guard is set. Nothing is recorded."""
        return for_the_model(self.settings, tool, text, self._state.projection.scores)

    def lose(self, reason: str) -> None:
        """The model may have read something that is not on record."""
        self._state.lose(reason)


def derive(guard: Guard, tenant: str, defenses: Sequence[Defense] = ()) -> Guard:
    """With the same store, detectors and audit log. Raises InputError."""
    return guard._derive(tenant, defenses)


def settings_of(guard: Guard) -> Settings:
    return guard._settings
