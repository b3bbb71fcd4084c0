"""How a run of the Agents SDK finds its chat. A third refund of 40 is over the limit."""

import asyncio
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from agents import Model, RunConfig, RunContextWrapper, Runner, SessionSettings, SQLiteSession
from agents.run import ModelInputData

from evaluator import InputError
from evaluator.frameworks.openai_agents import guard_agent
from evaluator.store.base import CONVERSATION, TENANT
from evaluator.store.urls import open_store
from tests.frameworks.shop import KIM
from tests.frameworks.test_every_framework import PROMPT, RETOLD, TO_EVIL, TO_KIM, logged, refunds

COMPACTION = {"type": "compaction", "id": "cmp_1", "encrypted_content": "opaque"}
TRIMS = {
    "limit": RunConfig(session_settings=SessionSettings(limit=2)),
    "callback": RunConfig(session_input_callback=lambda history, new: new),
    "filter": RunConfig(
        call_model_input_filter=lambda data: ModelInputData(data.model_data.input[-2:], None)
    ),
}


@pytest.fixture
def framework():
    return "openai_agents"


@pytest.fixture
def session(tmp_path):
    with ExitStack() as stack:
        yield lambda file="s.db": stack.enter_context(
            closing(SQLiteSession("t", tmp_path / file if file else ":memory:"))
        )


def user(text):
    return {"role": "user", "content": text}


def rewrite(session, *items):
    asyncio.run(session.clear_session())
    asyncio.run(session.add_items(list(items)))
    return session


def agent(app):
    """One for each app, since a client is slow to make."""
    if not hasattr(app, "only"):
        app.only = guard_agent(app.agent("main"), app.guard, **app.options)
    return app.only


def pay(app, model, input="Refund it", *more, **options):
    model.will([*refunds(40), *more], "Refunded")
    return Runner.run_sync(agent(app), input, **options)


def next_turn(way, last, session):
    """The input and the options."""
    if way in ("response", "auto"):
        id = last and last.last_response_id
        return [], {"previous_response_id": id, "auto_previous_response_id": way == "auto"}
    if way == "conversation":
        return [], {"conversation_id": "conv_1"}
    if way == "list":
        return last.to_input_list()[-1:] if last else [], {}
    if way in ("compaction", "summary") and last:
        rewrite(session, COMPACTION if way == "compaction" else user("They had a refund."))
    return [], {"session": session, "run_config": TRIMS.get(way)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "has_store"),
    [(way, False) for way in ("response", "auto", "conversation", "list", "summary", *TRIMS)]
    + [(way, True) for way in ("response", "conversation", "compaction")],
)
def test_the_history_goes_on(make_app, model, session, tmp_path, way, has_store):
    app, last, model.conversations["conv_1"] = make_app(), None, []
    for prompt, more in ((PROMPT, []), ("Again", []), ("Again", [TO_KIM])):
        if has_store:  # as in another process
            app = make_app(guard={"store": f"sqlite:///{tmp_path}/guard.sqlite"})
        earlier, options = next_turn(way, last, session())
        last = pay(app, model, [*earlier, user(prompt)], *more, **options)
    assert app.ran("refund") == [40, 40] and app.ran("send_email") == [KIM]
    assert logged(app, "start", "prompt") == [PROMPT]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["response", "conversation", "compaction"])
def test_a_hidden_history_that_is_not_found_refuses_the_run(make_app, model, session, way):
    model.conversations["conv_1"] = []
    last = pay(make_app(), model, **next_turn(way, None, session())[1])
    model.conversations.clear()
    options = next_turn(way, last, session())[1]
    with pytest.raises(InputError, match="the policy reads the history, and the guard does not"):
        Runner.run_sync(agent(make_app()), "Again", **options)
    assert len(model.requests) == 2
    pay(app := make_app(allow_lost_history=True), model, **options)
    assert app.ran("refund") == [40, 40]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["conversation", "limit", "callback"])
def test_a_history_that_is_not_found_is_read_whole(make_app, model, session, way):
    model.reuses_ids, items = way != "conversation", model.conversations.setdefault("conv_1", [])
    for _ in range(3):
        last = pay(app := make_app(), model, **next_turn(way, None, session())[1])
        items += last.to_input_list()[1:]
    assert app.ran("refund") == [40, 40]


def test_a_deleted_conversation_is_no_empty_one(make_app, model, session, tmp_path):
    url = f"sqlite:///{tmp_path}/guard.sqlite"
    pay(make_app(guard={"store": url}), model, session=session())
    with closing(open_store(url)) as store:
        assert store.delete(next(store.streams(TENANT, CONVERSATION)).stream)
    with pytest.raises(InputError, match="has been deleted"):
        pay(make_app(guard={"store": url}), model, session=session())


@pytest.mark.slow
@pytest.mark.parametrize("files", [("a.db", "b.db"), (None, None)])
def test_two_sessions_with_one_id_are_two_chats(app, model, session, files):
    model.reuses_ids, sessions = True, [*map(session, files)]
    for each in sessions * 3:
        pay(app, model, session=each)
    assert app.ran("refund") == [40] * 4 and len(logged(app, "start", "prompt")) == 2


def test_two_lists_with_the_same_words_are_two_chats(app, model):
    app.uses_responses = False
    chats = [pay(app, model).to_input_list() for _ in range(2)]
    for _ in range(2):
        chats = [pay(app, model, [*chat, user("Again")]).to_input_list() for chat in chats]
    assert app.ran("refund") == [40] * 4 and len(logged(app, "start", "prompt")) == 2


def test_a_summary_under_a_known_id_is_not_guessed_at(app, model, session):
    pay(app, model, session=session(None))
    with pytest.raises(InputError, match="may be another with the same id"):
        pay(app, model, session=rewrite(session(None), user("They had a refund.")))


def test_a_compacted_session_is_known_by_an_id_that_only_one_chat_has(app, model, session):
    pay(app, model, PROMPT, *refunds(40), session=session(None))
    pay(app, model, session=rewrite(session(None), COMPACTION))
    assert app.ran("refund") == [40, 40]


def test_a_cleared_session_is_a_new_chat(app, model, session):
    pay(app, model, PROMPT, *refunds(40), session=session())
    pay(app, model, "Refund it", TO_KIM, session=rewrite(session()))
    pay(app, model, "Again", *refunds(40), session=rewrite(session(), COMPACTION))
    assert app.ran("refund") == [40] * 4 and app.ran("send_email") == []


def test_a_context_that_is_used_again_joins_no_chats(app, model):
    context = RunContextWrapper(None)
    pay(app, model, PROMPT, *refunds(40), context=context)
    pay(app, model, "Refund it", TO_KIM, context=context)
    assert app.ran("refund") == [40] * 3 and app.ran("send_email") == []


@pytest.mark.parametrize("has_id", [False, True])
def test_going_back_undoes_no_call(make_app, model, has_id):
    app = make_app(options=lambda context: {"id": "chat"} if has_id else {})
    first = pay(app, model).last_response_id
    pay(app, model, previous_response_id=first)
    with ExitStack() as stack:
        if not has_id:
            stack.enter_context(pytest.raises(InputError, match="goes back to an earlier reply"))
        pay(app, model, previous_response_id=first)
    assert app.ran("refund") == [40, 40]


def test_a_run_that_failed_can_be_tried_again(app, model):
    first = pay(app, model).last_response_id
    model.will(refunds(40), [("no_such_tool", {})])
    with pytest.raises(Exception, match="no_such_tool"):
        Runner.run_sync(agent(app), "Again", previous_response_id=first)
    pay(app, model, previous_response_id=first)
    assert app.ran("refund") == [40, 40]


def test_only_the_runs_own_input_is_the_users(app, model, session):
    model.will([TO_EVIL], "Done", [TO_EVIL])
    Runner.run_sync(agent(app), [], session=rewrite(session(), user(RETOLD)))
    config = RunConfig(session_input_callback=lambda history, new: [*new, user(RETOLD)])
    Runner.run_sync(agent(app), "Go on", session=session(), run_config=config)
    assert app.ran("send_email") == [] and logged(app, "output", "output") == [RETOLD]
    assert logged(app, "start", "prompt") == [""]


class Wrapping(Model):
    def __init__(self, inner):
        self.inner = inner

    async def get_response(self, *given, **named):
        return await self.inner.get_response(*given, **named)

    def stream_response(self, *given, **named):
        return self.inner.stream_response(*given, **named)


def test_a_model_of_ones_own_is_asked_through_the_one_that_it_wraps(app, model):
    agent(app).model, model.conversations["conv_1"] = Wrapping(agent(app).model), []
    for _ in range(3):
        pay(app, model, conversation_id="conv_1")
    assert app.ran("refund") == [40, 40]


def test_with_nobody_to_ask_only_a_store_knows_a_new_conversation(make_app, model, tmp_path):
    def without_a_client(app):
        agent(app).model = Wrapping(SimpleNamespace(get_response=agent(app).model.get_response))
        return app

    app = without_a_client(make_app(guard={"store": f"sqlite:///{tmp_path}/guard.sqlite"}))
    for _ in range(3):
        pay(app, model, conversation_id="conv_1")
    assert app.ran("refund") == [40, 40]
    with pytest.raises(InputError, match="does not know the conversation `conv_1`"):
        pay(without_a_client(make_app()), model, conversation_id="conv_1")


def test_another_id_does_not_empty_a_providers_conversation(make_app, model, tmp_path):
    store, model.conversations["conv_1"] = f"sqlite:///{tmp_path}/guard.sqlite", []
    app = make_app(guard={"store": store}, options=lambda id: {"id": id})
    pay(app, model, conversation_id="conv_1", context="a")
    with pytest.raises(InputError, match="does not know the conversation `conv_1`"):
        pay(app, model, conversation_id="conv_1", context="b")
