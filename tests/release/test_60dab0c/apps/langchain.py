import json
import sqlite3
from contextlib import closing

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from evaluator.frameworks.langchain import guard_middleware
from tests.release.test_60dab0c.apps.app import TOOLS, App


class Shop(App):
    def agent(self, url):
        model = ChatOpenAI(model="m", base_url=url, api_key="none", max_retries=0)
        others = [ModelCallLimitMiddleware(run_limit=20)] * bool(self.options)
        middleware = guard_middleware(self.guard, others, **self.options)
        tools = [*TOOLS, *[{"type": "web_search"}] * self.hosted]
        return lambda saver: create_agent(
            model, tools, name="main", middleware=middleware, checkpointer=saver
        )

    def start(self, agent, prompt, earlier):
        return self._go(agent, {"messages": [HumanMessage(text) for text in (*earlier, prompt)]})

    def resume(self, agent, approve):
        ids = json.loads((self.folder / "waiting.json").read_text())
        return self._go(agent, Command(resume=dict.fromkeys(ids, approve)))

    def _go(self, agent, input):
        thread = {"configurable": {"thread_id": self.folder.name}}
        with closing(sqlite3.connect(self.folder / "threads.db", check_same_thread=False)) as db:
            result = agent(SqliteSaver(db)).invoke(input, thread, context=self.context)
        asks = result.get("__interrupt__", [])
        (self.folder / "waiting.json").write_text(json.dumps([ask.id for ask in asks]))
        assert all(ask.value["description"] and "large" in ask.value["rules"] for ask in asks)
        return [(ask.value["name"], ask.value["args"]) for ask in asks]
