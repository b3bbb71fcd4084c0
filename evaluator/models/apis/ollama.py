"""Ollama's own API. Its chat completions can neither set the context nor refuse to shorten it."""

from typing import Any

from evaluator.models.apis.chat import Chat, Reply, Result, Role, number_at

_CONTEXT_TOKENS = 32_768


class OllamaChat(Chat):
    def add_text(self, role: Role, text: str) -> None:
        self._history.append({"role": role, "content": text})

    def add_result(self, result: Result) -> None:
        answers = {"tool_name": result.tool, "tool_call_id": result.id}
        self._history.append({"role": "tool", "content": result.text, **answers})

    def _body(self) -> dict[str, Any]:
        return {
            "messages": self._history,
            "tools": [{"type": "function", "function": each} for each in self._functions()],
            "options": {"num_ctx": _CONTEXT_TOKENS, **self._sampling},
            "stream": False,
            # Or Ollama makes room by dropping the oldest messages, the user's task first.
            "truncate": False,
            "shift": False,
        }

    def _usage(self, reply: Any) -> dict[str, int]:
        return {
            "input": number_at(reply, "prompt_eval_count"),
            "cached": number_at(reply, "prompt_eval_cached_count"),
            "output": number_at(reply, "eval_count"),
        }

    def _ending(self, reply: Any) -> object:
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
