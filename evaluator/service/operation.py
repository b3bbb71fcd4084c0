"""What a route is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict

from evaluator.guard.guard import Guard
from evaluator.guard.requests import Request
from evaluator.service.keys import Key, Role

B = TypeVar("B")


class Body(BaseModel):
    """A misspelled field is an error: without it a limit could be lost."""

    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Error(Answer):
    error: str


class RefusedError(Exception):
    """The request is answered with this status and message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message


@dataclass(frozen=True)
class Call(Generic[B]):
    key: Key
    guard: Guard  # of the key's tenant
    path: Mapping[str, str]
    body: B
    request: Request | None  # if it has an Idempotency-Key


class Operation(NamedTuple):
    """The handler's name is its id, and the handler's docstring its description."""

    method: str
    path: str
    role: Role
    handler: Callable[[Call[Any]], Answer]  # runs in a thread
    body: type[BaseModel] | None
    answer: type[Answer]
    refusals: Sequence[int] = ()  # beyond those that any route may give
