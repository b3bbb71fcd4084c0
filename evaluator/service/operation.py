"""What a route is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import Any, Generic, TypeVar, cast, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict

from evaluator.guard.guard import Guard
from evaluator.guard.remote import Request
from evaluator.service.keys import Key, Role

B = TypeVar("B")


class RequestBody(BaseModel):
    """A misspelled field is an error: without it a limit could be lost."""

    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class ResponseBody(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Error(ResponseBody):
    error: str


class RefusedError(Exception):
    """The request is answered with this status and message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message


@dataclass(frozen=True)
class RequestContext(Generic[B]):
    key: Key
    guard: Guard  # of the key's tenant
    path: Mapping[str, str]
    body: B
    request: Request | None  # if it has an Idempotency-Key


@dataclass(frozen=True)
class Operation:
    """The handler gives its id, its description, and the types of its body and its response."""

    method: str
    path: str
    role: Role
    handler: Callable[[RequestContext[Any]], ResponseBody]  # runs in a thread
    refusals: Sequence[int] = ()  # beyond those that any route may give

    @cached_property
    def body(self) -> type[RequestBody] | None:
        (body,) = get_args(get_type_hints(self.handler)["ctx"])
        return None if body is NoneType else cast(type[RequestBody], body)

    @property
    def response(self) -> type[ResponseBody]:
        return cast(type[ResponseBody], get_type_hints(self.handler)["return"])
