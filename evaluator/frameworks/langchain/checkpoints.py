"""Keep a LangGraph thread's conversation, or a reference to it, in the graph's own checkpointer.

It has a namespace to itself. In the graph's state it would be out of date after an interrupt: a
resumed call does not see what the other calls of its turn, or a sub-agent, have written.
"""

from asyncio import AbstractEventLoop, get_running_loop, run_coroutine_threadsafe, to_thread
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Self

from langgraph.checkpoint.base import CheckpointTuple, empty_checkpoint
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from evaluator.base.errors import InputError
from evaluator.frameworks.adapter import STATE_KEY, Adapter, not_saved_error
from evaluator.frameworks.stored import StoredConversation
from evaluator.frameworks.turns import Turn
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.lifecycle import CallLifecycle

_CALLER: "ContextVar[GraphThread | None]" = ContextVar("policyeval_thread", default=None)


class StateValue(str):
    """A run's conversation. To whatever streams or traces a graph's state, it is only an id."""

    stored: StoredConversation
    turn: Turn

    def __new__(cls, stored: StoredConversation, turn: Turn) -> Self:
        value = super().__new__(cls, stored.handle.conversation.id)
        value.stored, value.turn = stored, turn
        return value

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (self.stored.handle.conversation.id,)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class GraphThread:
    """The thread of the graph that is running, for one step."""

    def __init__(self, adapter: Adapter) -> None:
        config = get_config()["configurable"]
        self._adapter = adapter
        self._saver = config.get(CONFIG_KEY_CHECKPOINTER)
        self.can_pause = self._saver is not None
        self.is_nested = "|" in config.get("checkpoint_ns", "")
        self.id = str(config["thread_id"]) if self.can_pause else None
        self._config = {"configurable": {"thread_id": self.id, "checkpoint_ns": STATE_KEY}}
        self._was_saved = False
        self._loop: AbstractEventLoop | None = None  # of an async run
        # None if a calling agent or the application keeps the conversation.
        self.stored: StoredConversation | None = None

    def join(self, state: Any, context: object) -> ConversationHandle:
        """The conversation of a run that has begun."""
        if handle := self._at_hand(state):
            return handle
        self.load()
        return self._resumed(context)

    async def join_async(self, state: Any, context: object) -> ConversationHandle:
        if handle := self._at_hand(state):
            return handle
        await self.load_async()
        return await to_thread(self._resumed, context)

    def load(self) -> None:
        latest = self._saver.get_tuple(self._config) if self._saver else None
        if self._saver and latest and not self._load_from(latest):
            self.stored = self._adapter.load(_texts(self._saver.list(self._config)))

    async def load_async(self) -> None:
        latest = await self._saver.aget_tuple(self._config) if self._saver else None
        if self._saver and latest and not await to_thread(self._load_from, latest):
            texts = _texts([each async for each in self._saver.alist(self._config)])
            self.stored = await to_thread(self._adapter.load, texts)

    def save(self) -> None:
        if self.stored is None and (caller := _CALLER.get()):
            caller.save()
        elif self._saver and self.stored and (new := self._checkpoint(self.stored)):
            self._saver.put(*new)
            self.stored.confirm(new[1]["channel_values"][STATE_KEY])

    async def save_async(self) -> None:
        self._loop = get_running_loop()
        if self.stored is None and (caller := _CALLER.get()):
            await (caller.save_async() if caller._loop else to_thread(caller.save))
        elif self._saver and self.stored:
            new = await to_thread(self._checkpoint, self.stored)
            if new:
                await self._saver.aput(*new)
                self.stored.confirm(new[1]["channel_values"][STATE_KEY])

    def save_from_thread(self) -> None:
        """For a callback, which an async run calls in another thread."""
        if not self._loop:
            self.save()
            return
        try:
            get_running_loop()  # a blocking call from the loop itself; the step saves as it ends
        except RuntimeError:
            run_coroutine_threadsafe(self.save_async(), self._loop).result()

    @contextmanager
    def active(self) -> Iterator[None]:
        """While a tool runs, so that a sub-agent can save its calls before they run too."""
        token = _CALLER.set(self if self.stored else _CALLER.get())
        try:
            yield
        finally:
            _CALLER.reset(token)

    def _at_hand(self, state: Any) -> ConversationHandle | None:
        """None in a run that resumes, since the state that holds it is not checkpointed."""
        if handle := self._adapter.active():
            return handle
        if isinstance(value := state.get(STATE_KEY), StateValue):
            self.stored = value.stored
        return self.stored.handle if self.stored else None

    def _load_from(self, latest: CheckpointTuple) -> bool:
        """Mostly it is enough. If not, loading them all gives the cause."""
        self._was_saved = True
        with suppress(InputError):
            self.stored = StoredConversation.load(self._adapter.guard, _texts([latest]))
        return self.stored is not None

    def _resumed(self, context: object) -> ConversationHandle:
        if self.stored is None:
            if not self._was_saved:
                raise not_saved_error()
            self.stored = self._adapter.begin(None, None, (), context, self.id)
        return self.stored.handle

    def _checkpoint(self, stored: StoredConversation) -> tuple[Any, ...] | None:
        """Ids rise with time, and are given out with the part, so the latest has the latest."""
        with stored.lock:
            if (text := stored.part()) is None:
                return None
            checkpoint = empty_checkpoint()
        checkpoint["channel_values"] = {STATE_KEY: text}
        versions = checkpoint["channel_versions"]
        versions[STATE_KEY] = checkpoint["id"]
        return self._config, checkpoint, {"source": "update", "step": -1, "parents": {}}, versions


def lifecycle_of(handle: ConversationHandle) -> CallLifecycle:
    return CallLifecycle(handle, get_config().get("metadata", {}).get("lc_agent_name"))


def _texts(checkpoints: Iterable[CheckpointTuple]) -> list[str]:
    ordered = sorted((each.checkpoint for each in checkpoints), key=lambda each: each["id"])
    return [str(each["channel_values"].get(STATE_KEY, "")) for each in ordered]
