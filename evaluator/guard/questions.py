"""One conversation's questions to a person, and their answers. A call is known by its hash."""

import time
from dataclasses import dataclass
from typing import Literal

from evaluator.guard.denial import NOT_APPROVED
from evaluator.store.audit import call_hash
from evaluator.store.base import new_key
from evaluator.trace.decision import Decision
from evaluator.trace.events import Approval, Proposal, Ruling

Status = Literal["waiting", "approved", "refused", "used", "expired"]


@dataclass(slots=True)
class Question:
    id: str
    call: str
    expires: float
    answer: Approval | None = None
    is_used: bool = False

    @property
    def status(self) -> Status:
        if self.is_used:
            return "used"
        if self.answer and self.answer.is_refusal:
            return "refused"
        if (self.answer or self).expires <= time.time():
            return "expired"
        return "approved" if self.answer else "waiting"


class Questions:
    def __init__(self) -> None:
        self.by_id: dict[str, Question] = {}
        self.waiting: dict[str, Question] = {}  # by call; some may have expired
        self.approvals: dict[str, Approval] = {}  # by call
        self.refusals: dict[str, Approval] = {}
        self._latest: dict[str, Question] = {}
        self._answered: set[str] = set()

    def has_approved(self, call: Proposal) -> bool:
        """Whether a yes for this call is unspent, and has not expired."""
        return _stands(self.approvals.get(call_hash(call)))

    def applied(self, ruling: Ruling, seconds: float) -> Ruling:
        """An ask opens a question, unless one waits for this call or a person has just said no."""
        if ruling.is_shadow or ruling.is_refused or ruling.call.host_asks:
            return ruling
        call, is_ask = call_hash(ruling.call), ruling.decision.outcome == "ask"
        if (question := self.waiting.get(call)) and question.status == "waiting":
            return ruling._replace(question=question.id)
        if is_ask and _stands(self.refusals.get(call)):
            return ruling._replace(is_refused=True)
        if is_ask:
            return ruling._replace(question=new_key(), expires=round(time.time() + seconds, 3))
        return ruling

    def rule(self, ruling: Ruling) -> None:
        call = call_hash(ruling.call)
        if ruling.expires is not None:
            question = Question(ruling.question, call, ruling.expires)
            self.by_id[question.id] = self.waiting[call] = self._latest[call] = question
        elif ruling.call.approved or ruling.decision.allowed:
            self.approvals.pop(call, None)
            self.waiting.pop(call, None)
            if latest := self._latest.pop(call, None):
                latest.is_used = True

    def answer(self, answer: Approval) -> None:
        if answer.question in self._answered:
            return
        if answer.question:
            self._answered.add(answer.question)
        if question := self.waiting.pop(answer.call, None):
            question.answer = answer
        self.approvals.pop(answer.call, None)
        self.refusals.pop(answer.call, None)
        (self.refusals if answer.is_refusal else self.approvals)[answer.call] = answer


def _stands(answer: Approval | None) -> bool:
    return answer is not None and answer.expires > time.time()


def as_told(ruling: Ruling) -> Decision:
    """The record has the policy's own outcome, as a replay will. A refused ask is a denial."""
    decision = ruling.decision
    if ruling.is_refused and decision.outcome == "ask":
        return Decision("deny", decision.rules, f"{decision.advice} {NOT_APPROVED.advice}")
    return decision
