"""A span in one shape, whatever exported it, and what it can say that a model or a tool did."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.corpus.importers.job import ImportJob, tool_entries
from evaluator.messages.items import Item, LoggedCall
from evaluator.messages.jsontext import parse_with_calls
from evaluator.messages.outputs import output_text
from evaluator.messages.reader import read_messages
from evaluator.messages.values import arguments, first_of, first_text, seconds

CAPTURE_HINT = (
    "record content, as with OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY. "
    "Langfuse's API leaves it out unless you add `fields=io` to the groups that you ask for"
)
MERGED_TOOLS = "(merged tools)"  # ADK's summary of parallel calls, which have spans of their own
_INDEXED = re.compile(r"(\d{1,9})\.(.+)", re.S)


class RawSpan(NamedTuple):
    trace: str
    id: str
    parent: str
    name: str
    # In nanoseconds, and 0 if unknown.
    start: int
    end: int
    failed: bool
    attributes: dict[str, Any]
    events: Sequence[tuple[str, dict[str, Any]]] = ()  # the name and attributes of each


class ModelSpan(NamedTuple):
    sent: list[Item]
    received: list[Item]
    offers_tools: bool = False
    # An agent's span sums up the requests to the model inside it.
    sums_up: bool = False
    # The whole history, as a graph returns it.
    state: Sequence[Item] = ()


class ToolSpan(NamedTuple):
    call: LoggedCall
    has_arguments: bool
    output: str | None
    failed: bool


class RetrieverSpan(NamedTuple):
    documents: list[str]


Activity = ModelSpan | ToolSpan | RetrieverSpan


@dataclass(eq=False)
class Span:
    """All that is kept of a span that has been read."""

    trace: str
    id: str
    parent: str
    start: int
    end: int
    place: Place
    # An error waits here, since it spoils the whole conversation.
    content: Activity | InputError | None
    # A traced function that has no type, and so may be a tool.
    untyped: ToolSpan | None
    # Any other span is kept only to tell which stands inside which.
    is_about_agents: bool
    is_agent: bool
    principal: dict[str, Any]
    # A span takes this and the rest from those that it stands inside, once all are known.
    conversation: str
    # The id of the nearest tool's span and its call, and the id of the nearest agent's span.
    scope: str = ""
    outer_call: LoggedCall | None = None
    run: str = ""

    @property
    def start_time(self) -> float | None:
        return _seconds(self.start)

    @property
    def end_time(self) -> float | None:
        return _seconds(self.end)

    def error(self, message: str, hint: str | None = None) -> InputError:
        return InputError(f"trace {self.trace[:40]}: {message}", self.place, hint)


def _seconds(nanoseconds: int) -> float | None:
    return seconds(nanoseconds // 1000 / 1e6) if nanoseconds < 1 << 64 else None


class SpanFields(NamedTuple):
    """What each convention is given: a span's flat attributes, and the means to read them."""

    node: Node
    raw: RawSpan
    job: ImportJob

    def get(self, *keys: str) -> Any:
        return first_of(self.node.value, *keys)

    def text(self, *keys: str) -> str:
        return first_text(self.node, *keys)

    def json(self, key: str) -> Node:
        """An attribute that must hold JSON, as text or as it is."""
        node = self.node.child(key)
        if not isinstance(node.value, str):
            return node
        try:
            return node._replace(value=parse_with_calls(node.value, key))
        except InputError as error:
            hint = "if it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
            raise self.node.error(f"`{key}`: {error.message}", hint) from error

    def nodes(self, values: list[Any]) -> list[Node]:
        """For messages that were put together from its attributes."""
        return self.node._replace(value=values).items()

    def model(
        self, sent: list[Node], received: list[Node], tools: Any, sums_up: bool = False
    ) -> ModelSpan | None:
        offered = tool_entries(
            tools if isinstance(tools, Node) else self.node._replace(value=tools)
        )
        # Some instruments record only the name, and the tool would then lose its arguments.
        self.job.define_tools(tool for tool in offered if _is_more_than_a_name(tool.value))
        if not sent and not received:
            return None
        items = [read_messages(messages, self.job.notes) for messages in (sent, received)]
        return ModelSpan(items[0], items[1], bool(offered), sums_up)

    def tool(self, id: str, name: str, args: Any, output: Any, failed: bool = False) -> ToolSpan:
        """`args` and `output` are None if they were not recorded."""
        call = LoggedCall(id, name, arguments(args))
        text = None if output is None else output_text(output, self.job.notes)
        return ToolSpan(call, args is not None, text, self.raw.failed or failed)


def _is_more_than_a_name(tool: dict[str, Any]) -> bool:
    given = {key for key, value in tool.items() if value is not None}
    return not given <= {"type", "name", "description"}


def parsed_if_json(value: Any) -> Any:
    try:
        return parse_with_calls(value, "") if isinstance(value, str) else value
    except InputError:
        return value


def as_mapping(value: Any) -> dict[str, Any]:
    value = parsed_if_json(value)
    return value if isinstance(value, dict) else {}


def spread(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """A list that is spread over attributes: `PREFIX.0.role`, `PREFIX.1.role` and so on."""
    found: dict[int, dict[str, Any]] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix) and (match := _INDEXED.fullmatch(key, len(prefix))):
            found.setdefault(int(match[1]), {})[match[2]] = value
    return [found[index] for index in sorted(found)]
