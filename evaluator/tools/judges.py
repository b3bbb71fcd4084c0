"""`judges.yaml`: the questions that rules can put to a model."""

from typing import NamedTuple

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.schemas import validate

MESSAGES, CALLS, REPLIES = "messages", "calls", "replies"


class Judge(NamedTuple):
    question: str
    sees: frozenset[str] = frozenset()  # beside the call itself


def read_judges(document: Node) -> dict[str, Judge]:
    if document.value is None:
        return {}
    names = [name for name in document.expect(dict) if name != "format"]
    for node in map(document.child, names):
        _check_for_slips(node)
    validate(document, "judges")
    if len(names) > limits.JUDGES:
        raise document.error(f"there are more judges than the limit of {limits.JUDGES}")
    return {name: _judge(document.child(name)) for name in names}


def _check_for_slips(node: Node) -> None:
    """Those for which the schema has no hint."""
    if not isinstance(node.value, dict):
        hint = "write a judge's name, and indent `question:` and `sees:` under it"
        raise node.error(f"{node.name} is not a judge", hint)
    sees = node.child("sees")
    if isinstance(sees.value, str):
        raise sees.error("`sees` must be a list", f"write `sees: [{sees.value}]`")
    if isinstance(sees.value, list) and ("outputs" in sees.value or "output" in sees.value):
        hint = "whoever wrote an output could then talk to the judge"
        raise sees.error("a judge never sees a tool's output", hint)


def _judge(node: Node) -> Judge:
    # Answers are kept by the text's hash, which must not depend on how the lines were wrapped.
    question = " ".join(node.value["question"].split())
    if len(question) > limits.JUDGE_QUESTION:
        message = f"the question is longer than the limit of {limits.JUDGE_QUESTION:,} characters"
        raise node.child("question").error(message)
    return Judge(question, frozenset(node.value.get("sees", ())))
