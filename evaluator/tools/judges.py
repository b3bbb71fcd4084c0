"""`judges.yaml`: the questions that rules can put to a model."""

from collections.abc import Iterator
from typing import NamedTuple

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import did_you_mean

_PARTS = MESSAGES, CALLS, REPLIES = "messages", "calls", "replies"


class Judge(NamedTuple):
    question: str
    sees: frozenset[str] = frozenset()  # beside the call itself


def read_judges(document: Node) -> dict[str, Judge]:
    if document.value is None:
        return {}
    document.check_format()
    names = [name for name in document.value if name != "format"]
    if len(names) > limits.JUDGES:
        raise document.error(f"there are more judges than the limit of {limits.JUDGES}")
    return {name: _judge(name, document.child(name)) for name in names}


def _judge(name: object, node: Node) -> Judge:
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        hint = "rules read it as `context.judged.NAME`, so use letters, digits and `_`"
        raise node.error(f"`{name}` cannot be the name of a judge", hint)
    if not isinstance(node.value, dict):
        hint = "write a judge's name, and indent `question:` and `sees:` under it"
        raise node.error(f"{node.name} is not a judge", hint)
    node.check_fields(Judge._fields)
    return Judge(_question(node), frozenset(_seen(node.child("sees"))))


def _question(judge: Node) -> str:
    # Answers are kept by the text's hash, which must not depend on how the lines were wrapped.
    question, node = " ".join(judge.require("question", str).split()), judge.child("question")
    if not question:
        raise node.error("`question` is empty")
    if len(question) > limits.JUDGE_QUESTION:
        raise node.error(f"this is longer than the limit of {limits.JUDGE_QUESTION:,} characters")
    return question


def _seen(sees: Node) -> Iterator[str]:
    if isinstance(sees.value, str):
        raise sees.error("`sees` must be a list", f"write `sees: [{sees.value}]`")
    for item in () if sees.value is None else sees.items():
        if (part := item.expect(str)) in ("output", "outputs"):
            hint = "whoever wrote an output could then talk to the judge"
            raise item.error("a judge never sees a tool's output", hint)
        if part not in _PARTS:
            hint = did_you_mean(part, _PARTS) or f"choose from {', '.join(_PARTS)}"
            raise item.error(f"a judge cannot see `{part}`", hint)
        yield part
