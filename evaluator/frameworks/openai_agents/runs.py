"""Find a run's conversation.

It is kept in the run's `tool_input`, which only a sub-agent's run has a use for, and which a
`RunState` saves.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agents import RunContextWrapper, Tool

from evaluator.frameworks.adapter import STATE_KEY, Adapter, not_saved_error
from evaluator.frameworks.chats import ChatFinder
from evaluator.frameworks.stored import StoredConversation
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.lifecycle import CallLifecycle

Context = RunContextWrapper[Any]


class AgentTurn(NamedTuple):
    agent: str
    tools: list[Tool]


# Each run's current turn, of which `needs_approval`, hooks and handoffs are told too little.
TURNS: WeakKeyDictionary[Context, AgentTurn] = WeakKeyDictionary()


class RunRecord:
    """Saved text is loaded on first use, since the SDK hides errors while it loads a state."""

    def __init__(self, adapter: Adapter, state: StoredConversation | str, run: str) -> None:
        self._adapter, self._state = adapter, state
        self.run = run  # within one run, the SDK lets no two calls have one id

    def stored(self, context: object) -> StoredConversation:
        if not isinstance(self._state, StoredConversation):
            found = self._adapter.load([self._state])
            self._state = found or ChatFinder(self._adapter).begin(context)
        return self._state

    def model_dump(self, **options: object) -> dict[str, str]:
        """What a `RunState` calls when it is saved. No earlier text is kept beside this one."""
        state = self._state
        text = state.part(beside=()) if isinstance(state, StoredConversation) else state
        return {STATE_KEY: text or "", "run": self.run}

    def __deepcopy__(self, memo: object) -> "RunRecord":
        return self


def known(adapter: Adapter, context: Context) -> ConversationHandle | None:
    if handle := adapter.active():
        return handle
    record = context.tool_input
    return record.stored(context.context).handle if isinstance(record, RunRecord) else None


def handle_of(adapter: Adapter, context: Context) -> ConversationHandle:
    if handle := known(adapter, context):
        return handle
    raise not_saved_error()


def lifecycle_of(adapter: Adapter, context: Context, agent: str | None) -> CallLifecycle:
    """The SDK's question shows a call, and has no place for what else a yes would cover."""
    return CallLifecycle(handle_of(adapter, context), agent, shows_advice=False)


def run_of(context: Context) -> str:
    return context.tool_input.run if isinstance(context.tool_input, RunRecord) else ""
