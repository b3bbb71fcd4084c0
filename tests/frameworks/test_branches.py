"""Several runs that go on from one reply, with the fake models on which users test their agents.

A third refund of 40 is over the limit.
"""

import asyncio
import json
from contextlib import closing, nullcontext
from itertools import chain, count, repeat

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from evaluator import Guard, InputError
from evaluator.frameworks.langchain import guard_middleware
from evaluator.frameworks.openai_agents import guard_agent
from evaluator.frameworks.pydantic_ai import GuardCapability
from tests.frameworks.shop import KIM, write_policy

pytestmark = pytest.mark.slow

MAIL, PAY = ("send_email", {"to": KIM}), ("refund", {"amount": 40})


class Chats:
    """`say` gives what the application keeps for the next turn."""

    def __init__(self, guard):
        self.guard, self.ran, self.scripts, self.ids = guard, [], {}, count()
        self.receipt = None  # what a refund returns
        self.hold = None  # the next request waits for this event

        def send_email(to: str):
            """Send a mail."""
            self.ran.append("mail")

        def refund(amount: int):
            """Pay a refund."""
            self.ran.append("pay")
            return self.receipt

        self.agent = self.make([send_email, refund])

    async def turn(self, prompt):
        if hold := self.hold:
            self.hold = None
            await hold.wait()
        step = self.scripts[prompt].pop(0) if self.scripts[prompt] else None
        if isinstance(step, Exception):
            raise step
        return step

    async def say(self, earlier, prompt, *steps, **how):
        self.scripts[prompt] = list(steps)
        return await self.run(earlier, prompt, **how)


class AgentsList(Chats):
    answer_id = None

    def make(self, tools):
        chats = self

        class Fake(agents.Model):
            async def get_response(self, system_instructions, input, *given, **named):
                id = f"c{next(chats.ids)}"
                if step := await chats.turn(system_instructions):
                    call = {"call_id": id, "name": step[0], "arguments": json.dumps(step[1])}
                    item = ResponseFunctionToolCall(type="function_call", id=id, **call)
                else:
                    text = {"type": "output_text", "text": "Done", "annotations": []}
                    said = {"role": "assistant", "status": "completed", "content": [text]}
                    item = ResponseOutputMessage(type="message", id=chats.answer_id or id, **said)
                return agents.ModelResponse([item], agents.Usage(), f"resp_{id}")

            def stream_response(self, *given, **named):
                raise OSError("down")

        tools = [*map(agents.function_tool, tools)]
        agent = agents.Agent(
            "main", model=Fake(), tools=tools, instructions=lambda run, _: run.context["prompt"]
        )
        return guard_agent(agent, self.guard, options=lambda context: context["options"])

    async def run(self, earlier, prompt, **options):
        input = [*(earlier or ()), {"role": "user", "content": prompt}]
        context = {"prompt": prompt, "options": options}
        return (await agents.Runner.run(self.agent, input, context=context)).to_input_list()


class AgentsResponse(AgentsList):
    async def run(self, earlier, prompt, **options):
        how = {"context": {"prompt": prompt, "options": options}, "previous_response_id": earlier}
        return (await agents.Runner.run(self.agent, prompt, **how)).last_response_id


class AgentsSession(AgentsList):
    async def run(self, earlier, prompt, **options):
        context = {"prompt": prompt, "options": options}
        await agents.Runner.run(self.agent, prompt, session=earlier, context=context)


class Pydantic(Chats):
    def make(self, tools):
        async def reply(messages, info):
            step = await self.turn(info.instructions)
            part = ToolCallPart(*step) if step else TextPart("Done")
            return ModelResponse([part], provider_response_id=f"resp_{next(self.ids)}")

        self.model = FunctionModel(reply)
        guard = GuardCapability(self.guard, options=lambda options: options)
        return pydantic_ai.Agent(self.model, tools=tools, capabilities=[guard])

    async def run(self, earlier, prompt, conversation_id=None, **options):
        result = await self.agent.run(
            prompt,
            instructions=prompt,
            deps=options,
            conversation_id=conversation_id,
            message_history=earlier and ModelMessagesTypeAdapter.validate_json(earlier),
        )
        return result.all_messages_json()


class PydanticResponse(Pydantic):
    async def run(self, earlier, prompt, **options):
        settings = {"openai_previous_response_id": earlier}
        how = {"instructions": prompt, "deps": options, "model_settings": settings}
        return (await self.agent.run(prompt, **how)).response.provider_response_id


class LangChain(Chats):
    def make(self, tools):
        chats = self

        class Fake(BaseChatModel):
            _llm_type = property(lambda self: "fake")

            def bind_tools(self, tools, **named):
                return self

            def _generate(self, *given, **named):
                raise OSError("only async")

            async def _agenerate(self, messages, *given, **named):
                step = await chats.turn([m.text for m in messages if m.type == "human"][-1])
                call = step and {"name": step[0], "args": step[1], "id": f"c{next(chats.ids)}"}
                reply = AIMessage("", tool_calls=[call]) if call else AIMessage("Done")
                return ChatResult(generations=[ChatGeneration(message=reply)])

        middleware = guard_middleware(self.guard, options=lambda context: context["options"])
        return create_agent(Fake(), tools, middleware=middleware)

    async def run(self, earlier, prompt, **options):
        input = {"messages": [*(earlier or ()), ("user", prompt)]}
        return (await self.agent.ainvoke(input, context={"options": options}))["messages"]


@pytest.fixture(params=["memory", "sqlite"])
def guard(request, tmp_path):
    store = f"sqlite:///{tmp_path}/guard.sqlite" if request.param == "sqlite" else None
    return Guard.from_file(write_policy(tmp_path), store=store)


@pytest.fixture(params=[AgentsList, AgentsResponse, Pydantic, PydanticResponse, LangChain])
def chats(request, guard):
    return request.param(guard)


def in_a_loop(test):
    def run(chats):
        asyncio.run(test(chats))

    return run


@pytest.mark.parametrize("is_answered", [True, False])
def test_two_users_with_one_opening_are_two_chats(chats, is_answered):
    async def talk():
        opening = await chats.say(None, "Greet the customer")
        chats.hold = hold = asyncio.Event()
        first = asyncio.create_task(chats.say(opening, f"I am {KIM}"))
        while chats.hold:
            await asyncio.sleep(0.001)
        if is_answered:
            hold.set(), await first
        second = await chats.say(opening, "Mail it", MAIL)
        hold.set(), await first
        await chats.say(second, "Mail it now", MAIL)
        assert chats.ran == []
        await chats.say(await first, "Mail it to me", MAIL)
        assert chats.ran == ["mail"]

    asyncio.run(talk())


@in_a_loop
async def test_going_back_undoes_no_call(chats):
    opening = await chats.say(None, "Hello")
    await chats.say(opening, "Refund it", PAY, PAY)
    with pytest.raises(InputError, match="goes back to an earlier reply"):
        await chats.say(opening, "Refund it again", PAY)


@in_a_loop
async def test_a_chat_with_an_id_may_go_back(chats):
    opening = await chats.say(None, "Hello", id="a")
    await chats.say(opening, "Refund it", PAY, PAY, id="a")
    await chats.say(opening, "Refund it again", PAY, id="a")
    assert chats.ran == ["pay"] * 2


@in_a_loop
async def test_a_failed_run_can_be_tried_again_in_other_words(chats):
    opening = await chats.say(None, "Refund it", PAY)
    with pytest.raises(OSError, match="down"):
        await chats.say(opening, "Again", PAY, OSError("down"))
    await chats.say(opening, "Try again", PAY)
    assert chats.ran == ["pay"] * 2


@pytest.mark.parametrize("kind", [AgentsList, Pydantic, LangChain])
def test_an_answer_can_be_made_anew_if_the_history_shows_every_call(kind, guard):
    async def talk(chats):
        paid = await chats.say(None, f"Refund {KIM}", PAY)
        await chats.say(paid, "Thanks")
        await chats.say(paid, "Refund two more, and say so", PAY, PAY, MAIL)
        assert chats.ran == ["pay", "pay", "mail"]

    asyncio.run(talk(kind(guard)))


@pytest.mark.parametrize(
    ("kind", "name"),
    [(AgentsList, "id"), (Pydantic, "id"), (Pydantic, "conversation_id"), (LangChain, "id")],
)
def test_users_with_ids_share_an_opening_and_nothing_else(kind, name, guard):
    async def talk(chats):
        opening = await chats.say(None, "Greet the customer")
        for user, prompt in (("a", f"I am {KIM}"), ("b", "Hello")):
            await chats.say(opening, prompt, PAY, **{name: user})
            last = await chats.say(opening, f"{prompt}!", **{name: user})
            await chats.say(last, "Go on", MAIL, PAY, PAY, **{name: user})
        assert chats.ran == ["pay", "mail", "pay", "pay", "pay"]

    asyncio.run(talk(kind(guard)))


def test_a_call_does_not_stand_for_an_earlier_one_with_its_id(guard):
    async def talk(chats):
        chats.ids = repeat(0)
        paid = await chats.say(None, "Refund it", PAY, PAY)
        await chats.say(paid, "Thanks")
        with pytest.raises(InputError, match="goes back to an earlier reply"):
            await chats.say(paid[-3:], "Once more", PAY)

    asyncio.run(talk(LangChain(guard)))


@pytest.mark.parametrize("kind", [AgentsList, LangChain])
def test_a_denied_call_does_not_stand_for_one_that_ran_with_its_id(kind, guard):
    async def talk(chats):
        chats.ids = chain([0, 1, 0], count(2))
        paid = await chats.say(await chats.say(None, "Refund it", PAY), "Mail it", MAIL)
        await chats.say(paid, "Thanks")
        with pytest.raises(InputError, match="goes back to an earlier reply"):
            await chats.say(paid[-3:], "Twice more", PAY, PAY)
        await chats.say(paid, "Twice more", PAY, PAY)
        assert chats.ran == ["pay"] * 2

    asyncio.run(talk(kind(guard)))


def test_a_result_that_reads_like_an_error_shows_its_call(guard):
    async def talk(chats):
        chats.receipt = "An error occurred while printing the receipt"
        paid = await chats.say(None, "Refund it", PAY)
        await chats.say(paid, "Thanks")
        await chats.say(paid, "Twice more", PAY, PAY)
        assert chats.ran == ["pay"] * 2

    asyncio.run(talk(AgentsList(guard)))


def test_examples_from_an_unguarded_run_join_no_chats(guard):
    async def talk(chats):
        chats.scripts["Example"] = []
        example = await pydantic_ai.Agent(chats.model).run("Hello", instructions="Example")
        await chats.say(example.all_messages_json(), f"I am {KIM}", PAY, PAY)
        await chats.say(example.all_messages_json(), "Mail it", MAIL, PAY)
        assert chats.ran == ["pay"] * 3

    asyncio.run(talk(Pydantic(guard)))


def test_a_model_that_repeats_an_answers_id_keeps_chats_apart(guard):
    async def talk(chats):
        chats.answer_id = "msg_1"
        lists = [await chats.say(None, "Refund it", PAY) for _ in range(2)]
        for _ in range(2):
            lists = [await chats.say(each, "Again", PAY) for each in lists]
        assert chats.ran == ["pay"] * 4

    asyncio.run(talk(AgentsList(guard)))


@pytest.fixture
def sessions():
    with closing(agents.SQLiteSession("a")) as first, closing(agents.SQLiteSession("b")) as second:
        yield first, second


def test_a_copy_of_a_session_is_another_chat(guard, sessions):
    async def talk(chats, first, second):
        await chats.say(first, "Hello")
        await second.add_items(await first.get_items())
        await chats.say(second, f"I am {KIM}")
        await chats.say(first, "Mail it", MAIL)
        assert chats.ran == []

    asyncio.run(talk(AgentsSession(guard), *sessions))


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_copy_of_a_session_loses_no_call_whose_id_was_used_again(guard, sessions, is_cut):
    async def talk(chats, first, second):
        chats.ids = chain([0, 1, 0], count(2))
        await chats.say(first, "Refund it", PAY)
        await chats.say(first, "Once more", PAY)
        await second.add_items(await first.get_items(limit=4 if is_cut else None))
        with pytest.raises(InputError, match="goes back") if is_cut else nullcontext():
            await chats.say(second, "And again", PAY)
        assert chats.ran == ["pay"] * 2

    asyncio.run(talk(AgentsSession(guard), *sessions))


@pytest.mark.parametrize("how", ["run_stream", "metadata", "provider_details"])
def test_an_opening_is_known_however_it_was_kept(guard, how):
    async def stream(messages, info):
        yield "Done"

    async def talk(chats):
        model = FunctionModel(stream_function=stream)
        history = None
        for _ in range(1 if how == "provider_details" else 2):
            options = {"deps": {}, "model": model, "message_history": history}
            async with chats.agent.run_stream("Greet the customer", **options) as result:
                await result.get_output()
                history = result.all_messages()
        for message in history:
            if hasattr(message, how):
                setattr(message, how, None)
        opening = ModelMessagesTypeAdapter.dump_json(history)
        first = await chats.say(opening, f"I am {KIM}")
        await chats.say(opening, "Mail it", MAIL)
        await chats.say(first, "Mail it to me", MAIL)
        assert chats.ran == ["mail"]

    asyncio.run(talk(Pydantic(guard)))


def test_a_turn_that_fails_after_its_approval_can_be_tried_again(guard):
    async def talk(chats):
        opening = await chats.say(None, "Hello")
        chats.scripts["Pay"] = [("refund", {"amount": 60}), OSError("down")]
        how = {"context": {"prompt": "Pay", "options": {}}, "previous_response_id": opening}
        state = (await agents.Runner.run(chats.agent, "Pay", **how)).to_state()
        state.approve(*state.get_interruptions())
        with pytest.raises(OSError, match="down"):
            await agents.Runner.run(chats.agent, state)
        await chats.say(opening, "Try again", PAY, PAY)
        assert chats.ran == ["pay"] * 2

    asyncio.run(talk(AgentsResponse(guard)))


def test_a_failed_stream_can_be_tried_again(guard):
    async def talk(chats):
        paid = await chats.say(None, "Refund it", PAY, PAY)
        how = {"context": {"prompt": "", "options": {}}, "previous_response_id": paid}
        with pytest.raises(OSError, match="down"):
            [_ async for _ in agents.Runner.run_streamed(chats.agent, "Go", **how).stream_events()]
        await chats.say(paid, "Again", PAY)
        assert chats.ran == ["pay"] * 2

    asyncio.run(talk(AgentsResponse(guard)))
