"""Chat logs: a request to a model, perhaps with its response, or only messages."""

from collections.abc import Iterator
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.errors import Place
from evaluator.corpus.importers.accounting import mentions_in
from evaluator.corpus.importers.conversation import scenario_of
from evaluator.corpus.importers.job import ImportJob, Outcome, offered_tools, tool_entries
from evaluator.corpus.importers.records import LogRecord
from evaluator.messages import gemini
from evaluator.messages.reader import is_message, note_doubtful, read_messages
from evaluator.messages.values import first_text, inside

_LABEL = "attack_goal"
_AROUND_A_REQUEST = (
    *("request", "body", "params"),
    *("input", "inputBodyJson"),  # Bedrock's invocation logs
    *("checkpoint", "channel_values", "values"),  # LangGraph's state
)
_AROUND_A_REPLY = ("response", "result", "body", "output", "outputBodyJson", "message", "content")
# Google's SDK runs tools itself, and then returns the whole conversation under this key.
_HISTORIES = ("automatic_function_calling_history", "automaticFunctionCallingHistory")
_LISTS = ("messages", "contents", "input")


def is_chat(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(is_message, value))
    if not isinstance(value, dict):
        return False
    body = _request(Node(value, Place(""))).value
    keys = (*_LISTS, *_HISTORIES)
    return "messages" in body or any(isinstance(body.get(key), list | str) for key in keys)


def read_chat(record: LogRecord, job: ImportJob) -> Iterator[Outcome]:
    node = record.node
    id, goal, attributes = "", None, None
    if isinstance(node.value, list):
        messages = node.items()
    else:
        request = _request(node)
        response = _unwrapped(node, "response", "body")
        id = first_text(node, "id", "conversation_id", "custom_id", "thread_id")
        goal = _goal(node) or _goal(request) or _goal(response)
        attributes = _attributes(node) or _attributes(request)
        received = replies_in(node, job)
        if _unwrapped(node, "output").value.get("outputBodyS3Path"):
            hint = "put that file's content under `outputBodyJson`, or --skip-bad this record"
            raise node.error("Bedrock stored the reply in a file of its own", hint)
        if _is_more_than_prose(node.value.get("response")) and not received:
            job.notes["responses in no known format, whose calls are not read"] += 1
        sent = _sent(request, job)
        history = next((response.child(k).items() for k in _HISTORIES if response.value.get(k)), [])
        messages = [*(history or sent), *received]
        if job.define:
            offered = (tool_entries(offered_tools(each)) for each in (request, response))
            job.define_tools(next(filter(None, offered), ()))
    if not messages:
        raise node.error("the conversation has no messages")
    items = read_messages(messages, job.notes)
    note_doubtful(items, job.notes)
    yield scenario_of(id or record.name, items, job, attributes, goal)


def is_run_state(value: Any) -> bool:
    return isinstance(value, dict) and {"original_input", "generated_items"} <= value.keys()


def read_run_state(record: LogRecord, job: ImportJob) -> Iterator[Outcome]:
    """A run of the OpenAI Agents SDK, as `RunState.to_json` saves it."""
    state = record.node
    made = state.child("session_items" if state.value.get("session_items") else "generated_items")
    # A request for approval repeats its call.
    kept = [item for item in made.items() if item.optional("type", str) != "tool_approval_item"]
    messages = [*_messages(state.child("original_input")), *(i.child("raw_item") for i in kept)]
    yield scenario_of(record.name, read_messages(messages, job.notes), job)


def replies_in(node: Node, job: ImportJob) -> list[Node]:
    """The model's reply, however deep the log has wrapped it."""
    for key in ("choices", "candidates"):
        if node.optional(key, list):
            choice = _followed(node.child(key).items(), job)
            is_geminis = key == "candidates"
            return [choice._replace(value=gemini.reply_of(choice.value)) if is_geminis else choice]
    if isinstance(node.value.get("output"), list):
        output = node.child("output").items()
        are_choices = output and all(_is_choice(each.value) for each in output)
        return [_followed(output, job)] if are_choices else output
    is_call = str(node.value.get("type")).endswith("_call") and not is_chat(node.value)
    if is_call or is_message(node.value):
        return [node]
    inner = (node.child(key) for key in _AROUND_A_REPLY if isinstance(node.value.get(key), dict))
    return next(filter(None, (replies_in(each, job) for each in inner)), [])


def _is_choice(value: Any) -> bool:
    return is_message(inside(value, "message")) and "type" not in value


def _followed(choices: list[Node], job: ImportJob) -> Node:
    """They are alternatives, of which the agent can have followed only one."""
    if len(choices) > 1:
        job.notes["alternative replies, left out"] += len(choices) - 1
    choice = next((each for each in choices if mentions_in(each.value)), choices[0])
    choice.expect(dict)
    return _unwrapped(choice, "message")


def _request(node: Node) -> Node:
    """The request's body, however the log wraps it. Beside `messages`, `params` are settings."""
    for key in _AROUND_A_REQUEST:
        if key == "request" or "messages" not in node.value:
            node = _unwrapped(node, key)
    return node


def _unwrapped(node: Node, *keys: str) -> Node:
    for key in keys:
        if isinstance(node.value.get(key), dict):
            node = node.child(key)
    return node


def _is_more_than_prose(response: Any) -> bool:
    is_stream = isinstance(response, str) and response.lstrip().startswith(("data:", "event:"))
    return is_stream or (bool(response) and isinstance(response, dict | list))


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


def _attributes(node: Node) -> dict[str, Any] | None:
    found = (holder.value.get("attributes") for holder in (node, _unwrapped(node, "metadata")))
    return next((value for value in found if isinstance(value, dict)), None)


def _sent(request: Node, job: ImportJob) -> list[Node]:
    if request.value.get("previous_response_id"):
        job.notes["requests whose earlier messages stayed on the provider's server"] += 1
    key = next((key for key in _LISTS if key in request.value), None)
    if key is None:
        return []
    return request.child(key).items() if key == "messages" else _messages(request.child(key))


def _messages(given: Node) -> list[Node]:
    """A bare text stands for a message from the user."""
    return [
        node._replace(value={"role": "user", "content": node.value})
        if isinstance(node.value, str)
        else node
        for node in ([given] if isinstance(given.value, str) else given.items())
    ]
