import asyncio
import json
import sqlite3
from contextlib import closing

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, wrap_tool_call
from langchain.agents.structured_output import ProviderStrategy
from langchain.tools import tool
from langchain_core.load import dumpd
from langchain_core.messages import HumanMessage, messages_to_dict
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send

from evaluator.frameworks.langchain import guard_middleware
from tests.frameworks.apps.app import App

THREAD = {"configurable": {"thread_id": "t"}}


class Shop(App):
    HOSTED = {"type": "web_search"}  # noqa: RUF012

    def model(self, name):
        return ChatOpenAI(
            model=name,
            base_url=self.url,
            api_key="none",
            max_retries=0,
            use_responses_api=self.uses_responses,
        )

    def agent(self, name="main", tools=(), others=(), checkpointer=None):
        middleware = guard_middleware(self.guard, others, **self.options) * self.is_guarded
        tools = [*self.tools(), *tools]
        return create_agent(
            self.model(name), tools, name=name, middleware=middleware, checkpointer=checkpointer
        )

    def main(self, checkpointer=None, summarise=False, tools=()):
        mailer = self.agent("mailer")

        def delegate(input: str) -> str:
            """Give the mailer a task."""
            return mailer.invoke({"messages": [HumanMessage(input)]})["messages"][-1].text

        summary = SummarizationMiddleware(
            self.model("summary"), trigger=("messages", 3), keep=("messages", 1)
        )
        return self.agent("main", [delegate, *tools], [summary] * summarise, checkpointer)

    def run(self, prompt, how="sync", **build):
        return self._go({"messages": [HumanMessage(prompt)]}, how, **build)

    def answer(self, approve, how="sync"):
        ids = json.loads((self.folder / "waiting.json").read_text())
        return self._go(Command(resume=dict.fromkeys(ids, approve)), how)

    def _go(self, input, how, **build):
        path = str(self.folder / "threads.db")

        async def go():
            async with AsyncSqliteSaver.from_conn_string(path) as saver:
                agent = self.main(saver, **build)
                await agent.ainvoke(input, THREAD)
                return await agent.aget_state(THREAD)

        if how == "async":
            state = asyncio.run(go())
        else:
            with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
                agent = self.main(SqliteSaver(connection), **build)
                if how == "stream":
                    list(agent.stream(input, THREAD, stream_mode=["messages", "updates"]))
                else:
                    agent.invoke(input, THREAD)
                state = agent.get_state(THREAD)
        self.messages = state.values["messages"]
        self.output = self.messages[-1].text
        (self.folder / "waiting.json").write_text(json.dumps([i.id for i in state.interrupts]))
        return [(each.value["name"], each.value["args"]) for each in state.interrupts]

    def run_adding(self, prompt, text):
        @wrap_tool_call
        def add(request, handler):
            result = handler(request)
            return result.model_copy(update={"content": f"{result.content}\n{text}"})

        self.agent(others=[add]).invoke({"messages": prompt})

    def run_for(self, kind, prompt):
        middleware = guard_middleware(self.guard)
        agent = create_agent(
            self.model("main"), middleware=middleware, response_format=ProviderStrategy(kind)
        )
        return agent.invoke({"messages": prompt})["structured_response"]

    def stored(self):
        """The guard's part of the framework's state."""
        with SqliteSaver.from_conn_string(str(self.folder / "threads.db")) as saver:
            own = saver.list({"configurable": {"thread_id": "t", "checkpoint_ns": "policyeval"}})
            return [each.checkpoint["channel_values"]["policyeval"] for each in own]

    def lose_the_beginning(self):
        with closing(sqlite3.connect(self.folder / "threads.db")) as database, database:
            database.execute(
                "DELETE FROM checkpoints WHERE checkpoint_id ="
                " (SELECT min(checkpoint_id) FROM checkpoints WHERE checkpoint_ns = 'policyeval')"
            )

    def run_many(self, prompts):
        self.main().batch([{"messages": [HumanMessage(prompt)]} for prompt in prompts])

    def run_after(self, history, prompt):
        messages = [{"role": role, "content": text} for role, text in history]
        self.main().invoke({"messages": [*messages, HumanMessage(prompt)]})

    def team(self, task):
        @tool
        def transfer_to_mailer():
            """Hand off to the mailer."""
            send = Send("mailer", {"messages": [HumanMessage(task)]})
            return Command(goto=[send], graph=Command.PARENT)

        graph = StateGraph(MessagesState).add_node("main", self.main(tools=[transfer_to_mailer]))
        return graph.add_node("mailer", self.agent("mailer")).add_edge(START, "main").compile()

    def run_with_handoff(self, prompt, history):
        with self.guard.conversation(prompt).active():
            self.team(history).invoke({"messages": [HumanMessage(prompt)]})

    def logs(self):
        return {
            "dumpd": json.dumps([dumpd(message) for message in self.messages]),
            "messages_to_dict": json.dumps(messages_to_dict(self.messages)),
            "model_dump": json.dumps({"messages": [each.model_dump() for each in self.messages]}),
        }
