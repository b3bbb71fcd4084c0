import asyncio
import json
from contextlib import closing

from agents import (
    Agent,
    OpenAIResponsesModel,
    Runner,
    RunState,
    SQLiteSession,
    WebSearchTool,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI

from evaluator.frameworks.openai_agents import guard_agent
from tests.release.test_60dab0c.apps.app import TOOLS, App

set_tracing_disabled(True)


class Shop(App):
    def agent(self, url):
        model = OpenAIResponsesModel("m", AsyncOpenAI(base_url=url, api_key="none", max_retries=0))
        tools = [*map(function_tool, TOOLS), *[WebSearchTool()] * self.hosted]
        return guard_agent(Agent("main", model=model, tools=tools), self.guard, **self.options)

    def start(self, agent, prompt, earlier):
        items = [{"role": "user", "content": text} for text in (*earlier, prompt)]
        return self._go(agent, items if earlier else prompt, context=self.context)

    def resume(self, agent, approve):
        state = asyncio.run(RunState.from_string(agent, (self.folder / "state.json").read_text()))
        for ask in state.get_interruptions():
            (state.approve if approve else state.reject)(ask)
        return self._go(agent, state)

    def _go(self, agent, input, **options):
        with closing(SQLiteSession(self.folder.name, self.folder / "session.db")) as session:
            result = asyncio.run(Runner.run(agent, input, session=session, **options))
        if result.interruptions:
            (self.folder / "state.json").write_text(result.to_state().to_string())
        return [(ask.name, json.loads(ask.arguments)) for ask in result.interruptions]
