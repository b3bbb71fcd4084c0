"""The approver's routes."""

from typing import Any

from evaluator.guard.inbox import ClosedError, Inbox
from evaluator.guard.questions import Status, as_told
from evaluator.service.operation import Answer, Body, Call, RefusedError
from evaluator.store.base import Flagged

_PAGE = 50
_DAY = 86_400


class Stopped(Answer):
    conversation: str
    tool: str
    args: dict[str, Any]
    rules: list[str]
    advice: str


class Waiting(Stopped):
    id: str


class Approvals(Answer):
    approvals: list[Waiting]


class Denials(Answer):
    denials: list[Stopped]


class NewApproval(Body):
    approved: bool


class Answered(Answer):
    status: Status


def list_approvals(call: Call[None]) -> Approvals:
    """The calls that wait for a person."""
    found = Inbox(call.guard).waiting(_PAGE)
    return Approvals(approvals=[Waiting(id=f.ruling.question, **dict(_stopped(f))) for f in found])


def list_denials(call: Call[None]) -> Denials:
    """The latest denials of the last day."""
    return Denials(denials=list(map(_stopped, Inbox(call.guard).denials(_DAY, _PAGE))))


def answer_approval(call: Call[NewApproval]) -> Answered:
    """Approve or refuse a call. Only the first answer counts."""
    inbox = Inbox(call.guard)
    try:
        question = inbox.answer(call.path["id"], call.body.approved, call.key.name)
    except ClosedError as closed:
        raise RefusedError(409, f"this approval is {closed.question.status}") from closed
    if question is None:
        raise RefusedError(404, "there is no such approval")
    return Answered(status="approved" if call.body.approved else "refused")


def _stopped(found: Flagged) -> Stopped:
    call, decision = found.ruling.call, as_told(found.ruling)
    return Stopped(
        conversation=found.stream.address.name,
        tool=call.tool,
        args=dict(call.args),
        rules=list(decision.rules),
        advice=decision.advice,
    )
