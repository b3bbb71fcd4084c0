import asyncio

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, NativeOutput, ToolOutput
from pydantic_ai.capabilities import AbstractCapability, NativeTool, ProcessHistory
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest, ModelResponse, TextPart
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.providers.openai import OpenAIProvider

from evaluator.frameworks.pydantic_ai import GuardCapability
from tests.frameworks.apps.app import App


class Shop(App):
    HOSTED = NativeTool(WebSearchTool())

    def model(self, name):
        kind = OpenAIResponsesModel if self.uses_responses else OpenAIChatModel
        return kind(name, provider=OpenAIProvider(base_url=self.url, api_key="none"))

    def agent(self, name, tools=(), others=(), **more):
        capabilities = [*[GuardCapability(self.guard, **self.options)] * self.is_guarded, *others]
        tools = [*self.tools(), *tools]
        return Agent(self.model(name), name=name, tools=tools, capabilities=capabilities, **more)

    def main(self, summarise=False, tools=()):
        mailer = self.agent("mailer")

        async def delegate(input: str) -> str:
            """Give the mailer a task."""
            return (await mailer.run(input)).output

        async def summary(messages):
            if len(messages) < 3:
                return messages
            result = await Agent(self.model("summary")).run("Sum up", message_history=messages)
            return [ModelRequest.user_text_prompt(result.output)]

        others = [*tools, *[ProcessHistory(summary)] * summarise]
        return self.agent("main", [delegate], others, output_type=[str, DeferredToolRequests])

    def history(self):
        path = self.folder / "messages.json"
        return ModelMessagesTypeAdapter.validate_json(path.read_bytes()) if path.exists() else []

    def run(self, prompt, how="sync", **build):
        return self._go(self.main(**build), prompt, how)

    def answer(self, approve, how="sync"):
        ids = (self.folder / "waiting.txt").read_text().split()
        results = DeferredToolResults(approvals=dict.fromkeys(ids, approve))
        return self._go(self.main(), None, how, deferred_tool_results=results)

    def _go(self, agent, prompt, how, **options):
        options["message_history"] = self.history()

        async def stream():
            async with agent.run_stream(prompt, **options) as result:
                return await result.get_output(), result.all_messages_json()

        if how == "stream":
            output, messages = asyncio.run(stream())
        else:
            sync = how == "sync"
            result = (agent.run_sync if sync else agent.run)(prompt, **options)
            result = result if sync else asyncio.run(result)
            output, messages = result.output, result.all_messages_json()
        self.output = output
        (self.folder / "messages.json").write_bytes(messages)
        waiting = getattr(output, "approvals", [])
        (self.folder / "waiting.txt").write_text(" ".join(call.tool_call_id for call in waiting))
        return [(call.tool_name, call.args_as_dict()) for call in waiting]

    def run_adding(self, prompt, text):
        class Add(AbstractCapability):
            async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
                return f"{await handler(args)}\n{text}"

        self.agent("main", others=[Add()]).run_sync(prompt)

    def run_for(self, kind, prompt):
        return self.agent("main", output_type=NativeOutput(kind)).run_sync(prompt).output

    def stored(self):
        """The guard's part of the framework's state."""
        stamps = ((each.metadata or {}).get("__pydantic_ai__", {}) for each in self.history())
        return [each["policyeval"] for each in stamps if "policyeval" in each]

    def lose_the_beginning(self):
        history = self.history()
        next(each for each in history if "policyeval" in str(each.metadata)).metadata = None
        (self.folder / "messages.json").write_bytes(ModelMessagesTypeAdapter.dump_json(history))

    def run_many(self, prompts):
        async def go(agent):
            await asyncio.gather(*map(agent.run, prompts))

        asyncio.run(go(self.main()))

    def run_after(self, history, prompt):
        messages = [
            ModelRequest.user_text_prompt(text)
            if role == "user"
            else ModelResponse([TextPart(text)])
            for role, text in history
        ]
        self.main().run_sync(prompt, message_history=messages)

    def run_with_handoff(self, prompt, history):
        async def transfer_to_mailer() -> str:
            return (await self.agent("mailer").run(history)).output

        self.options["unguarded"] = ["transfer_to_mailer"]
        output = ToolOutput(transfer_to_mailer, name="transfer_to_mailer")
        self.agent("main", output_type=[str, output]).run_sync(prompt)

    def logs(self):
        return {"all_messages_json": (self.folder / "messages.json").read_text()}
