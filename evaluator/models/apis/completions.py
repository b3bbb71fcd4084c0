"""OpenAI's chat completions, which Gemini and most other servers speak too."""

import json
from typing import Any

from evaluator.models.apis.chat import (
    Chat,
    FailedReplyError,
    Reply,
    Result,
    Role,
    number_at,
    text_of_blocks,
)

# Where DeepSeek, Ollama and vLLM, OpenRouter, and Gemini put what they want back.
_THOUGHTS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")


class CompletionsChat(Chat):
    def add_text(self, role: Role, text: str) -> None:
        self._history.append({"role": role, "content": text})

    def add_result(self, result: Result) -> None:
        self._history.append({"role": "tool", "content": result.text, "tool_call_id": result.id})

    def _body(self) -> dict[str, Any]:
        tools = [{"type": "function", "function": function} for function in self._functions()]
        return {"messages": self._history, "tools": tools, **self._sampling}

    def _usage(self, reply: Any) -> dict[str, int]:
        prompt = number_at(reply, "usage", "prompt_tokens")
        # Gemini counts its thoughts in the total alone.
        rest = number_at(reply, "usage", "total_tokens") - prompt
        return {
            "input": prompt,
            "cached": number_at(reply, "usage", "prompt_tokens_details", "cached_tokens"),
            "output": max(number_at(reply, "usage", "completion_tokens"), rest),
        }

    def _ending(self, reply: Any) -> object:
        choice = reply["choices"][0]
        return choice.get("error") or choice.get("finish_reason")

    def _read(self, reply: Any) -> Reply:
        message = reply["choices"][0]["message"]
        if message.get("refusal"):
            raise FailedReplyError(f"refusal: {message['refusal']}")
        text = message.get("content") or ""
        if not isinstance(text, str):
            text = text_of_blocks(text)
        calls, echoed = [], []
        for item in message.get("tool_calls") or []:
            function = item["function"]
            call = self._call(item.get("id"), function.get("name"), function.get("arguments"))
            calls.append(call)
            function = {"name": call.tool, "arguments": json.dumps(call.args)}
            echoed.append(item | {"id": call.id, "type": "function", "function": function})
        thoughts = {key: message[key] for key in _THOUGHTS if message.get(key)}
        self._history.append(
            {"role": "assistant", "content": text or None, "tool_calls": echoed, **thoughts}
        )
        return Reply(text, calls)
