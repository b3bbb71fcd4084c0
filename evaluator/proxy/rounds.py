"""Requests of a stateless host, which is asked things through `input_required` results.

A request that needs an answer waits here, and the host's retry takes it up where it stopped. So a
call is judged and counted once, and what runs is what was judged. The `requestState` is a random
name for the waiting request: it holds nothing that could be forged, and its first use removes it.
"""

import json
import math
import secrets
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError
from mcp.types import INVALID_PARAMS, INVALID_REQUEST
from mcp.types.methods import INPUT_REQUIRED_METHODS

from evaluator.proxy.host import Caller, Host, Notify
from evaluator.proxy.peer import Json, meta, without_our_meta
from evaluator.proxy.revisions import Hello, bare

# A host need not retry.
RETRY_SECONDS = 600.0

_Handler = Callable[[Caller], Awaitable[Json]]


@dataclass(eq=False)
class _Round:
    questions: dict[str, Json]
    answers: Json | None = None
    is_over: anyio.Event = field(default_factory=anyio.Event)


class _Exchange(Caller):
    """One request with all its retries."""

    def __init__(self, host: Host, hello: Hello, method: str, params: Json) -> None:
        super().__init__(host, hello, params)
        self.early_answers = _answers(params)
        self.method, self.params = method, params
        self.scope = anyio.CancelScope()
        self.state = ""
        self._outcome: Json | Exception | None = None
        self._due: deque[_Round] = deque()
        self._shown: _Round | None = None
        self._news = anyio.Event()

    @property
    def takes_questions(self) -> bool:
        return self.method in INPUT_REQUIRED_METHODS and not self.scope.cancel_called

    @property
    def is_away(self) -> bool:
        return self._shown is not None

    async def ask(self, questions: dict[str, Json], notify_asker: Notify | None = None) -> Json:
        asked = _Round(questions)
        if self.takes_questions:
            self._due.append(asked)
            self._news.set()
            try:
                await asked.is_over.wait()
            finally:
                if asked in self._due:
                    self._due.remove(asked)
        if asked.answers is None:
            raise MCPError(INVALID_REQUEST, "The host gave no answer.")
        return asked.answers

    async def run(self, handler: _Handler) -> None:
        """Until the host has the outcome, cancels, or fails to come back."""
        with self.scope:
            try:
                self._outcome = await handler(self)
            except Exception as error:
                self._outcome = error
            self._news.set()
            await anyio.sleep_forever()
        for asked in filter(None, (self._shown, *self._due)):
            asked.is_over.set()

    def resume(self, hello: Hello, params: Json, answers: Json) -> None:
        assert self._shown is not None
        self.hello, self.progress_token = hello, meta(params).get("progressToken")
        self.scope.deadline = math.inf
        self._shown.answers = answers
        self._shown.is_over.set()
        self._shown = None

    async def reply(self) -> Json:
        """The next questions, or the outcome."""
        try:
            while not self._due and self._outcome is None:
                await self._news.wait()
                self._news = anyio.Event()
            if self._due:
                return self._send_away(self._due.popleft())
            if isinstance(self._outcome, Exception):
                raise self._outcome
            return self._outcome or {}
        finally:
            if not self.is_away:
                self.scope.cancel()

    def _send_away(self, asked: _Round) -> Json:
        self._shown, self.state = asked, secrets.token_urlsafe(32)
        self.scope.deadline = anyio.current_time() + RETRY_SECONDS
        requests = {
            key: question | {"params": without_our_meta(question["params"])}
            for key, question in asked.questions.items()
        }
        result: Json = {"resultType": "input_required", "requestState": self.state}
        return result | ({"inputRequests": requests} if requests else {})


class Rounds:
    def __init__(self, host: Host, tasks: TaskGroup) -> None:
        self._host = host
        self._tasks = tasks
        self._waiting: dict[str, _Exchange] = {}

    async def serve(self, hello: Hello, method: str, params: Json, handler: _Handler) -> Json:
        """Begin a request with `handler`, or go on with the one that its state names."""
        state = params.get("requestState")
        if state is None:
            exchange = _Exchange(self._host, hello, method, params)
            self._tasks.start_soon(self._run, exchange, handler)
        else:
            answers = _answers(params)
            exchange = self._take(state, method, params)
            exchange.resume(hello, params, answers)
        result = await exchange.reply()
        if exchange.is_away:
            self._waiting[exchange.state] = exchange
        return result

    async def _run(self, exchange: _Exchange, handler: _Handler) -> None:
        await exchange.run(handler)
        self._waiting.pop(exchange.state, None)

    def _take(self, state: object, method: str, params: Json) -> _Exchange:
        exchange = self._waiting.pop(state, None) if isinstance(state, str) else None
        if exchange is None or exchange.scope.cancel_called:
            reason = "is unknown, used or expired: send the request again without it"
            raise MCPError(INVALID_PARAMS, f"This requestState {reason}.")
        if (method, _subject(params)) != (exchange.method, _subject(exchange.params)):
            exchange.scope.cancel()
            raise MCPError(INVALID_PARAMS, "This requestState belongs to another request.")
        return exchange


def _answers(params: Json) -> Json:
    answers = params.get("inputResponses", {})
    if not (isinstance(answers, dict) and all(isinstance(a, dict) for a in answers.values())):
        raise MCPError(INVALID_PARAMS, "`inputResponses` must be an object of results.")
    return {key: without_our_meta(answer) for key, answer in answers.items()}


def _subject(params: Json) -> str:
    """As text, in which `true` is not 1."""
    return json.dumps(bare(params) | {"_meta": None}, sort_keys=True, default=repr)
