"""A customer may refund 100 over all chats. A call counts once, however often it is retold."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, convert_to_openai_messages

from evaluator import Guard
from evaluator.frameworks.langchain import guard_middleware
from tests.frameworks.shop import write_policy
from tests.frameworks.test_branches import PAY, AgentsList, Pydantic

CUSTOMER = {"attributes": {"role": "a"}}
ONLY_THE_LIMIT = """
permit (principal, action, resource);
forbid (principal, action == Action::"refund", resource)
when { context.past.refunded.sum_after.greaterThan(decimal("100.0")) };
"""


@pytest.fixture
def policy(tmp_path):
    path, tracker = write_policy(tmp_path), tmp_path / "tables/trackers/refunded.cedar"
    tracker.write_text('@per("principal.role") ' + tracker.read_text())
    return path


@pytest.fixture
def guard(policy, tmp_path):
    return Guard.from_file(policy, store=f"sqlite:///{tmp_path}/guard.sqlite")


def assert_left(guard, amount):
    chat = guard.conversation("Refund it", **CUSTOMER)
    assert not chat.check("refund", {"amount": amount + 1})
    assert chat.check("refund", {"amount": amount})


@pytest.mark.parametrize("kind", [AgentsList, Pydantic])
def test_an_edited_message_counts_no_call_again(kind, guard):
    async def talk(chats):
        paid = await chats.say(None, "Refund it", PAY, **CUSTOMER)
        await chats.say(paid, "Thanks", **CUSTOMER)
        await chats.say(paid, "One more", PAY, **CUSTOMER)
        assert chats.ran == ["pay"] * 2

    asyncio.run(talk(kind(guard)))
    assert_left(guard, 20)


class Replies(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@pytest.mark.parametrize("was_guarded", [True, False])
def test_a_history_of_plain_dicts_counts_each_call_once(guard, was_guarded):
    def refund(amount: int):
        """Refund."""
        return "Refunded"

    def say(earlier, *replies, is_guarded=True):
        middleware = guard_middleware(guard, options=lambda _: CUSTOMER) if is_guarded else ()
        agent = create_agent(Replies(messages=iter(replies)), [refund], middleware=middleware)
        state = agent.invoke({"messages": [*earlier, {"role": "user", "content": "Go on"}]})
        return convert_to_openai_messages(state["messages"])

    pay = AIMessage("", tool_calls=[{"name": "refund", "args": {"amount": 30}, "id": "c1"}])
    history = say([], pay, "Done", is_guarded=was_guarded)
    for turn in range(3):
        history = say(history, f"Answer {turn}")
    pay = AIMessage("", tool_calls=[{"name": "refund", "args": {"amount": 30}, "id": "c2"}])
    say(say(history, pay, "Done again"), "Bye")
    assert_left(guard, 40)


@pytest.mark.parametrize("has_store", [True, False])
def test_a_stored_limit_needs_no_calls_in_the_history(make_app, model, tmp_path, has_store):
    tracker = tmp_path / "tables/trackers/refunded.cedar"
    tracker.write_text('@per("principal.role") ' + tracker.read_text())
    (tmp_path / "policy.cedar").write_text(ONLY_THE_LIMIT)
    store = f"sqlite:///{tmp_path}/guard.sqlite" if has_store else None
    app = make_app(guard={"store": store}, options=lambda context: CUSTOMER)
    model.will([PAY, PAY], "Refunded", [PAY, ("refund", {"amount": 20})])
    app.run_after([], "Refund them")
    app.run_after([("user", "Refund them"), ("assistant", "Refunded")], "More")
    assert app.ran("refund") == [20, 40, 40]
    app.audit_log.write_text("")  # the fixture replays each conversation alone
