import asyncio
import json
from contextlib import closing

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    WebSearchTool,
    function_tool,
    handoff,
    set_tracing_disabled,
    tool_output_guardrail,
)
from agents.run import ModelInputData
from openai import AsyncOpenAI

from evaluator.frameworks.openai_agents import guard_agent
from tests.frameworks.apps.app import App

set_tracing_disabled(True)


class Shop(App):
    HOSTED = WebSearchTool()
    uses_responses = uses_session = True

    def model(self, name):
        client = AsyncOpenAI(base_url=self.url, api_key="none", max_retries=0)
        return (OpenAIResponsesModel if self.uses_responses else OpenAIChatCompletionsModel)(
            name, client
        )

    def agent(self, name, tools=(), **more):
        tools = [*map(function_tool, self.tools()), *tools]
        return Agent(name, model=self.model(name), tools=tools, **more)

    def main(self, tools=(), **transfer):
        mailer = self.agent("mailer")
        tools = [mailer.as_tool("delegate", "Give the mailer a task."), *tools]
        main = self.agent("main", tools, handoffs=[handoff(mailer, **transfer)])
        return guard_agent(main, self.guard, **self.options) if self.is_guarded else main

    def run(self, prompt, how="sync", summarise=False, **build):
        async def summary(data):
            items = data.model_data.input
            if len(items) >= 3:
                text = (
                    await Runner.run(Agent("s", model=self.model("summary")), items)
                ).final_output
                items = [{"role": "user", "content": text}]
            return ModelInputData(items, data.model_data.instructions)

        config = RunConfig(call_model_input_filter=summary if summarise else None)
        return self._go(self.main(**build), prompt, how, run_config=config)

    def answer(self, approve, how="sync"):
        agent = self.main()
        state = asyncio.run(RunState.from_string(agent, (self.folder / "state.json").read_text()))
        for interruption in state.get_interruptions():
            (state.approve if approve else state.reject)(interruption)
        return self._go(agent, state, how)

    def _go(self, agent, input, how, **options):
        session, items = SQLiteSession("t", self.folder / "sessions.db"), self.folder / "items"
        if self.uses_session:
            options["session"] = session
        elif items.exists():
            input = [*json.loads(items.read_text()), {"role": "user", "content": input}]

        async def go():
            if how != "stream":
                return await Runner.run(agent, input, **options)
            result = Runner.run_streamed(agent, input, **options)
            async for _ in result.stream_events():
                pass
            return result

        try:
            sync = how == "sync"
            self.result = Runner.run_sync(agent, input, **options) if sync else asyncio.run(go())
        finally:
            session.close()
        items.write_text(json.dumps(self.result.to_input_list()))
        self.output = self.result.final_output
        (self.folder / "state.json").write_text(self.result.to_state().to_string())
        return [(each.name, json.loads(each.arguments)) for each in self.result.interruptions]

    def run_adding(self, prompt, text):
        @tool_output_guardrail
        def add(data):
            return ToolGuardrailFunctionOutput.reject_content(f"{data.output}\n{text}")

        tools = [function_tool(each, tool_output_guardrails=[add]) for each in self.tools()]
        agent = Agent("main", model=self.model("main"), tools=tools)
        Runner.run_sync(guard_agent(agent, self.guard), prompt)

    def run_for(self, kind, prompt):
        agent = guard_agent(self.agent("main", output_type=kind), self.guard)
        return Runner.run_sync(agent, prompt).final_output

    def stored(self):
        """The guard's part of the framework's state."""
        state = json.loads((self.folder / "state.json").read_text())
        return [state["context"]["tool_input"]["policyeval"]]

    def run_many(self, prompts):
        async def go(agent):
            await asyncio.gather(*(Runner.run(agent, prompt) for prompt in prompts))

        asyncio.run(go(self.main()))

    def run_after(self, history, prompt):
        items = [{"role": role, "content": text} for role, text in [*history, ("user", prompt)]]
        Runner.run_sync(self.main(), items)

    def run_with_handoff(self, prompt, history):
        def only_history(data):
            return data.clone(input_history=history, pre_handoff_items=(), new_items=())

        self.run(prompt, input_filter=only_history)

    def logs(self):
        session = SQLiteSession("t", self.folder / "sessions.db")
        with closing(session):
            return {
                "to_input_list": json.dumps(self.result.to_input_list()),
                "session": json.dumps(asyncio.run(session.get_items())),
                "RunState": (self.folder / "state.json").read_text(),
            }
