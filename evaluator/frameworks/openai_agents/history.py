"""Find the conversation that a new run goes on with, or refuse a run whose history is hidden."""

import inspect
from asyncio import to_thread
from contextlib import suppress
from typing import Any

from agents import Agent, Model, OpenAIConversationsSession, Session
from openai import AsyncOpenAI, OpenAIError

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.index import Entry, Index, name_of
from evaluator.frameworks.openai_agents.names import exact_names, reply_names
from evaluator.frameworks.openai_agents.runner import Run
from evaluator.frameworks.openai_agents.runs import Context
from evaluator.guard.handle import ConversationHandle
from evaluator.store.base import StoreError
from evaluator.trace.events import Ruling

ANSWERED = "answered"  # the note of the position of the last reply that the user got

_ALL = 2**31 - 1  # None would mean the session's own limit
_USE_A_STORE = "give the guard a `store` that all processes share"
_NAME_IT = "give each chat an `id` in `options`"


class History:
    """What came before a run, as far as the SDK and the provider tell."""

    def __init__(self, adapter: Adapter, run: Run, context: Context) -> None:
        self._adapter, self._run, self._context = adapter, run, context
        self._index = Index(adapter.settings)
        self.kept: list[Any] = []  # by the session or the provider, however little the model gets
        self._is_unread = False

    async def load(self, agent: Agent[Any]) -> None:
        if self._run.session is not None:
            self.kept = await _whole(self._run.session, self._context)
        elif (id := self._run.conversation_id) and not await to_thread(self._is_stored, id):
            self.kept = (items := await self._ask_provider(agent, id)) or []
            self._is_unread = items is None

    def find(self, id: str | None) -> ConversationHandle | None:
        """None if the run begins a conversation. With an `id`, no other conversation counts."""
        if id and self._adapter.settings.store.is_durable:
            found = ConversationHandle.find(self._adapter.guard, id)
        else:
            found = self._by_provider(id) or self._by_session(id) or self._by_reply(id)
        if found is None and (cause := self._hidden()):
            found = ConversationHandle.find(self._adapter.guard, id) if id else None
            if found is None:
                self._adapter.lost(f"the guard does not know {cause}", _USE_A_STORE)
        if found is None and not id and self._may_be_known():
            self._adapter.lost("this session may be another with the same id", _NAME_IT)
        return found

    def _by_provider(self, id: str | None) -> ConversationHandle | None:
        if given := self._run.conversation_id:
            return self._open(self._index.find(name_of("conversation", given)), id)
        if given := self._run.response_id:
            return self._go_on(self._index.find(name_of("response", given)), id)
        return None

    def _by_session(self, id: str | None) -> ConversationHandle | None:
        if (session := self._run.session) is None or self._is_empty():
            return None
        for name in exact_names(session):
            if found := self._open(self._index.find(name), id):
                return found
        entries = self._namesakes()
        is_compacted = "compaction" in self._kinds() and not reply_names(self.kept)
        return self._open(entries, id) if is_compacted and len(entries) == 1 else None

    def _by_reply(self, id: str | None) -> ConversationHandle | None:
        for name in reversed(reply_names([*self.kept, *self._context.turn_input])):
            # A provider that repeats its ids may have given two chats the same reply.
            if len(entries := self._index.find(name)) == 1:
                return self._go_on(entries, id)
        return None

    def _go_on(self, entries: list[Entry], id: str | None) -> ConversationHandle | None:
        """One who goes back to an earlier reply may be another user, with the same opening."""
        found = self._open(entries, id)
        if found is None or id or found.notes.get(ANSWERED, 0) <= entries[-1].position:
            return found
        if any(each.key == entries[-1].key for each in self._namesakes()):
            return found
        if self._hidden() or _has_calls(found):
            self._adapter.lost("this run goes back to an earlier reply of a chat", _NAME_IT)
        return None

    def _open(self, entries: list[Entry], id: str | None) -> ConversationHandle | None:
        if not entries or id not in (None, entries[-1].id):
            return None
        entry = entries[-1]
        found = ConversationHandle.find(self._adapter.guard, entry.id, entry.key)
        if found is None and self._adapter.settings.store.is_durable:
            self._adapter.lost(
                f"the conversation `{entry.id}` has been deleted", "begin a new chat"
            )
        return found

    def _hidden(self) -> str | None:
        """What the model remembers and the guard cannot read."""
        if self._run.response_id:
            return f"the response `{self._run.response_id}`"
        if self._is_unread:
            return f"the conversation `{self._run.conversation_id}`, nor can it list its items"
        kinds = self._kinds() & {"compaction", "item_reference"}
        return f"what an item of the type `{min(kinds)}` stands for" if kinds else None

    def _is_empty(self) -> bool:
        """A session that was cleared begins a new chat. The SDK may have added the input by now."""
        return max(len(self.kept), len(self._context.turn_input)) <= len(self._run.input)

    def _may_be_known(self) -> bool:
        """Its items may be a summary of the chat that had its id."""
        if self._is_empty() or reply_names(self.kept) or "function_call" in self._kinds():
            return False
        guard = self._adapter.guard
        found = (ConversationHandle.find(guard, each.id, each.key) for each in self._namesakes())
        return any(each and _has_calls(each) for each in found)

    def _kinds(self) -> set[Any]:
        return {item.get("type") for item in (*self.kept, *self._context.turn_input)}

    def _namesakes(self) -> list[Entry]:
        session = self._run.session
        return [] if session is None else self._index.find(name_of("session", session.session_id))

    def _is_stored(self, id: str) -> bool:
        """Without a store, another process may have gone on with it."""
        with suppress(StoreError):  # `find` will meet that too
            is_durable = self._adapter.settings.store.is_durable
            return is_durable and bool(self._index.find(name_of("conversation", id)))
        return False

    async def _ask_provider(self, agent: Agent[Any], id: str) -> list[Any] | None:
        """Nobody else can tell a new conversation from one that the guard has missed."""
        config = self._run.config
        model = config.model or agent.model
        model = model if isinstance(model, Model) else config.model_provider.get_model(model)
        if isinstance(client := getattr(model, "_client", None), AsyncOpenAI):
            with suppress(OpenAIError):
                session = OpenAIConversationsSession(conversation_id=id, openai_client=client)
                return await session.get_items()
        return None


def names_of(run: Run) -> list[str]:
    """By which a later run will look for this one's conversation."""
    if run.session is not None:
        return [name_of("session", run.session.session_id), *exact_names(run.session)]
    return [name_of("conversation", run.conversation_id)] if run.conversation_id else []


async def _whole(session: Session, context: Context) -> list[Any]:
    takes_context = "wrapper" in inspect.signature(session.get_items).parameters
    return await session.get_items(limit=_ALL, **({"wrapper": context} if takes_context else {}))


def _has_calls(handle: ConversationHandle) -> bool:
    return any(isinstance(event, Ruling) and event.call.id for event in handle.events)
