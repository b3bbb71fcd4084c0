"""Find the conversation that a new run goes on with, or refuse a run whose history is hidden."""

import inspect
from asyncio import to_thread
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from agents import Agent, Model, OpenAIConversationsSession, Session
from openai import AsyncOpenAI, OpenAIError

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.chats import CONVERSATION, GIVE_AN_ID, NO_SUCH_ROUTE, RESPONSE, ChatFinder
from evaluator.frameworks.openai_agents.items import reply_names, shown_in
from evaluator.frameworks.openai_agents.runs import Context, Run
from evaluator.frameworks.turns import calls_tried, shows_every_call
from evaluator.guard.chats.index import ConversationIndex, Entry, name_of
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.shown import typed_texts
from evaluator.store.base import StoreError, new_key
from evaluator.trace.events import Event

_ALL = 2**31 - 1  # None would mean the session's own limit
_USE_A_STORE = "give the guard a `store` that all processes share"
_SESSION_KEYS = WeakKeyDictionary[Session, str]()


class History(ChatFinder):
    """What came before a run. `kept` is what `kept_items` gave."""

    def __init__(
        self, adapter: Adapter, run: Run, context: Context, kept: list[Any] | None
    ) -> None:
        self._run, self._kept, self._turn_input = run, kept or [], context.turn_input
        self._is_unread = kept is None or bool(run.conversation_id and run.session is not None)
        self._items: list[Any] = [*self._kept, *context.turn_input]
        self._kinds = {item.get("type") for item in self._items}
        # A session that was cleared begins a new chat. The SDK may have added the input by now.
        self._is_empty = max(len(self._kept), len(context.turn_input)) <= len(input := run.input)
        is_asked = input and input[-1].get("role") == "user"
        message = typed_texts(input[-1].get("content")) if is_asked else None
        chat = None if run.session is None else _shared_name(run.session)
        super().__init__(adapter, message, shown_in(self._items), chat=chat)

    def _find(self) -> ConversationHandle | None:
        """With an `id`, no other conversation counts."""
        if self._is_named:
            found = self._by_id(self._id)
        else:
            found = self._by_provider_id() or self._by_session() or self._by_reply()
        if found or self._is_branch:
            return found
        if hidden := self._hidden():
            self._adapter.history_lost(f"the guard does not know {hidden}", _USE_A_STORE)
        if not self._is_named and self._may_be_known():
            self._adapter.history_lost("this session may be another with the same id", GIVE_AN_ID)
        return None

    def _by_provider_id(self) -> ConversationHandle | None:
        if id := self._run.conversation_id:
            return self._by_provider(CONVERSATION, id)
        return self._by_provider(RESPONSE, id) if (id := self._run.response_id) else None

    def _by_session(self) -> ConversationHandle | None:
        if (session := self._run.session) is None or self._is_empty:
            return None
        for name in _exact_names(session):
            if (entries := self._index.find(name)) and (found := self._by_entry(entries[-1])):
                return found
        entries = self._index.find(_shared_name(session))
        is_compacted = "compaction" in self._kinds and not reply_names(self._kept)
        return self._by_entry(entries[0]) if is_compacted and len(entries) == 1 else None

    def _by_reply(self) -> ConversationHandle | None:
        """A provider that repeats its ids may have given two chats a reply. Earlier ones tell."""
        entries: list[Entry] = []
        for name in reversed(reply_names(self._items)):
            if found := self._index.find(name):
                keys = {each.key for each in found}
                entries = [each for each in entries or found if each.key in keys]
                if not entries:
                    break
                if len(entries) == 1:
                    return self._go_on(self._by_entry(entries[0]), entries[0].position)
        return None

    def _shows_every_call(self, events: Sequence[Event]) -> bool:
        """The input repeats a session's items, so together they would show each call twice."""
        histories = map(shown_in, (self._kept, self._turn_input))
        return any(shows_every_call(history, events) for history in histories)

    def _hidden(self) -> str | None:
        """What the model remembers and the guard cannot read."""
        if self._run.response_id:
            return f"the response `{self._run.response_id}`"
        if self._is_unread:
            return f"the conversation `{self._run.conversation_id}`"
        kinds = self._kinds & {"compaction", "item_reference"}
        return f"what an item of the type `{min(kinds)}` stands for" if kinds else None

    def _may_be_known(self) -> bool:
        """Its items may be a summary of the chat that had its id."""
        if (session := self._run.session) is None or self._is_empty:
            return False
        if reply_names(self._kept) or "function_call" in self._kinds:
            return False
        found = (self._by_id(each.id, each.key) for each in self._index.find(_shared_name(session)))
        return any(each and calls_tried(each.events) for each in found)


async def kept_items(
    adapter: Adapter, run: Run, context: Context, agent: Agent[Any]
) -> list[Any] | None:
    """By the session or the provider, however little the model gets. None if they stay unread."""
    if (session := run.session) is not None:
        takes_context = "wrapper" in inspect.signature(session.get_items).parameters
        more = {"wrapper": context} if takes_context else {}
        return await session.get_items(limit=_ALL, **more)
    if not (id := run.conversation_id):
        return []
    # Without a store, another process may have gone on with it.
    index, is_durable = ConversationIndex(adapter.settings), adapter.settings.store.is_durable
    with suppress(StoreError):  # finding the conversation will meet that too
        if is_durable and any(await to_thread(index.find, name_of(CONVERSATION, id))):
            return None
    # With nobody to ask, only a store that has missed no run can tell that it is new.
    return await _ask_provider(run, agent, id, untold=[] if is_durable else None)


async def _ask_provider(
    run: Run, agent: Agent[Any], id: str, untold: list[Any] | None
) -> list[Any] | None:
    model = run.config.model or agent.model
    model = model if isinstance(model, Model) else run.config.model_provider.get_model(model)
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
        return [_shared_name(run.session), *_exact_names(run.session)]
    return [name_of(CONVERSATION, run.conversation_id)] if run.conversation_id else []


def _shared_name(session: Session) -> str:
    return name_of("session", session.session_id)


def _exact_names(session: Session) -> list[str]:
    """An id is not enough: two users' sessions can have the same, in two databases."""
    while (inner := getattr(session, "underlying_session", None)) is not None:
        session = inner
    if str(path := getattr(session, "db_path", ":memory:")) != ":memory:":
        table = getattr(session, "messages_table", None)
        return [name_of("file", Path(path).resolve(), table, session.session_id)]
    with suppress(TypeError):  # it cannot be hashed
        return [name_of("object", _SESSION_KEYS.setdefault(session, new_key()), session.session_id)]
    return []
