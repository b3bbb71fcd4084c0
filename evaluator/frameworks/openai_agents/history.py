"""Find the conversation that a new run goes on with, or refuse a run whose history is hidden."""

import inspect
from asyncio import to_thread
from contextlib import suppress
from typing import Any

from agents import Agent, Model, OpenAIConversationsSession, Session
from openai import AsyncOpenAI, OpenAIError

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.openai_agents.items import shown_in
from evaluator.frameworks.openai_agents.names import exact_names, reply_names
from evaluator.frameworks.openai_agents.runner import Run
from evaluator.frameworks.openai_agents.runs import Context
from evaluator.frameworks.stored import StoredConversation
from evaluator.frameworks.turns import GIVE_AN_ID, NO_SUCH_ROUTE, Turn, has_calls
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.index import Entry, Index, name_of
from evaluator.messages.shown import typed_texts
from evaluator.store.base import StoreError

_ALL = 2**31 - 1  # None would mean the session's own limit
_USE_A_STORE = "give the guard a `store` that all processes share"


class History:
    """What came before a run, as far as the SDK and the provider tell."""

    def __init__(self, adapter: Adapter, run: Run, context: Context) -> None:
        self._adapter, self._run, self._context = adapter, run, context
        self._index = Index(adapter.settings)
        self.kept: list[Any] = []  # by the session or the provider, however little the model gets
        self.turn = Turn(adapter)
        self._is_unread = bool(run.conversation_id)
        self._id: str | None = None  # from `options`

    async def load(self, agent: Agent[Any]) -> None:
        if self._run.session is not None:
            self.kept = await _whole(self._run.session, self._context)
        elif (id := self._run.conversation_id) and not await to_thread(self._is_stored, id):
            items = await self._ask_provider(agent, id)
            self.kept, self._is_unread = items or [], items is None

    def begin(self) -> StoredConversation:
        run, context = self._run, self._context
        is_asked = (items := run.input) and items[-1].get("role") == "user"
        prompt = typed_texts(items[-1].get("content")) if is_asked else None
        earlier = shown_in(self._items)
        stored = self._adapter.begin(None, prompt, earlier, context.context, find=self._find)
        self.turn.begin(stored.handle, self._chat)
        return stored

    @property
    def _items(self) -> list[Any]:
        return [*self.kept, *self._context.turn_input]

    @property
    def _chat(self) -> str | None:
        session = self._run.session
        return self._id or (None if session is None else name_of("session", session.session_id))

    def _find(self, id: str | None) -> ConversationHandle | None:
        """None if the run begins a conversation. With an `id`, no other conversation counts."""
        self._id = id
        if id and self._adapter.settings.store.is_durable:
            found = ConversationHandle.find(self._adapter.guard, id)
        else:
            found = self._by_provider() or self._by_session() or self._by_reply() or self._by_id()
        if found or self.turn.is_branch:
            return found
        if hidden := self._hidden():
            self._adapter.history_lost(f"the guard does not know {hidden}", _USE_A_STORE)
        if not id and self._may_be_known():
            self._adapter.history_lost("this session may be another with the same id", GIVE_AN_ID)
        return None

    def _by_provider(self) -> ConversationHandle | None:
        if given := self._run.conversation_id:
            return self._open(self._index.find(name_of("conversation", given)))
        if given := self._run.response_id:
            return self._go_on(self._index.find(name_of("response", given)))
        return None

    def _by_session(self) -> ConversationHandle | None:
        if (session := self._run.session) is None or self._is_empty():
            return None
        for name in exact_names(session):
            if found := self._open(self._index.find(name)):
                return found
        entries = self._namesakes()
        is_compacted = "compaction" in self._kinds() and not reply_names(self.kept)
        return self._open(entries) if is_compacted and len(entries) == 1 else None

    def _by_reply(self) -> ConversationHandle | None:
        """A provider that repeats its ids may have given two chats a reply. Earlier ones tell."""
        entries: list[Entry] = []
        for name in reversed(reply_names(self._items)):
            if found := self._index.find(name):
                keys = {each.key for each in found}
                entries = [each for each in entries or found if each.key in keys]
                if len(entries) < 2:
                    return self._go_on(entries)
        return None

    def _by_id(self) -> ConversationHandle | None:
        """In memory, a run with nothing before it begins anew, whatever its id."""
        if self._id and (self._hidden() or len(self._items) > 1):
            with suppress(StoreError):  # it has been forgotten, as by a restart
                return ConversationHandle.find(self._adapter.guard, self._id)
        return None

    def _go_on(self, entries: list[Entry]) -> ConversationHandle | None:
        if (found := self._open(entries)) is None:
            return None
        shown = shown_in(self._items)
        return found if self.turn.goes_on(found, entries[-1].position, self._chat, shown) else None

    def _open(self, entries: list[Entry]) -> ConversationHandle | None:
        if not entries or self._id not in (None, entries[-1].id):
            return None
        entry = entries[-1]
        found = ConversationHandle.find(self._adapter.guard, entry.id, entry.key)
        if found is None and self._adapter.settings.store.is_durable:
            self._adapter.history_lost(
                f"the conversation `{entry.id}` has been deleted", "begin a new chat"
            )
        return found

    def _hidden(self) -> str | None:
        """What the model remembers and the guard cannot read."""
        if self._run.response_id:
            return f"the response `{self._run.response_id}`"
        if self._is_unread:
            return f"the conversation `{self._run.conversation_id}`"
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
        return any(each and has_calls(each) for each in found)

    def _kinds(self) -> set[Any]:
        return {item.get("type") for item in self._items}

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
        """Whether it is new. With nobody to ask, only a store that has missed no run can tell."""
        config = self._run.config
        model = config.model or agent.model
        model = model if isinstance(model, Model) else config.model_provider.get_model(model)
        untold: list[Any] | None = [] if self._adapter.settings.store.is_durable else None
        if (client := _client_of(model)) is None:
            return untold
        try:
            session = OpenAIConversationsSession(conversation_id=id, openai_client=client)
            return await session.get_items()
        except OpenAIError as error:
            return untold if getattr(error, "status_code", None) in NO_SUCH_ROUTE else None


def _client_of(model: Model, depth: int = 3) -> AsyncOpenAI | None:
    """Under any name, and also inside an application's own model that wraps another."""
    for value in getattr(model, "__dict__", {}).values():
        found = _client_of(value, depth - 1) if depth and isinstance(value, Model) else value
        if isinstance(found, AsyncOpenAI):
            return found
    return None


def names_of(run: Run) -> list[str]:
    """By which a later run will look for this one's conversation."""
    if run.session is not None:
        return [name_of("session", run.session.session_id), *exact_names(run.session)]
    return [name_of("conversation", run.conversation_id)] if run.conversation_id else []


async def _whole(session: Session, context: Context) -> list[Any]:
    takes_context = "wrapper" in inspect.signature(session.get_items).parameters
    return await session.get_items(limit=_ALL, **({"wrapper": context} if takes_context else {}))
