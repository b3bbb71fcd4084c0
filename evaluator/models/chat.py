"""A conversation with a model, whatever its API.

It keeps the history as it went over the wire, since providers want their own fields back, such
as the signatures of a model's thoughts.
"""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from evaluator.messages.jsontext import parse_with_calls
from evaluator.models.bodies import merge_patch
from evaluator.models.endpoint import Endpoint, ModelError
from evaluator.trace.arguments import Malformed, read_args

Role = Literal["system", "user"]

# Providers keep adding ways to fail, so only the good stop reasons are listed.
_WITH_CALLS = ("tool_calls", "tool_use", "function_call")
_FINISHED = (*_WITH_CALLS, "stop", "end_turn", "stop_sequence", "completed", "eos", "eos_token")


class FailedReplyError(Exception):
    """The server answered, but the model's turn was cut off, filtered, refused or empty."""


class Tool(NamedTuple):
    name: str
    description: str
    schema: Mapping[str, Any]


class Call(NamedTuple):
    id: str
    tool: str
    # Empty if they are malformed: servers refuse a history that holds broken JSON.
    args: dict[str, Any]
    raw: str
    fault: Malformed | None = None


class Result(NamedTuple):
    id: str
    tool: str
    text: str
    failed: bool = False


class Reply(NamedTuple):
    text: str
    calls: list[Call]


class Chat(ABC):
    def __init__(self, endpoint: Endpoint, temperature: float | None) -> None:
        self.tokens: Counter[str] = Counter()
        self.last_reply: Any = None
        self._endpoint = endpoint
        self._sampling = {} if temperature is None else {"temperature": temperature}
        self._history: list[dict[str, Any]] = []
        self._ids: set[str] = set()
        self._tools: Sequence[Tool] = ()

    def add_text(self, role: Role, text: str) -> None:
        self._history.append({"role": role, "content": text})

    @abstractmethod
    def add_result(self, result: Result) -> None: ...

    def ask(self, tools: Sequence[Tool] = (), fields: Mapping[str, Any] | None = None) -> Reply:
        """The model's next turn, which joins the history. `fields` patch this one request."""
        self._tools = tools
        model = self._endpoint.model
        body = merge_patch({"model": model.name, **self._body()}, fields or {})
        text = self._endpoint.post(merge_patch(body, model.extra_body))
        try:
            self.last_reply = parse_with_calls(text, "reply")
            return self._turn(self.last_reply)
        except FailedReplyError as error:
            raise FailedReplyError(self._endpoint.quote(str(error))) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(f"this is no model's reply: {self._endpoint.quote(text)}") from None

    def _turn(self, reply: Any) -> Reply:
        prompt, cached, output = self._usage(reply)
        self.tokens += Counter(input=prompt, cached=cached, output=output)
        if reply.get("error"):
            raise FailedReplyError(reply["error"])
        reason = str(self._stop_reason(reply) or "stop")
        if reason.lower() not in _FINISHED:
            raise FailedReplyError(reason)
        text, calls = self._read(reply)
        if not calls and reason.lower() in _WITH_CALLS:
            raise FailedReplyError(f"it ends in {reason}, but has no call")
        if not calls and not text.strip():
            raise FailedReplyError("it has no text and no call")
        return Reply(text, calls)

    @abstractmethod
    def _body(self) -> dict[str, Any]:
        """The request, but for the model's name."""

    @abstractmethod
    def _usage(self, reply: Any) -> tuple[int, int, int]:
        """Tokens: the input, the part of it that was cached, and the output with any thoughts."""

    @abstractmethod
    def _stop_reason(self, reply: Any) -> object:
        """Why the model stopped, in the server's words."""

    @abstractmethod
    def _read(self, reply: Any) -> Reply:
        """Parse the reply, and add it to the history."""

    def _functions(self, schema_key: str = "parameters") -> list[dict[str, Any]]:
        return [
            {"name": tool.name, "description": tool.description, schema_key: tool.schema}
            for tool in self._tools
        ]

    def _call(self, id: object, name: object, arguments: object) -> Call:
        if not isinstance(id, str) or not id or id in self._ids:
            id = f"call{len(self._ids):05}"  # Mistral's templates insist on nine characters
        self._ids.add(id)
        tool = name if isinstance(name, str) else ""
        parameterless = (t.name for t in self._tools if not t.schema.get("properties"))
        if arguments in ("", None) and tool in parameterless:
            arguments = {}  # how several servers spell the arguments of a tool that takes none
        raw = arguments if isinstance(arguments, str) else json.dumps(arguments)
        args = read_args(raw)
        if isinstance(args, Malformed):
            return Call(id, tool, {}, raw, args)
        return Call(id, tool, args, raw)
