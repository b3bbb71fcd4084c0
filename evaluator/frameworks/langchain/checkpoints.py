"""Keep a LangGraph thread's conversation, or a reference to it, in the graph's own checkpointer.

It has a namespace to itself. In the graph's state it would be out of date after an interrupt: a
resumed call does not see what the other calls of its turn, or a sub-agent, have written.
"""

from asyncio import AbstractEventLoop, get_running_loop, run_coroutine_threadsafe, to_thread
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any, Self, TypeVar, cast

from langgraph.checkpoint.base import CheckpointTuple, empty_checkpoint
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from evaluator.base.errors import InputError
from evaluator.frameworks.adapter import STATE_KEY, Adapter, not_saved_error, setting
from evaluator.frameworks.chats import ChatFinder
from evaluator.frameworks.stored import StoredConversation
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.guard.handle import ConversationHandle

T = TypeVar("T")

_CALLER: "ContextVar[GraphThread | None]" = ContextVar("policyeval_thread", default=None)


class StateValue(str):
    """A run's conversation. To whatever streams or traces a graph's state, it is only an id."""

    stored: StoredConversation

    def __new__(cls, stored: StoredConversation) -> Self:
        value = super().__new__(cls, stored.handle.conversation.id)
        value.stored = stored
        return value

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (self.stored.handle.conversation.id,)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class GraphThread:
    """The thread of the graph that is running, for one step. An async run has a `loop`."""

    def __init__(self, adapter: Adapter, loop: AbstractEventLoop | None) -> None:
        config = get_config()["configurable"]
        self._adapter, self.loop = adapter, loop
        self._saver: Any = config.get(CONFIG_KEY_CHECKPOINTER)
        self.can_pause = self._saver is not None
        self.is_nested = "|" in config.get("checkpoint_ns", "")
        self.id = str(config["thread_id"]) if self.can_pause else None
        self._config = {"configurable": {"thread_id": self.id, "checkpoint_ns": STATE_KEY}}
        self._was_saved = False
        # None if a calling agent or the application keeps the conversation.
        self.stored: StoredConversation | None = None

    async def call(self, function: Callable[..., T], *given: Any) -> T:
        """For what may block."""
        return await to_thread(function, *given) if self.loop else function(*given)

    @asynccontextmanager
    async def joined(self, state: Any, context: object) -> AsyncIterator[ConversationHandle]:
        """The conversation of a run that has begun. What the block adds to it is saved."""
        handle = self._adapter.active() or (await self._own(state, context)).handle
        try:
            yield handle
        finally:
            await self.save()

    async def load(self) -> None:
        saver, config, loop = self._saver, self._config, self.loop
        if not saver:
            return
        latest = await saver.aget_tuple(config) if loop else saver.get_tuple(config)
        if latest and not await self.call(self._load_from, latest):
            every = [each async for each in saver.alist(config)] if loop else saver.list(config)
            self.stored = await self.call(self._adapter.load, _texts(every))

    async def save(self) -> None:
        """A sub-agent saves to its caller's thread. One of the two may be async, and one not."""
        owner = self if self.stored else _CALLER.get()
        if not (owner and owner._saver and owner.stored):
            return
        if new := await self.call(owner._checkpoint, owner.stored):
            if self.loop and owner.loop:
                await owner._saver.aput(*new)
            else:
                await self.call(owner._saver.put, *new)
            owner.stored.confirm(new[1]["channel_values"][STATE_KEY])

    def save_from_callback(self) -> None:
        """An async run calls its callbacks in another thread."""
        if not self.loop:
            run_now(self.save())
            return
        try:
            get_running_loop()  # a blocking call from the loop itself; the step saves as it ends
        except RuntimeError:
            run_coroutine_threadsafe(self.save(), self.loop).result()

    def active(self) -> AbstractContextManager[None]:
        """While a tool runs, so that a sub-agent can save its calls before they run too."""
        return setting(_CALLER, self if self.stored else _CALLER.get())

    async def _own(self, state: Any, context: object) -> StoredConversation:
        if isinstance(value := state.get(STATE_KEY), StateValue):
            self.stored = value.stored
        else:  # the run resumes, and that value is not checkpointed
            await self.load()
        if self.stored is None:
            if not self._was_saved:
                raise not_saved_error()
            self.stored = await self.call(ChatFinder(self._adapter, id=self.id).begin, context)
        return self.stored

    def _load_from(self, latest: CheckpointTuple) -> bool:
        """Mostly it is enough. If not, loading them all gives the cause."""
        self._was_saved = True
        with suppress(InputError):
            self.stored = StoredConversation.load(self._adapter.guard, _texts([latest]))
        return self.stored is not None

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


def run_now(step: Coroutine[Any, Any, T]) -> T:
    """In a sync run nothing waits for an event loop, so a coroutine ends at its first go."""
    try:
        step.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("a step of a sync run has waited for an event loop")


def lifecycle_of(handle: ConversationHandle) -> CallLifecycle:
    return CallLifecycle(handle, get_config().get("metadata", {}).get("lc_agent_name"))


def _texts(checkpoints: Iterable[CheckpointTuple]) -> list[str]:
    ordered = sorted((each.checkpoint for each in checkpoints), key=lambda each: each["id"])
    return [str(each["channel_values"].get(STATE_KEY, "")) for each in ordered]
