"""A LangChain application that keeps its chats as plain dicts, with nothing of the guard's."""

from itertools import count, cycle

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, convert_to_openai_messages

from evaluator.frameworks.langchain import guard_middleware

_IDS = count()


class _Replies(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


class Dicts:
    def __init__(self, guard, **options):
        self.ran = []
        self._middleware = guard_middleware(guard, options=lambda _: options) if guard else ()

    def run(self, messages, *replies):
        def refund(amount: int):
            """Refund."""
            self.ran.append(amount)
            return "Refunded"

        model = _Replies(messages=iter(replies))
        agent = create_agent(model, [refund], middleware=self._middleware)
        return convert_to_openai_messages(agent.invoke({"messages": messages})["messages"])


def pay(amount):
    call = {"name": "refund", "args": {"amount": amount}, "id": f"c{next(_IDS)}"}
    return AIMessage("", tool_calls=[call])


def said(*texts):
    """By the user and the model in turn."""
    roles = cycle(["user", "assistant"])
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
