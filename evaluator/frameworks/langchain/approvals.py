"""A person's approval as LangGraph's `interrupt`.

A resumed task starts again, and LangGraph gives each `interrupt` its answer by their order. Other
code may have asked in the same task, and a retry asks again, so the guard cannot count on a place
in that order. But the task stopped at the guard's question, so its answer is the last.
"""

from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from evaluator.guard.chats.lifecycle import ASKED, DONE, PAUSED, CallLifecycle
from evaluator.messages.shown import ModelCall
from evaluator.trace.decision import Decision

_NOTE = "interrupts"  # how many answers the guard takes, the task, and the id of an open question
_REPLACED = "replaced"


def answer_to(lifecycle: CallLifecycle, call: ModelCall) -> bool | None:
    """None unless the guard asked and a person has answered."""
    taken, task, waiting = _recall(lifecycle, call)
    stage = lifecycle.stage(call)
    if stage == PAUSED:  # the tool has asked since, and the later answers are its own
        return _approves([interrupt(None) for _ in range(taken)])
    # It is DONE if another process has resumed this very task first.
    if not ((stage == ASKED and not task) or (stage in (ASKED, DONE) and task == _task())):
        return None
    answers, stop = _until_unanswered(None)
    if len(answers) < taken or stop.args[0][0].id == waiting:
        return None
    lifecycle.remember(call, _NOTE, f"{len(answers)} {_task()}")
    return _approves(answers)


def question(lifecycle: CallLifecycle, call: ModelCall, decision: Decision) -> GraphInterrupt:
    """To raise. Answers that are there already were given to earlier questions."""
    request = {
        "type": "tool_approval",
        "tool_call_id": call.id,
        "name": call.tool,
        "args": call.args,
        "description": decision.advice,
        "rules": list(decision.rules),
    }
    _, stop = _until_unanswered(request)
    lifecycle.remember(call, _NOTE, f"1 {_task()} {stop.args[0][0].id}")
    return stop


def forget_answer(lifecycle: CallLifecycle, call: ModelCall) -> None:
    """The call has failed. If its task runs again, that is a new attempt and a new question."""
    lifecycle.remember(call, _NOTE, None)


def note_replaced(lifecycle: CallLifecycle, call: ModelCall) -> None:
    """Other code has made another call of this one, and that one waits for a person."""
    taken, _, _ = _recall(lifecycle, call)
    lifecycle.remember(call, _NOTE, f"{taken} {_task()} {_REPLACED}")


def was_replaced(lifecycle: CallLifecycle, call: ModelCall) -> bool:
    """If so, the answers that it had are passed over."""
    taken, task, mark = _recall(lifecycle, call)
    if (task, mark) != (_task(), _REPLACED):
        return False
    for _ in range(taken):
        interrupt(None)
    return True


def _recall(lifecycle: CallLifecycle, call: ModelCall) -> tuple[int, str, str]:
    parts = [*str(lifecycle.recall(call, _NOTE) or 0).split(), "", ""]
    return int(parts[0]), parts[1], parts[2]


def _until_unanswered(request: object) -> tuple[list[object], GraphInterrupt]:
    answers: list[object] = []
    while True:
        try:
            answers.append(interrupt(request))
        except GraphInterrupt as stop:
            return answers, stop


def _approves(answers: list[object]) -> bool | None:
    return (answers[-1] is True or answers[-1] == {"type": "approve"}) if answers else None


def _task() -> str:
    info = get_runtime().execution_info
    return info.task_id if info else ""
