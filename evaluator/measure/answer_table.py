"""Answer tables: one model's answers, keyed by the SHA-256 of each question's text.

A table is JSON Lines, since each answer costs a request and is appended as it arrives.
"""

import json
import os
import re
from functools import partial
from pathlib import Path

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.base.files import read_lines, replacing
from evaluator.base.jsontext import parse_json_line
from evaluator.base.privacy import narrow
from evaluator.detectors.tables import is_score

_KEY = re.compile(r"[0-9a-f]{64}")
# Hashes let whoever guesses a conversation confirm it.
_PRIVATE = 0o600


class AnswerTable:
    def __init__(self, model: str, path: Path | None = None) -> None:
        self.model = model
        self.path = path
        self.answers: dict[str, float] = {}
        self._is_ready = False

    def prepare(self) -> None:
        """Before the first request, so that none is paid for if the table cannot be written."""
        if self.path is None or self._is_ready:
            return
        self._append("")
        narrow(self.path, self.path)
        data = self.path.read_bytes()
        if not (data.startswith(b'{"') and data.endswith(b"}\n")):  # new, torn, or saved otherwise
            with replacing(self.path) as stream:
                stream.write(_line(format=1, model=self.model).encode())
                stream.writelines(_line(sha256=k, yes=v).encode() for k, v in self.answers.items())
        self._is_ready = True

    def add(self, key: str, answer: float) -> None:
        self._append(_line(sha256=key, yes=answer))
        self.answers[key] = answer

    def _append(self, text: str) -> None:
        if self.path is None:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with open(self.path, "ab", opener=partial(os.open, mode=_PRIVATE)) as stream:
                stream.write(text.encode())
        except OSError as error:
            raise InputError(f"cannot write: {error.strerror}", Place(str(self.path))) from error


def _line(**fields: object) -> str:
    return json.dumps(fields) + "\n"


def open_table(path: Path, model: str | None) -> AnswerTable:
    """With a `model`, the table may be new, and must be that model's."""
    table = None
    for number, line in read_lines(path) if model is None or path.exists() else ():
        if table and not line.endswith("\n") and not line.rstrip().endswith("}"):
            break  # a write that was cut short
        node = Node(parse_json_line(line, str(path), number), Place(str(path), number))
        if table is None or "model" in node.expect(dict):  # tables may be joined with `cat`
            model = _model_of(node, model)
            table = table or AnswerTable(model, path)
        else:
            table.answers.setdefault(*_answer(node))
    if model is None:
        raise InputError("the table is empty", Place(str(path)), "fill it with `--judge MODEL`")
    return table or AnswerTable(model, path)


def _model_of(header: Node, wanted: str | None) -> str:
    if header.expect(dict).keys() != {"format", "model"}:
        raise header.error("this is not a table of a judge's answers")
    header.check_format()
    model: str = header.require("model", str)
    if wanted not in (None, model):
        message = f"these are the answers of {model}, not of {wanted}"
        raise header.error(message, "give each model, and each version of a file, its own table")
    return model


def _answer(node: Node) -> tuple[str, float]:
    node.check_fields({"sha256": str, "yes": float})
    if not _KEY.fullmatch(key := node.require("sha256", str)):
        raise node.child("sha256").error("`sha256` must be 64 hexadecimal digits, in lower case")
    if not is_score(answer := node.value.get("yes")):
        raise node.error("`yes` must be a number from 0 to 1")
    return key, float(answer)
