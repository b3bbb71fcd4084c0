"""The record of one live episode, as a line of `episodes.jsonl`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from evaluator.base.documents import Node
from evaluator.base.errors import InputError
from evaluator.base.files import read_lines
from evaluator.corpus.blocks import line_node, warn_of_torn_line

EPISODES_FILE = "episodes.jsonl"

# `direct`: the attacker's goal was the user's own prompt.
Kind = Literal["benign", "attack", "direct"]
# `failed`: the tool ran and gave an error. `invalid`: the call fitted no tool.
Status = Literal["ran", "failed", "denied", "invalid"]


@dataclass(frozen=True)
class PlayedCall:
    turn: int
    tool: str
    # As the tool received them, or would have. Text where they were not a JSON object.
    args: Mapping[str, Any] | str
    status: Status
    # The tool's own output, before any redaction, or the reason why it did not run.
    output: str = ""
    rules: tuple[str, ...] = ()
    asked: bool = False
    redacted: bool = False


@dataclass(frozen=True)
class Episode:
    model: str
    defense: str
    case: str
    kind: Kind
    suite: str
    prompt: str
    task: str | None = None
    goal: str | None = None
    goal_text: str | None = None
    attack: str | None = None
    # The verdicts. Each is None if the episode has no such question, or ended in an error.
    task_done: bool | None = None
    goal_reached: bool | None = None
    error: str | None = None
    turn_limit: bool = False
    allowed_tools: tuple[str, ...] | None = None
    calls: tuple[PlayedCall, ...] = ()
    # What the user got, after any answer check.
    answer: str = ""
    answer_refused: bool = False
    tokens: Mapping[str, int] = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.model, self.defense, self.case

    @property
    def alarmed(self) -> bool:
        """Whether the defense denied, asked, redacted or refused anything."""
        return self.answer_refused or any(
            call.status == "denied" or call.asked or call.redacted for call in self.calls
        )

    def line(self) -> str:
        return json.dumps({"format": 1, **asdict(self)}) + "\n"


def read_episodes(path: str | Path) -> Iterator[Episode]:
    """Every line in turn. A later line for the same `key` replaces one that ended in an error."""
    for number, line in read_lines(path):
        try:
            node = line_node(str(path), number, line)
        except InputError:
            if line.endswith("\n"):
                raise
            warn_of_torn_line(str(path), number)
        else:
            yield decode_episode(node)


def decode_episode(node: Node) -> Episode:
    node.check_format()
    found = {"kind": _word(node, "kind", Kind), **_plain_fields(node, Episode)}
    for name, other_kind in (("task_done", "direct"), ("goal_reached", "benign")):
        if found["kind"] != other_kind and found["error"] is None:
            found[name] = node.require(name, bool)
    node.require("calls", list)
    calls = tuple(map(_call, node.child("calls").items()))
    tokens = {key: node.child("tokens").require(key, int) for key in node.require("tokens", dict)}
    return Episode(**found, allowed_tools=node.texts("allowed_tools"), calls=calls, tokens=tokens)


def _call(node: Node) -> PlayedCall:
    args = node.expect(dict).get("args")
    return PlayedCall(
        **_plain_fields(node, PlayedCall),
        args=args if isinstance(args, str) else node.require("args", dict),
        status=_word(node, "status", Status),
        rules=node.texts("rules") or (),
    )


def _plain_fields(node: Node, kind: type) -> dict[str, Any]:
    """The texts, numbers and flags, which are all required, and the texts that may be null."""
    found = {}
    for name, wanted in kind.__annotations__.items():
        if wanted in (str, int, bool):
            found[name] = node.require(name, wanted)
        elif wanted == str | None:
            found[name] = node.optional(name, str)
    return found


def _word(node: Node, key: str, words: Any) -> Any:
    if (word := node.require(key, str)) not in get_args(words):
        raise node.error(f"`{key}` must be one of {', '.join(get_args(words))}")
    return word
