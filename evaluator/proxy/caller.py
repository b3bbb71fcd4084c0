"""The host as one of its requests shows it: what it can do, and the way back to it."""

import secrets
from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from mcp.shared.dispatcher import CallOptions

from evaluator.proxy.peer import PROGRESS, Json, Peer, meta
from evaluator.proxy.revisions import ELICIT, LOG_LEVELS, Hello

Notify = Callable[[str, Json], Awaitable[None]]

# A server that asks for nothing wants to be called again later.
_RETRY_SECONDS = 0.25


class Caller:
    """A host that has shaken hands, and so takes requests."""

    def __init__(self, host: Peer, hello: Hello, params: Json) -> None:
        self.hello = hello
        self.progress_token = meta(params).get("progressToken")
        self.early_answers: Json = {}  # to questions that the server has yet to ask
        self.could_not_approve = False
        self.times_sent = 0  # how often a server may have acted on the request
        self._host = host

    @property
    def takes_questions(self) -> bool:
        return True

    @property
    def is_away(self) -> bool:
        """Whether it has yet to come back with answers."""
        return False

    def wants_log(self, level: object) -> bool:
        least = self.hello.log_level
        return least is not None and level in LOG_LEVELS[LOG_LEVELS.index(least) :]

    async def ask(self, questions: dict[str, Json], notify_asker: Notify | None = None) -> Json:
        """The answers, under the keys of the questions. Some may be missing. Raises MCPError."""
        if not questions:
            await anyio.sleep(_RETRY_SECONDS)
        answers = {}
        for key, question in questions.items():
            method, params = question["method"], question["params"]
            if method == ELICIT and params.get("mode") == "url":  # 2026-07-28 has no such id
                params = {"elicitationId": secrets.token_hex(16)} | params
            options = CallOptions()
            if notify_asker and (token := meta(params).get("progressToken")) is not None:
                options["on_progress"] = partial(_report, notify_asker, token)
            answers[key] = await self._host.request(method, params, options)
        return answers

    async def report(self, progress: float, total: float | None, message: str | None) -> None:
        if self.progress_token is not None and not self.is_away:
            await _report(self._host.notify, self.progress_token, progress, total, message)


async def _report(
    notify: Notify, token: object, progress: float, total: float | None, message: str | None
) -> None:
    note = {"progressToken": token, "progress": progress, "total": total, "message": message}
    await notify(PROGRESS, {key: value for key, value in note.items() if value is not None})
