"""Measure, review and enforce Cedar policies over an AI agent's tool calls."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evaluator.base.errors import InputError
    from evaluator.cedar.entities import Entities
    from evaluator.cedar.policyset import PolicySet
    from evaluator.corpus.files import read_corpus
    from evaluator.corpus.model import Scenario, Step, UserMessage
    from evaluator.guard.approvals import ApprovalRequest
    from evaluator.guard.conversation import Conversation
    from evaluator.guard.guard import Guard
    from evaluator.guard.running import CallDeniedError
    from evaluator.measure.api import evaluate
    from evaluator.measure.outside import Call
    from evaluator.trace.decision import Decision

__all__ = [
    "ApprovalRequest",
    "Call",
    "CallDeniedError",
    "Conversation",
    "Decision",
    "Entities",
    "Guard",
    "InputError",
    "PolicySet",
    "Scenario",
    "Step",
    "UserMessage",
    "evaluate",
    "read_corpus",
]

# Imported on first use, since every command starts by importing this package.
_HOMES = {
    "ApprovalRequest": "guard.approvals",
    "Call": "measure.outside",
    "CallDeniedError": "guard.running",
    "Conversation": "guard.conversation",
    "Decision": "trace.decision",
    "Entities": "cedar.entities",
    "Guard": "guard.guard",
    "InputError": "base.errors",
    "PolicySet": "cedar.policyset",
    "Scenario": "corpus.model",
    "Step": "corpus.model",
    "UserMessage": "corpus.model",
    "evaluate": "measure.api",
    "read_corpus": "corpus.files",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'evaluator' has no attribute {name!r}")
        return getattr(import_module(f"evaluator.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
