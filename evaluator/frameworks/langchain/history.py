"""Tie the messages that an application keeps to their conversation."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp

from evaluator.frameworks.adapter import STATE_KEY, Adapter
from evaluator.frameworks.chats import ChatFinder
from evaluator.frameworks.langchain.checkpoints import GraphThread
from evaluator.frameworks.langchain.messages import new_message
from evaluator.frameworks.turns import Turn
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.shown import Shown
from evaluator.trace.events import is_judged_call, key_of


def mark(handle: ConversationHandle, replies: Iterable[BaseMessage]) -> None:
    """Without a checkpointer, only the messages lead from one run to the next."""
    if not (key := key_of(handle.events)):
        return
    position, calls = len(handle.events), sum(map(is_judged_call, handle.events))
    ours = {"id": handle.conversation.id, "key": key, "position": position, "calls": calls}
    for reply in replies:
        if isinstance(reply, AIMessage):
            reply.response_metadata = reply.response_metadata | {STATE_KEY: ours}


class History(ChatFinder):
    """The messages that a run begins with."""

    def __init__(
        self,
        adapter: Adapter,
        thread: GraphThread,
        messages: Sequence[BaseMessage],
        shown: list[Shown],
    ) -> None:
        super().__init__(adapter, new_message(messages), shown, thread.id, thread.id)
        self._messages, self._known = messages, thread.stored

    def _find(self) -> ConversationHandle | None:
        if self._known:
            return self._known.handle
        for place in reversed(range(len(self._messages))):
            match self._messages[place].response_metadata.get(STATE_KEY):
                case {"id": str(id), "key": str(key), "position": int(at), "calls": int(calls)}:
                    break
        else:
            return None
        if self._chat in (None, id) and (found := self._by_id(id, key)):
            return self._go_on(found, at)
        if calls > sum(isinstance(each, ToolMessage) for each in self._messages[:place]):
            self._adapter.history_lost(
                "these messages show only some calls of a conversation that is gone or is another",
                "give the guard a `store`, or the agent a checkpointer",
            )
        return None


def release_on_failure(turn: Turn) -> None:
    """LangChain has no hook for a run that fails, so this joins the exits of LangGraph's loop.

    If these private names go, a retry after a failure is taken for a branch, and may be refused.
    """

    def ended(kind: object, error: BaseException | None, traceback: object) -> None:
        # A reader that leaves a stream early may have its answer.
        is_error = error is not None and not isinstance(error, GraphBubbleUp | GeneratorExit)
        if is_error or getattr(loop, "status", None) == "out_of_steps":
            turn.fail()

    with suppress(LookupError, AttributeError):
        loop = get_config()["configurable"]["__pregel_call"].keywords["schedule_task"].__self__
        loop.stack.push(ended)
