"""Pydantic AI's messages, as what the model is shown."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_ai import messages as parts
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.tools import ToolDenied

from evaluator.messages.shown import ModelCall, Returned, Shown, Utterance

# Pydantic AI's own words, for a structured answer and for a call that a person refused.
_FORMULAS = ("Final result processed.", ToolDenied().message)
# Pydantic AI never sends this part of the metadata to a browser, nor takes it from one.
RESERVED = "__pydantic_ai__"


def is_from_browser(message: ModelMessage) -> bool:
    """A UI adapter notes its own id for the message, and restores no `run_id`."""
    return message.run_id is None and RESERVED in (message.metadata or {})


def latest_calls(messages: Sequence[ModelMessage]) -> dict[str, ModelCall]:
    """Those of the model's last response, by id."""
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            return {c.tool_call_id: proposed(c, message.run_id) for c in message.tool_calls}
    return {}


def is_paused(messages: Sequence[ModelMessage]) -> bool:
    """Whether a call of the last response has no result yet."""
    ended: set[str | None] = set()
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            return any(call.tool_call_id not in ended for call in message.tool_calls)
        ended |= {getattr(part, "tool_call_id", None) for part in message.parts}
    return False


def proposed(call: ToolCallPart, run_id: str | None = None) -> ModelCall:
    return ModelCall(call.tool_call_id, call.tool_name, call.args or {}, turn=run_id or "")


def replace_answer(message: ModelMessage, text: str) -> None:
    """In place, since a stream builds its own copy of the message from the same parts."""
    texts = [part for part in message.parts if isinstance(part, parts.TextPart)]
    for part in texts:
        part.content = text if part is texts[-1] else ""
    if not texts and isinstance(message, ModelResponse):
        message.parts = [*message.parts, parts.TextPart(text)]


def last_prompt(messages: Sequence[ModelMessage]) -> list[str] | None:
    """A user interface adds the new message to the history, and passes no prompt."""
    last = messages[-1].parts if messages else ()
    if all(isinstance(part, parts.UserPromptPart | parts.SystemPromptPart) for part in last):
        prompts = [part for part in last if isinstance(part, parts.UserPromptPart)]
        return typed_texts(prompts[-1].content) if prompts else None
    return None


def shown(messages: Iterable[ModelMessage]) -> list[Shown]:
    found: list[Shown] = []
    is_claimed = False  # a browser says that these calls ran, so they only may have
    for message in messages:
        is_claimed = is_from_browser(message) if isinstance(message, ModelResponse) else is_claimed
        returns = (part for part in message.parts if isinstance(part, parts.ToolReturnPart))
        from_tools = any(part.content != _FORMULAS[0] for part in returns)
        for part in message.parts:
            if isinstance(part, ToolCallPart):
                found.append(proposed(part, message.run_id))
            elif from_tools and isinstance(part, parts.UserPromptPart):
                found.append(Utterance("other", text_in(part.content)))
            elif is_claimed and isinstance(part, parts.ToolReturnPart):
                found.append(Returned(part.tool_call_id, result_text(part), failed=True))
            else:
                found += shown_by(part)
    return found


def shown_by(part: object) -> Iterator[Shown]:
    if isinstance(part, parts.UserPromptPart):
        yield Utterance("user", typed(part.content))
        yield Utterance("other", text_in([i for i in items(part.content) if not typed([i])]))
    elif isinstance(part, parts.BaseToolReturnPart):
        text = "" if part.content in _FORMULAS else result_text(part)
        yield Returned(part.tool_call_id, text, part.outcome != "success")
    elif isinstance(part, parts.RetryPromptPart | parts.RetryFeedbackPart):
        yield Utterance("other", part.model_response())
    elif isinstance(part, parts.DataCapabilityPart):
        yield Utterance("other", text_in(part.model_content()))
    elif isinstance(part, parts.TextPart | parts.CompactionPart | parts.SpeechPart):
        yield Utterance("other", part.content or "")


def result_text(part: parts.BaseToolReturnPart[Any, Any]) -> str:
    texts = [part.model_response_str(wrap_if_error=False), text_in(part.files)]
    return "\n".join(filter(None, texts))


def items(content: Any) -> Sequence[Any]:
    return [content] if isinstance(content, str | parts.TextContent) else content


def typed(content: Any) -> str:
    return "\n".join(typed_texts(content))


def typed_texts(content: Any) -> list[str]:
    texts = (i.content if isinstance(i, parts.TextContent) else i for i in items(content))
    return [text for text in texts if isinstance(text, str)]


def text_in(content: Any) -> str:
    """With the text of attached files."""
    files = (item for item in items(content) if isinstance(item, parts.BinaryContent))
    attached = (
        file.data.decode("utf-8", "replace")
        for file in files
        if file.media_type.startswith(("text/", "application/json"))
    )
    return "\n".join(filter(None, [typed(content), *attached]))
