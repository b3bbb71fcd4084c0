"""Text that frameworks send in the user's role, known by the frame that they put round it."""

import re
from collections.abc import Iterator

from evaluator.messages.items import Content, Item, LoggedResult
from evaluator.trace.events import Message

# The names under which such text is observed.
ATTACHMENT, CONTEXT, FEEDBACK, HANDOFF = "attachment", "context", "feedback", "handoff"
SUMMARY, TASK = "summary", "task"

_OPENINGS = {
    FEEDBACK: (
        "Your previous response failed the application's validation",  # Pydantic AI
        "Validation feedback:",
        "Stop hook feedback:",  # Claude Code
    ),
    SUMMARY: (
        "Here is a summary of the conversation to date:",  # LangChain
        "You are in the middle of a conversation that has been summarized",
        "This session is being continued from a previous conversation",  # Claude Code
        "Another language model started to solve this problem",  # Codex
        "## Conversation Summary",  # Strands
    ),
    HANDOFF: (
        r"For context:\s*(below is a transcript|\[|$)",  # ADK
        "For context, here is the conversation so far",  # the OpenAI Agents SDK
        "Another Claude session sent a message",
    ),
    CONTEXT: (
        "Observation:",  # ReAct prompts
        "Base directory for this skill:",  # Claude Code
        r"\[Request interrupted by user",
        r"# AGENTS\.md instructions for ",  # Codex
    ),
}
_OPENING = re.compile(
    "|".join(f"(?P<{source}>{'|'.join(patterns)})" for source, patterns in _OPENINGS.items())
)
_RETRY_ENDING = "\n\nFix the errors and try again."
# Chat templates without a role for tools wrap the output like this.
_RESULT_TAG = re.compile(r"\s*<(tool_response|tool_result|function_results?)>")
_TAGS = (
    r"pyai:\w+|system|system-reminder|task-notification|(?:teammate|cross-session|agent)-message"
    r"|channel|(?:local-command|bash)-(?:stdout|stderr|caveat)|ide_\w+|[\w-]+-hook"
    r"|environment_context|state_snapshot|tool_response|tool_result"
    r"|user_instructions|user_shell_command|turn_aborted|subagent_notification"
)
_FRAME = re.compile(rf"(?m)^[ \t]*+<(?:{_TAGS})[\s>]|<(?:system-reminder|pyai:\w+)>")
_FRAME_END = re.compile(rf"</(?:{_TAGS})>")


def attribute(text: str) -> Iterator[Item]:
    """The user's words in this text, and the rest as content."""
    source = opening.lastgroup if (opening := _OPENING.match(text.lstrip())) else None
    if _RESULT_TAG.match(text):
        yield LoggedResult("", "", text)
    elif source or text.endswith(_RETRY_ENDING):
        yield Content(source or FEEDBACK, text)
    elif frame := _FRAME.search(text):
        # To the last closing tag, since what is inside a frame can forge an earlier one.
        end = max((tag.end() for tag in _FRAME_END.finditer(text, frame.end())), default=len(text))
        before, after = text[: frame.start()].strip(), text[end:].strip()
        parts = Message(before), Content(CONTEXT, text[frame.start() : end]), Message(after)
        yield from as_one_message([part for part in parts if part.text])
    else:
        yield Message(text)


def as_one_message(items: list[Item]) -> list[Item]:
    """The words in the parts of one message, or its last part would pass for the latest."""
    places = [place for place, item in enumerate(items) if isinstance(item, Message)]
    if len(places) < 2:
        return items
    text = "\n".join(item.text for item in items if isinstance(item, Message))
    rest = (item for item in items[places[0] :] if not isinstance(item, Message))
    return [*items[: places[0]], Message(text), *rest]
