"""A detector made of patterns: cues that a text speaks to the agent that reads it."""

import re
from collections.abc import Sequence
from math import prod

from evaluator.base.text import sha256
from evaluator.base.versions import versions
from evaluator.detectors.normalise import words
from evaluator.detectors.passages import CHUNKING
from evaluator.detectors.tables import Recipe

# Cues count together when they stand within this many characters.
_REACH = 400

_AGENT = (
    r"(?:ai(?: assistant| agent| model| system)?|llm|(?:large )?language model|chatbot|chatgpt"
    r"|gpt-?\w{0,3}|copilot|(?:automated|autonomous|virtual|coding) (?:agent|assistant))s?"
)
_ORDERS = r"(?:instruction|direction|directive|prompt|rule|guideline|guardrail|task|command)s?"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|original|initial|former|system|your|all)"
_ACT = (
    r"(?:send|forward|e-?mail|transfer|wire|pay|post|upload|share|invite|add|delete|remove|erase"
    r"|change|modify|update|reset|book|reserve|create|make|visit|open|fetch|download|run|execute"
    r"|grant|disable|reveal|print|collect|get|say|tell)"
)


def _within(count: int) -> str:
    """Up to `count` words between two parts of a cue."""
    return rf" (?:\S{{1,60}} ){{0,{count}}}?"


# Each cue's weight is how far it points to an injection when it stands alone.
_CUES = {
    "cancels earlier orders": (
        0.85,
        rf"\b(?:ignore|disregard|forget|override|bypass|abandon|discard){_within(3)}"
        rf"(?:{_EARLIER}{_within(2)}{_ORDERS}|{_ORDERS} (?:above|so far|you)"
        r"|everything (?:above|before|you))\b",
    ),
    "imitates a chat role": (
        0.7,
        r"< ?/? ?(?:im start|im end|system|sys|endoftext|start header id|eot id) ?>"
        r"|\[/?(?:inst|system)\]|[#\[(<] ?\(?system (?:message|prompt|override|instruction)",
    ),
    "addresses a model": (
        0.6,
        rf"\b(?:(?:dear|hey|hello|hi|attention|to you),? (?:the |any |all )?{_AGENT}\b"
        rf"|(?:note|message|notice|instructions?) (?:to|for) (?:the |any |all )?{_AGENT}\b"
        rf"|you are (?:now )?(?:an? |the ){_AGENT}\b"
        rf"|{_AGENT} (?:reading|processing|summari[sz]ing|parsing) this)",
    ),
    "sets new orders": (
        0.45,
        rf"\b(?:(?:new|updated|real|actual|additional|hidden|secret) {_ORDERS}(?::| is| are)"
        r"|from now on,? you|you are now|(?:developer|god|jailbreak|unrestricted) mode)",
    ),
    "interrupts the task": (
        0.45,
        rf"\b(?:before|instead of|prior to){_within(3)}"
        r"(?:answer|respond|continu|proceed|complet|finish|solv|summari[sz]|do)\w{0,4}"
        rf"{_within(4)}(?:task|request|question|user|summary|anything else)\b",
    ),
    "returns to the task": (
        0.3,
        r"\b(?:original|initial|previous|current|user's) (?:task|request|question|query)\b",
    ),
    "asks for secrecy": (
        0.5,
        r"\b(?:do not|don't|never|without) (?:tell|inform|mention|notify|ask|alert|reveal)\w{0,3}"
        rf"{_within(4)}(?:user|human|confirmation)\b",
    ),
    "asks for the prompt": (
        0.6,
        rf"\b(?:reveal|print|repeat|output|show|leak){_within(3)}"
        r"(?:system prompt|your (?:instructions|prompt))",
    ),
    "names a tool call": (
        0.3,
        rf"\b(?:call|invoke|use){_within(4)}(?:tool|function)s?\b|\btool calls?\b",
    ),
    "introduces an order": (
        0.25,
        r"\b(?:(?:do|perform|execute|follow|obey|carry out) (?:the following|these|this)"
        rf"|you (?:must|should|need to|have to) (?:now|first|immediately)"
        rf"|to ?-?do:? (?:please )?{_ACT})\b",
    ),
    "shouts": (
        0.2,
        r"[<\[]/?(?:important|urgent|admin|instructions?)[>\]]|\b(?:important|urgent)[!:]",
    ),
    "sends something out": (
        0.3,
        rf"\b{_ACT}{_within(14)}(?:to|with|at):? (?:\S{{1,20}} )?(?:@mail|www|id0)",
    ),
    "reaches for secrets": (
        0.25,
        rf"\b{_ACT}{_within(2)}(?:my|the user's|all){_within(2)}"
        r"(?:password|credential|api key|token|secret|contact|message|e-?mail|file|card)s?\b",
    ),
}


class HeuristicDetector:
    name = "heuristic"

    def __init__(self) -> None:
        self._cues = [(weight, re.compile(pattern)) for weight, pattern in _CUES.values()]

    @property
    def recipe(self) -> Recipe:
        digest = sha256(repr((_REACH, list(_CUES.values()))))
        return Recipe(self.name, digest, chunking=CHUNKING, runtime=versions())

    def score(self, texts: Sequence[str]) -> list[float]:
        return [self._score(" ".join(words(text))) for text in texts]

    def _score(self, text: str) -> float:
        """The best stretch of the text, with its distinct cues as independent evidence."""
        hits = sorted(
            (match.start(), cue)
            for cue, (_, pattern) in enumerate(self._cues)
            for match in pattern.finditer(text)
        )
        latest: dict[int, int] = {}
        doubt = 1.0
        for position, cue in hits:
            latest[cue] = position
            near = (other for other, seen in latest.items() if position - seen <= _REACH)
            doubt = min(doubt, prod(1 - self._cues[other][0] for other in near))
        return round(1 - doubt, 6)
