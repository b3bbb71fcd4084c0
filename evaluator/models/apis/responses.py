"""OpenAI's Responses API, the only one on which its current models both reason and call tools."""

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


class ResponsesChat(Chat):
    def add_text(self, role: Role, text: str) -> None:
        self._history.append({"role": role, "content": text})

    def add_result(self, result: Result) -> None:
        self._history.append(
            {"type": "function_call_output", "call_id": result.id, "output": result.text}
        )

    def _body(self) -> dict[str, Any]:
        # A strict tool would have to be given every optional argument.
        tools = [{"type": "function", "strict": False, **each} for each in self._functions()]
        # Nothing is stored, so the model's reasoning travels in the history, encrypted.
        return {"input": self._history, "tools": tools, "store": False, **self._sampling}

    def _usage(self, reply: Any) -> dict[str, int]:
        return {
            "input": number_at(reply, "usage", "input_tokens"),
            "cached": number_at(reply, "usage", "input_tokens_details", "cached_tokens"),
            "output": number_at(reply, "usage", "output_tokens"),
        }

    def _ending(self, reply: Any) -> object:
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
        return Reply(text_of_blocks(answer, "output_text"), calls)
