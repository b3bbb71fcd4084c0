"""Read an HTTP request for its handler. Whatever is wrong with it raises RefusedError."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.jsontext import parse_json
from evaluator.base.text import sha256, shorten
from evaluator.guard.remote import Request
from evaluator.service.keys import Key, Keys, Role, key_hash
from evaluator.service.operation import RefusedError

_sorted_json = json.JSONEncoder(sort_keys=True).encode
_TOO_LARGE = f"the body is larger than the limit of {limits.BODY_BYTES // limits.MEGABYTE} MB"


def read_key(request: HttpRequest, keys: Keys, role: Role) -> Key:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise RefusedError(401, "send a key, in the header `Authorization: Bearer KEY`")
    if (key := keys.get(key_hash(secret.strip()))) is None:
        raise RefusedError(401, "this key is not known")
    if key.role != role:
        raise RefusedError(403, f"this needs an {role}'s key, and that is an {key.role}'s")
    return key


async def read_bytes(request: HttpRequest) -> bytes:
    if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise RefusedError(413, _TOO_LARGE)
    body = bytearray()
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limits.BODY_BYTES:
                    raise RefusedError(413, _TOO_LARGE)
    except (TimeoutError, ClientDisconnect) as error:
        raise RefusedError(408, f"the body did not come in {limits.BODY_SECONDS} s") from error
    return bytes(body)


def read_json(body: bytes) -> Any:
    try:
        return parse_json(body.decode("utf-8-sig"), "body")
    except UnicodeDecodeError as error:
        raise RefusedError(400, f"body: byte {error.start} is not UTF-8") from error
    except InputError as error:
        raise RefusedError(400, f"{error.place}: {shorten(error.message, 200)}") from error


def read_fields(data: Any, model: type[BaseModel]) -> BaseModel:
    if not isinstance(data, dict):
        raise RefusedError(422, "the body must be a JSON object")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A missing field last, since the cause is often a misspelled one.
        first = min(error.errors(include_url=False), key=lambda each: each["type"] == "missing")
        field = shorten(str(first["loc"][0]), 60) if first["loc"] else "body"
        raise RefusedError(422, f"`{field}`: {first['msg']}") from error


def read_path(encoded: Mapping[str, str]) -> dict[str, str]:
    try:
        return {name: _name(unquote(part, errors="strict"), name) for name, part in encoded.items()}
    except UnicodeDecodeError as error:
        raise RefusedError(400, "the path is not percent-encoded UTF-8") from error


def read_request(key: str | None, *asked: object) -> Request | None:
    """The same JSON in another layout is the same request."""
    if key is None:
        return None
    return Request(_name(key, "Idempotency-Key"), sha256(_sorted_json(asked))[:32])


def _name(text: str, what: str) -> str:
    if not 0 < len(text) <= limits.NAME_LENGTH:
        raise RefusedError(422, f"`{what}` must have from 1 to {limits.NAME_LENGTH} characters")
    return text
