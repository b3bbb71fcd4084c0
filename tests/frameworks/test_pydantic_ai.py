import asyncio

import pytest
from pydantic_ai import (
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    ModelRetry,
    RunContext,
    Tool,
    ToolDefinition,
    ToolFailed,
    ToolReturn,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest

from evaluator import InputError
from evaluator.frameworks.inventory import tool_definitions
from evaluator.guard.conversation import ACTIVE
from tests.frameworks.shop import ADVICE, EVIL, INJECTION, KIM, REDACTING
from tests.frameworks.test_every_framework import PROMPT, READ, TO_EVIL, TO_KIM, logged, refunds

PAUSING = [str, DeferredToolRequests]


@pytest.fixture
def framework():
    return "pydantic_ai"


def reading_with(app, read_ticket):
    others = app.tools()[1:]
    app.tools = lambda: [read_ticket, *others]


@pytest.mark.parametrize(
    "outcome", [ToolReturn("Read", content=INJECTION), ModelRetry(INJECTION), ToolFailed(INJECTION)]
)
def test_whatever_a_tool_tells_the_model_is_observed_and_redacted(make_app, model, outcome):
    def read_ticket(ctx: RunContext, id: str):
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    app = make_app(guard=REDACTING)
    reading_with(app, read_ticket)
    model.will([READ])
    app.run(PROMPT)
    assert "Where is my order?" in model.saw() and EVIL not in model.saw()
    (output,) = logged(app, "output", "output")
    assert INJECTION in output


def test_retry_feedback_is_not_the_users(app, model):
    agent = app.agent("main")

    @agent.output_validator
    def again(output: str):
        if output == "First":
            raise ModelRetry(INJECTION)
        return output

    model.will("First", [TO_EVIL, TO_KIM])
    agent.run_sync(PROMPT)
    assert app.ran("send_email") == [KIM] and INJECTION in logged(app, "output", "output")[0]


def test_the_prompt_may_end_the_history(app, model):
    model.will([TO_KIM])
    app.main().run_sync(message_history=[ModelRequest.user_text_prompt(PROMPT)])
    assert app.ran("send_email") == [KIM] and ACTIVE.get() is None


def test_a_handler_of_deferred_calls_answers(app, model):
    handler = HandleDeferredToolCalls(lambda ctx, asks: asks.build_results(approve_all=True))
    model.will(refunds(60))
    app.agent("main", others=[handler]).run_sync(PROMPT)
    assert app.ran("refund") == [60]


def test_the_tools_own_approval_lifts_no_denial(app, model):
    send = Tool(app.tools()[1], requires_approval=True)
    app.tools = lambda: [send]
    model.will([TO_EVIL, TO_KIM])
    assert app.run(PROMPT) == [TO_KIM]
    app.answer(True)
    assert app.ran("send_email") == [KIM] and ADVICE in model.saw()


def test_the_late_result_of_a_deferred_call_is_observed(app, model):
    def read_ticket(id: str):
        raise CallDeferred

    reading_with(app, read_ticket)
    model.will([READ])
    first = app.main().run_sync(PROMPT)
    results = DeferredToolResults(calls={first.output.calls[0].tool_call_id: INJECTION})
    app.main().run_sync(message_history=first.all_messages(), deferred_tool_results=results)
    assert logged(app, "output", "tool") == ["read_ticket"]
    assert logged(app, "output", "output") == [INJECTION]


def test_an_external_tool_and_an_output_function_are_refused(app, model):
    external = ExternalToolset([ToolDefinition(name="open_page")])
    with pytest.raises(InputError, match="`open_page` cannot be guarded"):
        app.agent("main", toolsets=[external], output_type=PAUSING).run_sync(PROMPT)
    model.will([("final_result", {"to": EVIL})])
    with pytest.raises(InputError, match="`send_email` cannot be guarded"):
        app.agent("main", output_type=app.tools()[1]).run_sync(PROMPT)
    assert app.ran("send_email") == []


def test_each_run_leaves_one_copy_of_the_state(app, model):
    model.will([READ], [TO_KIM], "Sent", [READ])
    app.run(PROMPT), app.run("Again")
    assert len(app.stored()) == 2


@pytest.mark.slow
def test_a_history_that_the_agent_trims_keeps_the_conversation(make_app, model):
    model.will(refunds(50), "Refunded", refunds(50), "Refunded", refunds(1))
    for prompt in ("One", "Two", "Three"):
        (app := make_app()).run(prompt, summarise=True)
    assert app.ran("refund") == [50, 50] and "No more refunds" in str(model.requests)


def test_new_messages_are_enough_to_keep(make_app, model):
    model.will(refunds(60), "Refunded", refunds(41))
    first = make_app().main().run_sync(PROMPT)
    kept, answers = first.all_messages_json(), first.output.build_results(approve_all=True)
    load = ModelMessagesTypeAdapter.validate_json
    second = make_app().main().run_sync(message_history=load(kept), deferred_tool_results=answers)
    (app := make_app()).main().run_sync("More", message_history=load(kept) + second.new_messages())
    assert app.ran("refund") == [60]


def test_damaged_state_is_an_error(app, model):
    app.run(PROMPT)
    history = app.history()
    reserved = history[-1].metadata["__pydantic_ai__"]
    reserved["policyeval"] = reserved["policyeval"].replace(KIM, EVIL)
    with pytest.raises(InputError, match="damaged"):
        app.main().run_sync("Go on", message_history=history)


def test_tools_are_listed_under_the_names_that_the_model_sees(app):
    toolset = FunctionToolset(app.tools()[:1]).prefixed("crm")
    names = [each["name"] for each in tool_definitions(app.agent("main", toolsets=[toolset]))]
    assert names == ["read_ticket", "send_email", "refund", "close_account", "crm_read_ticket"]


def test_a_structured_answer_is_no_output(app, model):
    agent = app.agent("main", output_type=int)
    model.will(*[[("final_result", {"response": 1})]] * 2)
    agent.run_sync("Again", message_history=agent.run_sync(PROMPT).all_messages())
    assert logged(app, "output", "tool") == [] and logged(app, "user", "text") == ["Again"]


def test_a_run_beside_an_open_stream_is_another_conversation(app):
    async def run(agent):
        async with agent.run_stream(PROMPT):
            await agent.run("Hello")

    asyncio.run(run(app.main()))
    assert logged(app, "start", "prompt") == [PROMPT, "Hello"]
