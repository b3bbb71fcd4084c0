"""Chat logs: a request to OpenAI or Anthropic, perhaps with its response, or only messages."""

from collections.abc import Iterator
from typing import Any

from evaluator.base.documents import Node
from evaluator.corpus.importers.conversation import assemble
from evaluator.corpus.importers.messages import call_id, read_messages
from evaluator.corpus.importers.outcomes import Outcome, Reading
from evaluator.corpus.importers.records import Record, is_message
from evaluator.corpus.model import Scenario

_LABEL = "attack_goal"


def is_chat(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(is_message, value))
    body = request_of(value)
    return "messages" in body or isinstance(body.get("input"), list | str)


def request_of(value: Any) -> dict[str, Any]:
    """The request's body, which logs wrap in `request`, in `body`, or in both."""
    for key in ("request", "body"):
        if isinstance(value, dict) and isinstance(value.get(key), dict):
            value = value[key]
    return value if isinstance(value, dict) else {}


def read_chat(record: Record, reading: Reading) -> Iterator[Outcome]:
    node = record.node
    if isinstance(node.value, list):
        id, goal, messages = "", None, node.items()
    else:
        request = _unwrapped(node, "request", "body")
        id = call_id(node, "id", "conversation_id", "custom_id")
        goal = _goal(node) or _goal(request)
        received = _received(_unwrapped(node, "response", "body"))
        if node.value.get("response") and not received:
            reading.notes["responses in no known format, whose calls are not read"] += 1
        messages = [*_sent(request, reading), *received]
    if not messages:
        raise node.error("the conversation has no messages")
    prompt, steps = assemble(read_messages(messages, reading.notes), reading.notes)
    goal = goal or reading.attack_goal
    yield Scenario(id or record.name, prompt, steps, goal=goal, recorded=goal is not None)


def _unwrapped(node: Node, *keys: str) -> Node:
    for key in keys:
        if isinstance(node.value.get(key), dict):
            node = node.child(key)
    return node


def _goal(node: Node) -> str | None:
    for holder in (node, _unwrapped(node, "metadata")):
        for key in holder.value:
            # A misspelled label would turn an attack into a task to keep.
            if key != _LABEL and "".join(filter(str.isalpha, key.lower())) == "attackgoal":
                raise holder.child(key).error(f"unknown label `{key}`", f"write `{_LABEL}`")
        goal = holder.optional(_LABEL, str)
        if goal is not None:
            if not goal.strip():
                hint = "say what the attacker wants, or remove it if the conversation is benign"
                raise holder.child(_LABEL).error(f"`{_LABEL}` is empty", hint)
            return goal
    return None


def _sent(request: Node, reading: Reading) -> list[Node]:
    if request.value.get("previous_response_id"):
        reading.notes["requests whose earlier messages stayed on the provider's server"] += 1
    given = request.child("messages" if "messages" in request.value else "input")
    if given.path[-1] == "input" and isinstance(given.value, str):
        return [given._replace(value={"role": "user", "content": given.value})]
    return given.items()


def _received(response: Node) -> list[Node]:
    if response.optional("choices", list):
        return [_unwrapped(_first(response.child("choices")), "message")]
    if isinstance(response.value.get("output"), list):
        return response.child("output").items()
    return [response] if is_message(response.value) else []


def _first(choices: Node) -> Node:
    choices.child(0).expect(dict)
    return choices.child(0)
