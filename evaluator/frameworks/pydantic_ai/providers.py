"""What a model's provider does out of the guard's sight: run tools, and keep a history."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from evaluator.frameworks.chats import CONVERSATION, NO_SUCH_ROUTE, RESPONSE
from evaluator.messages.hosted import hosted_in

# Settings go into the request under these names, with or without the provider's in front.
_RAW = re.compile(r"extra_body|.*_additional_model_requests_fields")
_KEPT = {
    RESPONSE: re.compile(r"(.*_)?previous_(response|interaction|message)_id"),
    CONVERSATION: re.compile(r"conversation|openai_conversation_id"),
}


def hosted_tools(request: ModelRequestContext) -> Iterator[str]:
    for native in request.model_request_parameters.native_tools:
        if native.kind != "tool_search":  # it finds definitions, and runs nothing
            yield native.kind
    yield from hosted_in(_settings(request))


def kept_histories(request: ModelRequestContext) -> list[tuple[str, str]]:
    """The kind and id of each that the provider will put before the messages."""
    found = []
    for key, value in _settings(request):
        for kind in (kind for kind, pattern in _KEPT.items() if pattern.fullmatch(key)):
            if value != "auto":
                found.append((kind, str(value.get("id") if isinstance(value, Mapping) else value)))
            elif kind == CONVERSATION:  # a response is chosen only if all before it is there
                found += [each for each in histories_in(request.messages) if each[0] == kind][-1:]
    return found


def histories_in(messages: Sequence[ModelMessage]) -> list[tuple[str, str]]:
    found = []
    for response in (each for each in messages if isinstance(each, ModelResponse)):
        conversation = (response.provider_details or {}).get("conversation_id")
        found += [(RESPONSE, response.provider_response_id), (CONVERSATION, conversation)]
    return [(kind, id) for kind, id in found if id]


async def is_new(model: Model, conversation: str, has_store: bool) -> bool:
    """By the provider's word. With nobody to ask, only a store that has missed no run can tell."""
    for each in _models(model):
        if api := getattr(getattr(each, "client", None), "conversations", None):
            try:
                return not (await api.items.list(conversation, limit=1)).data
            except Exception as error:  # its classes need the provider's package
                return has_store and getattr(error, "status_code", None) in NO_SUCH_ROUTE
    return has_store


def _settings(request: ModelRequestContext) -> Iterator[tuple[str, Any]]:
    for model in _models(request.model):
        for key, value in {**(model.settings or {}), **(request.model_settings or {})}.items():
            fields = value if isinstance(value, Mapping) and _RAW.fullmatch(key) else {key: value}
            yield from ((str(k), v) for k, v in fields.items() if v not in (None, False, []))


def _models(model: Model) -> Iterator[Model]:
    yield model
    if isinstance(model, WrapperModel):
        yield from _models(model.wrapped)
    elif isinstance(model, FallbackModel):
        yield from (inner for each in model.models for inner in _models(each))
