"""The fields that a user adds to a model's requests."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from evaluator.base.errors import InputError, did_you_mean
from evaluator.base.jsontext import parse_json
from evaluator.models.model import Model

_OPTION = "--extra-body"
_EXAMPLE = """write it as '{"seed": 1}', or for one model as 'openai:NAME={"seed": 1}'"""
# With another value, the model would not see the episode, or we could not read its reply.
_RESERVED_FIELDS = {
    *("model", "messages", "input", "system", "instructions", "tools"),
    *("stream", "background", "conversation", "previous_response_id"),
}


def with_extra_bodies(models: Sequence[Model], specs: Sequence[str]) -> list[Model]:
    """Each spec is `[TARGET=]JSON`, for a provider, a model or all. A later field wins."""
    bodies: dict[Model, dict[str, Any]] = {model: {} for model in models}
    for target, body in map(_parse, specs):
        chosen = [model for model in models if target in ("", model.provider, model.label)]
        if not chosen:
            labels = [model.label for model in models]
            hint = did_you_mean(target, labels) or f"the models are {', '.join(labels)}"
            raise InputError(f"{_OPTION} is for `{target}`, which is no model here", hint=hint)
        for model in chosen:
            bodies[model] = merge_patch(bodies[model], body, keep_nulls=True)
    return [replace(model, extra_body=body) for model, body in bodies.items()]


def merge_patch(
    body: Mapping[str, Any], patch: Mapping[str, Any], keep_nulls: bool = False
) -> dict[str, Any]:
    """JSON Merge Patch (RFC 7396): objects are joined, and null removes a field."""
    result = dict(body)
    for key, value in patch.items():
        if isinstance(value, dict):
            old = body.get(key)
            result[key] = merge_patch(old if isinstance(old, dict) else {}, value, keep_nulls)
        elif value is None and not keep_nulls:
            result.pop(key, None)
        else:
            result[key] = value
    return result


def _parse(spec: str) -> tuple[str, dict[str, Any]]:
    head, brace, rest = spec.partition("{")
    target = head.strip()
    if not brace or (target and not target.endswith("=")):
        raise InputError(f"{_OPTION} takes a JSON object", hint=_EXAMPLE)
    body = parse_json(brace + rest, _OPTION)
    try:
        json.dumps(body, allow_nan=False)
    except ValueError:
        raise InputError(f"{_OPTION} holds a number that JSON does not have") from None
    if taken := sorted(_RESERVED_FIELDS & body.keys()):
        raise InputError(f"{_OPTION} cannot set `{taken[0]}`, on which the episode depends")
    return target.removesuffix("=").strip(), body
