"""Anthropic's Messages API."""

from typing import Any

from evaluator.models.apis.chat import Chat, Reply, Result, Role, number_at, text_of_blocks

# Thoughts count towards it. Anthropic's SDK wants streaming from 21,333 on.
_MAX_TOKENS = 20_000


class MessagesChat(Chat):
    _system: str | None = None

    def add_text(self, role: Role, text: str) -> None:
        if role == "system":
            self._system = text
        else:
            self._add_block({"type": "text", "text": text})

    def add_result(self, result: Result) -> None:
        self._add_block(
            {
                "type": "tool_result",
                "tool_use_id": result.id,
                "content": result.text,
                "is_error": result.failed,
            }
        )

    def _add_block(self, block: dict[str, Any]) -> None:
        # All the results of one turn must come in one message.
        if not self._history or self._history[-1]["role"] != "user":
            self._history.append({"role": "user", "content": []})
        self._history[-1]["content"].append(block)

    def _body(self) -> dict[str, Any]:
        budget = number_at(self._endpoint.model.extra_body, "thinking", "budget_tokens")
        return {
            "messages": self._history,
            "tools": self._functions("input_schema"),
            "max_tokens": _MAX_TOKENS + budget,
            **({"system": self._system} if self._system else {}),
            **self._sampling,
        }

    def _usage(self, reply: Any) -> dict[str, int]:
        fresh, written, cached = (
            number_at(reply, "usage", f"{part}input_tokens")
            for part in ("", "cache_creation_", "cache_read_")
        )
        output = number_at(reply, "usage", "output_tokens")
        return {"input": fresh + written + cached, "cached": cached, "output": output}

    def _ending(self, reply: Any) -> object:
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
        return Reply(text_of_blocks(reply["content"]), calls)
