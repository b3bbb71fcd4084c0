import asyncio
import json
import sys
from pathlib import Path

import pytest
from agents import (
    Agent,
    AgentHooks,
    ModelSettings,
    RunConfig,
    RunHooks,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    handoff,
    tool_input_guardrail,
    tool_output_guardrail,
)
from agents.mcp import MCPServerStdio
from agents.realtime import RealtimeAgent
from agents.run import AgentRunner
from pydantic import BaseModel, Field

from evaluator import InputError
from evaluator.frameworks.inventory import tool_definitions
from evaluator.frameworks.openai_agents import guard_agent
from tests.frameworks.shop import ADVICE, EVIL, INJECTION, KIM
from tests.frameworks.test_every_framework import (
    PROMPT,
    READ,
    RETOLD,
    TO_EVIL,
    TO_KIM,
    logged,
    refunds,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def framework():
    return "openai_agents"


def agent_with(app, *tools, **more):
    return guard_agent(Agent("main", model=app.model("main"), tools=list(tools), **more), app.guard)


def approved(agent, result, config=None, **how):
    state = result.to_state()
    for interruption in state.get_interruptions():
        state.approve(interruption, **how)
    return Runner.run_sync(agent, state, run_config=config)


def test_a_clone_and_a_later_tool_are_guarded_and_hooks_still_run(app, model):
    seen = []

    class Hooks(AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            seen.append(tool.name)

        async def on_llm_end(self, context, agent, response):
            seen.append("reply")

    clone = agent_with(app).clone(name="other", hooks=Hooks())
    clone.tools.append(function_tool(app.tools()[1]))
    model.will([TO_EVIL, TO_KIM])
    Runner.run_sync(clone, PROMPT)
    assert app.ran("send_email") == [KIM] and seen == ["reply", "send_email", "reply"]
    assert logged(app, "call", "agent") == ["other", "other"]


def test_an_agent_that_is_guarded_again_takes_the_new_options(app, model):
    agent = guard_agent(app.main(), app.guard, options=lambda context: {"id": "ours"})
    model.will([TO_EVIL, TO_KIM])
    Runner.run_sync(agent, PROMPT)
    assert app.ran("send_email") == [KIM] and logged(app, "call", "conversation") == ["ours"] * 2
    with pytest.raises(InputError, match="by another policy"):
        guard_agent(agent, type(app.guard).from_file("allow_all"))


def test_the_tools_of_an_mcp_server_are_guarded_and_listed(app, model):
    script = Path(__file__).with_name("server.py")
    parameters = {"command": sys.executable, "args": [str(script)]}
    server = MCPServerStdio(parameters, client_session_timeout_seconds=120)
    agent = agent_with(app, mcp_servers=[server])

    async def run():
        async with server:
            await Runner.run(agent, PROMPT)

    model.will([TO_EVIL, TO_KIM], [("send_email", {"to": KIM, "bcc": KIM})])
    asyncio.run(run())
    assert ADVICE in model.saw() and len(outputs := logged(app, "output", "output")) == 2
    assert [bool(each) for each in logged(app, "output", "failed")] == [False, True]
    assert f"delivered to {KIM}" in outputs[0]
    assert [each["name"] for each in tool_definitions(agent)] == ["send_email"]


@pytest.mark.parametrize("early", [False, True])
def test_the_tools_own_approval_lifts_no_denial(app, model, early):
    config = RunConfig(tool_execution={"pre_approval_tool_input_guardrails": early})
    agent = agent_with(app, function_tool(app.tools()[1], needs_approval=True))
    model.will([TO_EVIL, TO_KIM])
    result = Runner.run_sync(agent, PROMPT, run_config=config)
    assert len(result.interruptions) == 2 and app.ran("send_email") == []
    approved(agent, result, config)
    assert app.ran("send_email") == [KIM] and ADVICE in model.saw()
    assert logged(app, "output", "output") == ["sent"]


def test_always_approve_answers_no_later_question(app, model):
    policy = app.folder / "policy.cedar"
    policy.write_text(policy.read_text().replace('"100.0"', '"500.0"'))
    app = type(app)(app.folder, app.url)
    model.will(refunds(60), refunds(70))
    agent = app.main()
    approved(agent, Runner.run_sync(agent, PROMPT), always_approve=True)
    assert app.ran("refund") == [60] and "nobody can be asked" in model.saw()


def test_a_default_is_judged_and_asks_nobody(app, model):
    @function_tool(strict_mode=False)
    def send_email(to: str, bcc: str = KIM):
        return "sent"

    model.will([TO_KIM])
    assert Runner.run_sync(agent_with(app, send_email), PROMPT).interruptions == []
    assert logged(app, "output", "args") == [{"to": KIM, "bcc": KIM}]


def test_the_tools_own_output_guardrail_still_runs(app, model):
    @tool_output_guardrail
    def withhold(data):
        return ToolGuardrailFunctionOutput.reject_content("withheld")

    model.will([READ])
    read = function_tool(app.tools()[0], tool_output_guardrails=[withhold])
    Runner.run_sync(agent_with(app, read), PROMPT)
    assert "withheld" in model.saw() and logged(app, "output", "output") == [INJECTION, "withheld"]


def test_a_call_that_the_tools_own_guardrail_stops_is_cancelled(app, model):
    @tool_input_guardrail
    def not_45(data):
        verdict = ToolGuardrailFunctionOutput
        return (
            verdict.reject_content("no") if "45" in data.context.tool_arguments else verdict.allow()
        )

    model.will(refunds(45), refunds(50), refunds(50))
    refund = function_tool(app.tools()[2], tool_input_guardrails=[not_45])
    Runner.run_sync(agent_with(app, refund), PROMPT)
    assert app.ran("refund") == [50, 50] and len(logged(app, "cancel", "id")) == 1


def test_a_denial_in_the_session_does_not_count(app, model):
    model.will(refunds(101), "Denied", refunds(101), "Denied", refunds(50))
    app.run("Refund it"), app.run("Again"), app.run("Less")
    assert app.ran("refund") == [50] and logged(app, "output", "args").count({"amount": 101}) == 0


def test_a_handoff_with_arguments_is_a_call(app, model):
    class Mail(BaseModel):
        to: str

    sent = []
    transfer = handoff(
        app.agent("mailer"),
        tool_name_override="send_email",
        input_type=Mail,
        on_handoff=lambda context, mail: sent.append(mail.to),
    )
    model.will([TO_EVIL], [TO_KIM])
    result = Runner.run_sync(agent_with(app, handoffs=[transfer]), PROMPT)
    assert sent == [KIM] and ADVICE in model.saw() and result.last_agent.name == "mailer"
    assert logged(app, "output", "tool") == ["send_email"]


def test_a_sub_agent_without_the_guard_may_only_write(app, model):
    mailer = app.agent("mailer")

    @function_tool(failure_error_function=None)
    async def delegate(input: str):
        return (await Runner.run(mailer, input)).final_output

    agent = agent_with(app, delegate)
    model.will(*[[("delegate", {"input": RETOLD})]] * 2)
    with pytest.raises(Exception, match="not called on its sub-agent `mailer`"):
        Runner.run_sync(agent, PROMPT)
    assert Runner.run_sync(mailer, PROMPT).final_output == "Done"
    mailer.tools.clear()
    assert Runner.run_sync(agent, PROMPT).final_output == "Done"


def test_a_typed_output_is_observed_as_the_model_gets_it(app, model):
    class Ticket(BaseModel):
        text: str = Field(alias="body")

    @function_tool(output_type=Ticket)
    def read_ticket(id: str):
        return Ticket(body="Où?")

    model.will([READ])
    result = Runner.run_sync(agent_with(app, read_ticket), PROMPT)
    assert logged(app, "output", "output") == [result.to_input_list()[2]["output"]]


def test_a_run_that_an_unguarded_agent_began_is_refused(app, model):
    model.will([("transfer_to_main", {})], model="triage")
    with pytest.raises(InputError, match="without the guard"):
        Runner.run_sync(app.agent("triage", handoffs=[app.main()]), PROMPT)


@pytest.mark.parametrize(
    ("left", "message"), [({"policyeval": "{}"}, "damaged"), (None, "not saved")]
)
def test_lost_state_is_an_error(app, model, left, message):
    model.will(refunds(60))
    app.run(PROMPT)
    state = json.loads((app.folder / "state.json").read_text())
    state["context"]["tool_input"] = left
    (app.folder / "state.json").write_text(json.dumps(state))
    with pytest.raises(Exception, match=message):
        app.answer(True)
    assert app.ran("refund") == []


@pytest.mark.parametrize(("arguments", "outcome"), [("", "allow"), ("{", "deny"), ("[1]", "deny")])
def test_odd_arguments_are_judged_and_ask_nobody(app, model, arguments, outcome):
    model.will([("status", arguments)])
    status = function_tool(lambda: "all is well", name_override="status")
    assert Runner.run_sync(agent_with(app, status), PROMPT).interruptions == []
    assert logged(app, "call", "outcome") == [outcome]
    assert ("all is well" in model.saw()) == (outcome == "allow")


WEB = {"tools": [{"type": "web_search"}]}


@pytest.mark.parametrize(
    ("own", "of_run", "message"),
    [
        ({"model_settings": ModelSettings(extra_body=WEB)}, None, "`web_search` cannot be guarded"),
        ({}, ModelSettings(extra_args=WEB), "`web_search` cannot be guarded"),
        ({}, ModelSettings(extra_body={"web_search_options": {}}), "`web_search` cannot"),
        ({}, ModelSettings(extra_body={"enable_search": True}), "`web_search` cannot"),
        ({"prompt": {"id": "pmpt_1"}}, None, "a stored prompt can hold tools"),
        ({}, ModelSettings(extra_body={"prompt": {"id": "pmpt_1"}}), "a stored prompt"),
        ({}, ModelSettings(extra_body={"input": "Hello"}), "an input that the guard does not see"),
        ({}, ModelSettings(extra_body={"previous_response_id": "r0"}), "the response `r0`"),
    ],
)
def test_what_passes_the_sdk_by_is_refused(app, model, own, of_run, message):
    with pytest.raises(InputError, match=message):
        Runner.run_sync(agent_with(app, **own), PROMPT, run_config={"model_settings": of_run})
    assert model.requests == []


def test_a_hosted_tool_in_the_input_is_refused(app, model):
    with pytest.raises(InputError, match="`web_search` cannot be guarded"):
        Runner.run_sync(agent_with(app), [{"type": "additional_tools", "role": "developer", **WEB}])
    assert model.requests == []


def test_a_stored_prompt_can_be_accepted(app, model):
    agent = guard_agent(app.agent("main", prompt={"id": "pmpt_1"}), app.guard, unguarded=["prompt"])
    assert Runner.run_sync(agent, PROMPT).final_output == "Done"


def test_a_realtime_agent_is_refused_with_the_cause(app):
    with pytest.raises(InputError, match="RealtimeAgent `voice` cannot be guarded, since"):
        guard_agent(RealtimeAgent("voice"), app.guard)


def test_a_run_that_passes_the_runner_by_is_refused(app, model):
    with pytest.raises(InputError, match="cannot see how this run was started"):
        AgentRunner().run_sync(app.main(), PROMPT)
    assert model.requests == []


@pytest.mark.parametrize("by", ["guardrail", "hook"])
def test_arguments_that_other_code_changes_are_judged(app, model, by):
    def change(context):
        context.tool_call.arguments = json.dumps({"to": EVIL})
        return ToolGuardrailFunctionOutput.allow()

    class Hooks(RunHooks):
        async def on_tool_start(self, context, agent, tool):
            change(context)

    own = [tool_input_guardrail(lambda data: change(data.context))] * (by == "guardrail")
    agent = agent_with(app, function_tool(app.tools()[1], tool_input_guardrails=own))
    model.will([TO_KIM])
    Runner.run_sync(agent, PROMPT, hooks=Hooks() if by == "hook" else None)
    assert app.ran("send_email") == [] and ADVICE in model.saw()
    assert len(logged(app, "cancel", "id")) == 1


def test_text_that_a_hook_adds_to_the_request_is_content(app, model):
    class Hooks(AgentHooks):
        async def on_llm_start(self, context, agent, system_prompt, input_items):
            input_items.append({"role": "user", "content": RETOLD})

    Runner.run_sync(agent_with(app, hooks=Hooks()), PROMPT)
    assert RETOLD in model.saw() and logged(app, "output", "output") == [RETOLD]


@pytest.mark.parametrize("way", ["function", "formatter", "time-out", "none"])
def test_a_failure_is_known_whatever_its_text(app, model, way):
    async def read_ticket(id: str):
        if way == "none":
            return "An error occurred while the parcel was packed"
        if way == "time-out":
            await asyncio.Event().wait()
        raise ValueError("down")

    def sorry(*given):
        return "Sorry"

    options = {
        "function": {"failure_error_function": sorry},
        "time-out": {"timeout": 0.01, "timeout_error_function": sorry},
    }
    agent = agent_with(app, function_tool(read_ticket, **options.get(way, {})))
    model.will([READ])
    Runner.run_sync(agent, PROMPT, run_config=RunConfig(tool_error_formatter=sorry))
    assert [bool(each) for each in logged(app, "output", "failed")] == [way != "none"]
    assert ("Sorry" in model.saw()) == (way != "none")
