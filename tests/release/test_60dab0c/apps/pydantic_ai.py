import asyncio
import json

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest, ModelResponse, TextPart
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.providers.openai import OpenAIProvider

from evaluator.frameworks.pydantic_ai import GuardCapability
from tests.release.test_60dab0c.apps.app import TOOLS, App


class Shop(App):
    def agent(self, url):
        hosted = [NativeTool(WebSearchTool())] * self.hosted
        return Agent(
            OpenAIResponsesModel("m", provider=OpenAIProvider(base_url=url, api_key="none")),
            name="main",
            tools=TOOLS,
            output_type=[str, DeferredToolRequests],
            capabilities=[GuardCapability(self.guard, **self.options), *hosted],
        )

    def start(self, agent, prompt, earlier):
        history = self._history()
        for text in earlier:
            history += [ModelRequest.user_text_prompt(text), ModelResponse([TextPart("Yes")])]
        return self._go(agent, prompt, message_history=history)

    def resume(self, agent, approve):
        ids = json.loads((self.folder / "waiting.json").read_text())
        results = DeferredToolResults(approvals=dict.fromkeys(ids, approve))
        return self._go(agent, None, message_history=self._history(), deferred_tool_results=results)

    def _history(self):
        path = self.folder / "messages.json"
        return ModelMessagesTypeAdapter.validate_json(path.read_bytes()) if path.exists() else []

    def _go(self, agent, prompt, **options):
        result = asyncio.run(agent.run(prompt, deps=self.context, **options))
        (self.folder / "messages.json").write_bytes(result.all_messages_json())
        asks = getattr(result.output, "approvals", [])
        ids = [ask.tool_call_id for ask in asks]
        (self.folder / "waiting.json").write_text(json.dumps(ids))
        notes = [result.output.metadata[id] for id in ids]
        assert all(note["advice"] and "large" in note["rules"] for note in notes)
        return [(ask.tool_name, ask.args_as_dict()) for ask in asks]
