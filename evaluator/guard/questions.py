"""One conversation's questions to a person, and their answers. A call is known by its hash."""

import time
from dataclasses import dataclass
from typing import Literal

from evaluator.guard.denial import NOT_APPROVED
from evaluator.store.audit import call_hash
from evaluator.store.base import new_key
from evaluator.store.flags import settled_call
from evaluator.trace.decision import Cover, Decision
from evaluator.trace.events import Approval, Proposal, Ruling

Status = Literal["waiting", "approved", "refused", "used", "expired"]


@dataclass(slots=True)
class Question:
    id: str
    call: str
    expires: float
    agent: str | None  # whose call the person is shown
    covers: frozenset[Cover]  # those that every telling of it has named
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
        self._settled: dict[str, Question] = {}  # by call: the one that its latest answer is to
        self._answered: set[str] = set()

    def has_approved(self, call: Proposal) -> bool:
        """Whether a yes for this call is unspent, and has not expired."""
        digest = _hash(call)
        answer, asked = self.approvals.get(digest), self._settled.get(digest)
        is_anothers = answer and answer.by and asked and asked.agent != call.agent
        return _stands(answer) and not is_anothers

    def told(self, call: Proposal) -> tuple[Cover, ...]:
        """What the person heard that their yes covers. Nothing, if it answered no question."""
        asked = self._settled.get(_hash(call))
        return tuple(asked.covers) if asked else ()

    def applied(self, ruling: Ruling, seconds: float) -> Ruling:
        """An ask opens a question, unless one waits for this call or a person has just said no."""
        if ruling.is_shadow or ruling.is_refused or ruling.call.host_asks:
            return ruling
        call, is_ask = _hash(ruling.call), ruling.decision.outcome == "ask"
        if (question := self.waiting.get(call)) and question.status == "waiting":
            return ruling._replace(question=question.id)
        if is_ask and _stands(self.refusals.get(call)):
            return ruling._replace(is_refused=True)
        if is_ask:
            expires = round((time.time() + seconds) * 1000) / 1000
            return ruling._replace(question=new_key(), expires=expires)
        return ruling

    def rule(self, ruling: Ruling) -> None:
        call = _hash(ruling.call)
        spent = self.approvals.pop(call, None) if ruling.call.approved else None
        if spent and (settled := self._settled.get(call)):
            settled.is_used = True
        covers = frozenset(ruling.decision.covers)
        if ruling.expires is not None:
            question = Question(ruling.question, call, ruling.expires, ruling.call.agent, covers)
            self.by_id[question.id] = self.waiting[call] = question
        elif settled_call(ruling) and (waiting := self.waiting.pop(call, None)):
            waiting.is_used = True
        elif ruling.decision.outcome == "ask" and (waiting := self.waiting.get(call)):
            waiting.covers &= covers

    def answer(self, answer: Approval) -> None:
        if answer.question in self._answered:
            return
        if answer.question:
            self._answered.add(answer.question)
        before = self._settled.pop(answer.call, None)
        if question := self.waiting.pop(answer.call, None):
            question.answer, self._settled[answer.call] = answer, question
        elif before and before.answer and before.answer.expires == answer.expires:  # taken back
            before.is_used, self._settled[answer.call] = False, before
        self.approvals.pop(answer.call, None)
        self.refusals.pop(answer.call, None)
        (self.refusals if answer.is_refusal else self.approvals)[answer.call] = answer


def _hash(call: Proposal) -> str:
    """Needed when the call is judged, and again when its ruling is read."""
    digest: str = call.shared.get(_hash) or call.shared.setdefault(_hash, call_hash(call))
    return digest


def _stands(answer: Approval | None) -> bool:
    return answer is not None and answer.expires > time.time()


def as_told(ruling: Ruling) -> Decision:
    """The record has the policy's own outcome, as a replay will. A refused ask is a denial."""
    decision = ruling.decision
    if ruling.is_refused and decision.outcome == "ask":
        return Decision("deny", decision.rules, f"{decision.advice} {NOT_APPROVED.advice}")
    return decision
