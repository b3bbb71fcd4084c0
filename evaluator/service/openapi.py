"""The OpenAPI description of the routes."""

import re
from inspect import getdoc
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from evaluator.base import limits
from evaluator.service.health import Health
from evaluator.service.operation import Error, Operation
from evaluator.service.routes import OPERATIONS

Json = dict[str, Any]

_NAME = {"type": "string", "minLength": 1, "maxLength": limits.NAME_LENGTH}
_CAUSES = {
    400: "The request cannot be read",
    401: "No key, or an unknown one",
    403: "The key has another role",
    404: "The store has nothing with this id",
    408: "The body came too slowly",
    409: "The call is not open, or the question has been answered or has expired",
    413: "The body is too large",
    422: "A field is wrong, or the Idempotency-Key was another request's",
    503: "The store or the audit log cannot be used. Send it again, with the same Idempotency-Key",
}
_ONCE = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "The same request with the same key gets the same answer, and counts once.",
    "schema": _NAME,
}


def description() -> Json:
    models: set[type[BaseModel]] = {Error, Health, *(each.response for each in OPERATIONS)}
    wanted = [*models, *{each.body for each in OPERATIONS if each.body}]
    _, schemas = models_json_schema(
        [(model, "validation") for model in wanted], ref_template="#/components/schemas/{model}"
    )
    health = {"200": _response("It can decide", Health), "503": _response("It cannot", Health)}
    paths: Json = {"/healthz": {"get": {"operationId": "health", "responses": health}}}
    for each in OPERATIONS:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each)
    keys = {role: {"type": "http", "scheme": "bearer"} for role in ("agent", "approver")}
    about = "Rules on an agent's tool calls. On any status but 200, the call must not run."
    return {
        "openapi": "3.1.0",
        "info": {"title": "policyeval", "version": "1", "description": about},
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": keys},
    }


def _operation(operation: Operation) -> Json:
    names = re.findall(r"{(\w+)}", operation.path)
    parameters = [{"name": n, "in": "path", "required": True, "schema": _NAME} for n in names]
    statuses = [400, 401, 403, 503, *operation.refusals, *([404, 422] if names else [])]
    found: Json = {
        "operationId": operation.handler.__name__,
        "summary": getdoc(operation.handler),
        "security": [{operation.role: []}],
        "parameters": [*parameters, _ONCE] if operation.method == "POST" else parameters,
    }
    if operation.body:
        found["requestBody"] = {"required": True, "content": _content(operation.body)}
        statuses += [408, 413, 422]
    refusals = {str(status): _response(_CAUSES[status], Error) for status in sorted(statuses)}
    return found | {"responses": {"200": _response("Done", operation.response), **refusals}}


def _response(meaning: str, model: type[BaseModel]) -> Json:
    return {"description": meaning, "content": _content(model)}


def _content(model: type[BaseModel]) -> Json:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}
