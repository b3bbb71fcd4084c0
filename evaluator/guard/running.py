"""One call that the guard sees through: checked and reserved on entry, and observed by the exit."""

from types import TracebackType
from typing import TYPE_CHECKING

from evaluator.trace.decision import Decision
from evaluator.trace.events import Proposal

if TYPE_CHECKING:
    from evaluator.guard.conversation import Conversation


class CallDeniedError(Exception):
    """The tool did not run. The message is the advice, which is meant for the model."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        return self.decision.advice


class RunningCall:
    """Made by `Conversation.call`."""

    decision: Decision

    def __init__(self, conversation: "Conversation", call: Proposal) -> None:
        self._conversation = conversation
        self._call = call
        self._is_used = self._is_observed = False

    def observe(self, output: object, *, failed: bool = False) -> str:
        """Record what the tool returned. Gives the text to show to the model."""
        self._is_observed, call = True, self._call
        return self._conversation._observe(call.tool, call, output, call.id, failed)

    def __enter__(self) -> "RunningCall":
        return self._start(self._conversation._rule(self._unused()))

    async def __aenter__(self) -> "RunningCall":
        return self._start(await self._conversation._rule_async(self._unused()))

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        """A call that failed may have had its effect, and its error can carry an injection."""
        if not self._is_observed:
            said = "" if error is None else str(error)
            text = self.observe(said, failed=error is not None)
            if text != said and isinstance(error, Exception):
                raise RuntimeError(text) from error

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)

    def _unused(self) -> Proposal:
        """The record keeps a proposal, so each later entry needs its own."""
        is_used, self._is_used = self._is_used, True
        return self._call.copy() if is_used else self._call

    def _start(self, decision: Decision) -> "RunningCall":
        self.decision, self._is_observed = decision, False
        if not decision.allowed:
            raise CallDeniedError(decision)
        return self
