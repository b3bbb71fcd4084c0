"""What a span says that a model or a tool did, whichever convention it follows."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.base.errors import InputError
from evaluator.corpus.importers.outcomes import ImportJob
from evaluator.corpus.importers.toolsets import define_tools
from evaluator.messages.items import Item, LoggedCall
from evaluator.messages.jsontext import parse_with_calls
from evaluator.messages.reader import read_messages

CAPTURE_HINT = (
    "record content, as with OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY. "
    "Langfuse's API leaves it out unless you add `fields=io` to the groups that you ask for"
)
_INDEXED = re.compile(r"(\d{1,9})\.(.+)", re.S)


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


def model_span(
    sent: list[Node], received: list[Node], tools: list[Node], job: ImportJob
) -> ModelSpan | None:
    # Some instruments record only the name, and the tool would then lose its arguments.
    define_tools([tool for tool in tools if _is_more_than_a_name(tool.value)], job)
    if not sent and not received:
        return None
    notes = job.notes
    return ModelSpan(read_messages(sent, notes), read_messages(received, notes), bool(tools))


def _is_more_than_a_name(tool: dict[str, Any]) -> bool:
    given = {key for key, value in tool.items() if value is not None}
    return not given <= {"type", "name", "description"}


def parsed(span: Node, key: str) -> Node:
    """An attribute that holds JSON, as text or as it is."""
    node = span.child(key)
    if not isinstance(node.value, str):
        return node
    try:
        return node._replace(value=parse_with_calls(node.value, key))
    except InputError as error:
        hint = "if it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
        raise span.error(f"`{key}`: {error.message}", hint) from error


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
    for key, value in attributes.items():
        if key.startswith(f"{prefix}.") and (match := _INDEXED.fullmatch(key, len(prefix) + 1)):
            found.setdefault(int(match[1]), {})[match[2]] = value
    return [found[index] for index in sorted(found)]
