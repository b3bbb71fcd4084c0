"""What an adapter without a store adds to its framework's state, in chats of 10 and 100 turns.

The model answers at once, so the guard's share of the time is far larger than with a real one.
"""

import os
import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from benchmarks.timing import Row
from evaluator import Guard

# Given a guard or None, it gives one function that takes a turn, and one that gives the bytes kept.
Chat = Callable[[Guard | None], tuple[Callable[[str], object], Callable[[], int]]]

_NUMBERS = count()


def read_file(file_path: str) -> str:
    """Gives 4 kB."""
    return f"{file_path} " + "lorem ipsum dolor " * 222


def langchain(guard: Guard | None) -> tuple[Callable[[str], object], Callable[[], int]]:
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver

    from evaluator.frameworks.langchain import guard_middleware

    class Model(GenericFakeChatModel):
        def bind_tools(self, *given: Any, **named: Any) -> Any:
            return self

    def replies() -> Iterator[AIMessage]:
        for number in _NUMBERS:
            call = {"id": f"c{number}", "name": "read_file", "args": {"file_path": f"f{number}"}}
            yield from (AIMessage("", tool_calls=[call]), AIMessage(f"Read {number}"))

    saver, middleware = InMemorySaver(), guard_middleware(guard) if guard else []
    agent: Any = create_agent(
        Model(messages=replies()), [read_file], middleware=middleware, checkpointer=saver
    )
    return (
        lambda prompt: agent.invoke({"messages": prompt}, {"configurable": {"thread_id": "t"}}),
        lambda: sum(len(blob) for key, (_, blob) in saver.blobs.items() if key[1] == "policyeval"),
    )


def pydantic_ai(guard: Guard | None) -> tuple[Callable[[str], object], Callable[[], int]]:
    from pydantic_ai import Agent, ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from evaluator.frameworks.pydantic_ai import GuardCapability

    def reply(messages: Any, info: object) -> ModelResponse:
        number, is_new = next(_NUMBERS), messages[-1].parts[-1].part_kind == "user-prompt"
        call = ToolCallPart("read_file", {"file_path": f"f{number}"})
        return ModelResponse([call if is_new else TextPart(f"Read {number}")])

    capabilities = [GuardCapability(guard)] if guard else []
    agent = Agent(FunctionModel(reply), tools=[read_file], capabilities=capabilities)
    kept = [b"[]"]

    def turn(prompt: str) -> None:
        history = ModelMessagesTypeAdapter.validate_json(kept[0])
        kept[0] = agent.run_sync(prompt, message_history=history).all_messages_json()

    return turn, lambda: len(kept[0])


def run(chat: Chat, guard: Guard | None, turns: int) -> tuple[int, float]:
    (turn, size), start = chat(guard), time.process_time()
    for number in range(turns):
        turn(f"Read file {number}")
    return size(), time.process_time() - start


def measure() -> Iterator[Row]:
    os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
    os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    guard = Guard.from_file("provenance_guard")
    chats = {
        "the guard's checkpoints in LangChain": langchain,
        "Pydantic AI's history": pydantic_ai,
    }
    for name, chat in chats.items():
        run(chat, guard, 1)  # imports, and compiles the policy
        (small, _), (large, seconds) = run(chat, guard, 10), run(chat, guard, 100)
        yield f"{name}, 100 turns of 4 kB, in MB", large / 1e6, ""
        yield f"{name}, 100 turns, times 10 turns", large / small, "<= 11"
        yield "the time of those turns, times unguarded", seconds / run(chat, None, 100)[1], ""
