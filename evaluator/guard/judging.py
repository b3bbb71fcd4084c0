"""Judges on a live agent: whatever the model does, the guard has an answer or a failure in time."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from evaluator.base import limits
from evaluator.base.system import after_fork
from evaluator.base.text import printable, sha256, shorten
from evaluator.guard.latch import Latch
from evaluator.tools.patterns import BUILT_IN
from evaluator.trace.events import Judgement, Proposal

if TYPE_CHECKING:
    from evaluator.models.judge import JudgeModel

# An answer, or why there is none.
Verdict = float | str

_log = logging.getLogger("policyeval")
_FAILURES = "judges' failures"  # in `Proposal.shared`


class _Request:
    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.is_over = threading.Event()
        self.verdict: Verdict = "it stopped without an answer"


class TimedJudge:
    """One model, for all the conversations under one policy."""

    def __init__(self, model: "JudgeModel", seconds: float) -> None:
        self.identity = model.identity
        self.seconds = seconds
        self.failures = Counter[str]()  # by the judge's name
        self._model = model
        self._reset()
        after_fork(self, TimedJudge._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._running: dict[str, _Request] = {}  # by text, so that equal ones share a request

    def answers(self, latch: Latch) -> "JudgeAnswers":
        """For one conversation."""
        return JudgeAnswers(self, latch)

    def ask(self, text: str) -> Verdict:
        with self._lock:
            now = time.monotonic()
            if (request := self._running.get(text)) is None:
                # A thread cannot be stopped, so there has to be a last one that hangs.
                hung = sum(each.deadline <= now for each in self._running.values())
                if hung >= limits.JUDGES_HUNG:
                    return "it is still busy with earlier questions"
                request = _Request(now + self.seconds)
                threading.Thread(target=self._work, args=(text, request), daemon=True).start()
                self._running[text] = request
        if request.is_over.wait(min(request.deadline - now, threading.TIMEOUT_MAX)):
            return request.verdict
        return f"it gave no answer in {self.seconds:.3g} s"

    def _work(self, text: str, request: _Request) -> None:
        try:
            request.verdict = self._model(text)
        except (Exception, SystemExit) as error:
            from evaluator.tools.masking import Masker

            # The message may quote anything, so the record gets only its kind.
            request.verdict = f"it failed with {type(error).__name__}"
            said = shorten(Masker(BUILT_IN)(str(error)), 300)
            _log.warning(printable(f"the judges' model failed: {type(error).__name__}: {said}"))
        finally:
            with self._lock:
                self._running.pop(text, None)
            request.is_over.set()

    def count_failure(self, name: str, reason: str) -> None:
        with self._lock:
            self.failures[name] += 1
        _log.warning(f"the judge `{name}` counts as 0 or 1, whichever is stricter: {reason}")


class JudgeAnswers:
    """One conversation's answers from one model. The latch must be held.

    A failure counts only for the call that met it, so the next one asks again.
    """

    def __init__(self, judge: TimedJudge, latch: Latch) -> None:
        self._judge = judge
        self._latch = latch
        self._known: dict[str, float] = {}  # by the text's hash
        self._asked: dict[str, Verdict] = {}  # for the call that is being decided
        self._may_ask = True

    def learn(self, judged: Mapping[str, Judgement] | None) -> None:
        for each in judged.values() if judged else ():
            if each.model == self._judge.identity and not each.failure:
                self._known[each.text] = each.value

    def turn_to(self, call: Proposal, may_ask: bool = True) -> None:
        """Before each attempt to decide it. Unless it `may_ask`, only known answers count."""
        self._may_ask = may_ask
        self._asked = call.shared.setdefault((_FAILURES, self), {})

    def __call__(self, name: str, text: str) -> float | None:
        """Raises OvertakenError."""
        digest, asked = sha256(text), self._asked
        # Each call that overtakes this one can change its text.
        is_new = digest not in self._known and digest not in asked
        if is_new and self._may_ask and len(asked) < limits.JUDGE_ASKS:
            with self._latch.released():
                verdict = asked[digest] = self._judge.ask(text)
                if isinstance(verdict, float):
                    self._known[digest] = verdict
        return self._known.get(digest)

    def for_the_record(self, way: Proposal) -> dict[str, Judgement] | None:
        """Those that were asked, each with the model and the cause of its failure."""
        found = {name: each for name, each in (way.judged or {}).items() if each.text}
        if not self._may_ask:  # then a missing answer is no failure of the model
            found = {name: each for name, each in found.items() if not each.failure}
        for name, each in found.items():
            if not each.model:  # or it is from before a person's yes
                found[name] = self._completed(name, each)
        return found or None

    def _completed(self, name: str, judgement: Judgement) -> Judgement:
        changes: dict[str, Any] = {"model": self._judge.identity}
        if judgement.failure:
            changes["failure"] = reason = str(self._asked.get(judgement.text, judgement.failure))
            if name not in self._asked:  # an attempt that is repeated counts once
                self._asked[name] = reason
                self._judge.count_failure(name, reason)
        return judgement._replace(**changes)
