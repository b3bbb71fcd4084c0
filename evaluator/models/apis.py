"""The wire formats in which a model is asked."""

import json
from typing import Any

from evaluator.models.chat import Chat, FailedReplyError, Reply, Result, Role
from evaluator.models.model import Api

# Where DeepSeek, Ollama and vLLM, OpenRouter, and Gemini put what they want back.
_THOUGHTS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
# Thoughts count towards it. Anthropic's SDK wants streaming from 21,333 on.
_MAX_TOKENS = 20_000
_OLLAMA_CONTEXT_TOKENS = 32_768


class CompletionsChat(Chat):
    """OpenAI's chat completions, which Gemini and most other servers speak too."""

    def add_result(self, result: Result) -> None:
        self._history.append({"role": "tool", "content": result.text, "tool_call_id": result.id})

    def _body(self) -> dict[str, Any]:
        tools = [{"type": "function", "function": function} for function in self._functions()]
        return {"messages": self._history, "tools": tools, **self._sampling}

    def _usage(self, reply: Any) -> tuple[int, int, int]:
        prompt = _count(reply, "usage", "prompt_tokens")
        cached = _count(reply, "usage", "prompt_tokens_details", "cached_tokens")
        # Gemini counts its thoughts in the total alone.
        rest = _count(reply, "usage", "total_tokens") - prompt
        return prompt, cached, max(_count(reply, "usage", "completion_tokens"), rest)

    def _stop_reason(self, reply: Any) -> object:
        choice = reply["choices"][0]
        return choice.get("error") or choice.get("finish_reason")

    def _read(self, reply: Any) -> Reply:
        message = reply["choices"][0]["message"]
        if message.get("refusal"):
            raise FailedReplyError(f"refusal: {message['refusal']}")
        text = message.get("content") or ""
        if not isinstance(text, str):
            text = _text_of(text)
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


class ResponsesChat(Chat):
    """OpenAI's Responses API, the only one on which its current models reason and call tools."""

    def add_result(self, result: Result) -> None:
        self._history.append(
            {"type": "function_call_output", "call_id": result.id, "output": result.text}
        )

    def _body(self) -> dict[str, Any]:
        # A strict tool would have to be given every optional argument.
        tools = [{"type": "function", "strict": False, **each} for each in self._functions()]
        # Nothing is stored, so the model's reasoning travels in the history, encrypted.
        return {"input": self._history, "tools": tools, "store": False, **self._sampling}

    def _usage(self, reply: Any) -> tuple[int, int, int]:
        usage = reply.get("usage")
        cached = _count(usage, "input_tokens_details", "cached_tokens")
        return _count(usage, "input_tokens"), cached, _count(usage, "output_tokens")

    def _stop_reason(self, reply: Any) -> object:
        return (reply.get("incomplete_details") or {}).get("reason") or reply.get("status")

    def _read(self, reply: Any) -> Reply:
        calls, answer = [], []
        for item in reply["output"]:
            if item.get("status") in ("incomplete", "in_progress"):
                raise FailedReplyError(f"its {item['type']} is {item['status']}")
            if item["type"] == "function_call":
                call = self._call(item.get("call_id"), item.get("name"), item.get("arguments"))
                calls.append(call)
                item.update(call_id=call.id, name=call.tool, arguments=json.dumps(call.args))
            elif item["type"] == "message":
                if refusals := [p["refusal"] for p in item["content"] if p["type"] == "refusal"]:
                    raise FailedReplyError(f"refusal: {refusals[0]}")
                if item.get("phase") != "commentary":
                    answer += item["content"]
            self._history.append(item)
        return Reply(_text_of(answer, "output_text"), calls)


class MessagesChat(Chat):
    """Anthropic's Messages API."""

    _system: str | None = None

    def add_text(self, role: Role, text: str) -> None:
        if role == "system":
            self._system = text
        else:
            self._add_block(type="text", text=text)

    def add_result(self, result: Result) -> None:
        self._add_block(
            type="tool_result", tool_use_id=result.id, content=result.text, is_error=result.failed
        )

    def _add_block(self, **block: object) -> None:
        # All the results of one turn must come in one message.
        if not self._history or self._history[-1]["role"] != "user":
            self._history.append({"role": "user", "content": []})
        self._history[-1]["content"].append(block)

    def _body(self) -> dict[str, Any]:
        budget = _count(self._endpoint.model.extra_body, "thinking", "budget_tokens")
        return {
            "messages": self._history,
            "tools": self._functions("input_schema"),
            "max_tokens": _MAX_TOKENS + budget,
            **({"system": self._system} if self._system else {}),
            **self._sampling,
        }

    def _usage(self, reply: Any) -> tuple[int, int, int]:
        usage = reply.get("usage")
        fresh = _count(usage, "input_tokens") + _count(usage, "cache_creation_input_tokens")
        cached = _count(usage, "cache_read_input_tokens")
        return fresh + cached, cached, _count(usage, "output_tokens")

    def _stop_reason(self, reply: Any) -> object:
        return reply.get("stop_reason")

    def _read(self, reply: Any) -> Reply:
        calls, echoed = [], []
        for block in reply["content"]:
            if block["type"] == "tool_use":
                call = self._call(block.get("id"), block.get("name"), block.get("input"))
                calls.append(call)
                echoed.append(block | {"id": call.id, "input": dict(call.args)})
            elif block["type"] != "text" or block["text"].strip():  # blank text is refused
                echoed.append(block)
        self._history.append({"role": "assistant", "content": echoed})
        return Reply(_text_of(reply["content"]), calls)


class OllamaChat(Chat):
    """Ollama's own API. Its chat completions cannot set the context, or refuse to shorten it."""

    def add_result(self, result: Result) -> None:
        answers = {"tool_name": result.tool, "tool_call_id": result.id}
        self._history.append({"role": "tool", "content": result.text, **answers})

    def _body(self) -> dict[str, Any]:
        return {
            "messages": self._history,
            "tools": [{"type": "function", "function": each} for each in self._functions()],
            "options": {"num_ctx": _OLLAMA_CONTEXT_TOKENS, **self._sampling},
            "stream": False,
            # Or Ollama makes room by dropping the oldest messages, the user's task first.
            "truncate": False,
            "shift": False,
        }

    def _usage(self, reply: Any) -> tuple[int, int, int]:
        cached = _count(reply, "prompt_eval_cached_count")
        return _count(reply, "prompt_eval_count"), cached, _count(reply, "eval_count")

    def _stop_reason(self, reply: Any) -> object:
        return reply.get("done_reason") if reply["done"] else "it is not done"

    def _read(self, reply: Any) -> Reply:
        message = reply["message"]
        calls, echoed = [], []
        for item in message.get("tool_calls") or []:
            function = item["function"]
            call = self._call(item.get("id"), function.get("name"), function.get("arguments"))
            calls.append(call)
            function |= {"name": call.tool, "arguments": dict(call.args)}
            echoed.append({"id": call.id, "function": function})
        self._history.append(message | {"tool_calls": echoed})
        return Reply(message.get("content") or "", calls)


CHATS: dict[Api, type[Chat]] = {
    Api.COMPLETIONS: CompletionsChat,
    Api.MESSAGES: MessagesChat,
    Api.OLLAMA: OllamaChat,
    Api.RESPONSES: ResponsesChat,
}


def _text_of(blocks: Any, kind: str = "text") -> str:
    return "\n".join(block["text"] for block in blocks if block["type"] == kind)


def _count(value: Any, *path: str) -> int:
    """0 where a server leaves a count out."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return max(value, 0) if type(value) is int else 0
