"""The hook asks a judge between two attempts at an event, so never under the session's lock."""

import time
from functools import partial
from typing import TYPE_CHECKING

from evaluator.guard.judging import TimedJudge, Verdict
from evaluator.hook.session import VerdictNeeded

if TYPE_CHECKING:
    from evaluator.models.judge import JudgeModel


class DeferredJudge(TimedJudge):
    def __init__(self, model: "JudgeModel", seconds: float, deadline: float) -> None:
        """After the `deadline`, a `time.monotonic`, no judge is waited for."""
        super().__init__(model, seconds)
        self._deadline = deadline
        self._verdicts: dict[str, Verdict] = {}

    def ask(self, text: str) -> Verdict:
        if text in self._verdicts:
            return self._verdicts[text]
        if time.monotonic() >= self._deadline:
            return "the hook had no time left to ask it"
        raise VerdictNeeded(partial(self._ask_now, text))

    def _ask_now(self, text: str) -> None:
        self.seconds = min(self.seconds, max(self._deadline - time.monotonic(), 0))
        self._verdicts[text] = super().ask(text)
