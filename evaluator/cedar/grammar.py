"""Load the grammar's parser. Its table takes long to build, so each user keeps a copy."""

import io
import os
from functools import cache

import lark

from evaluator.base import shipped
from evaluator.base.cache import remembered
from evaluator.cedar.rulebuilder import RuleBuilder


@cache
def load_parser() -> lark.Lark:
    grammar = (shipped.folder("grammar") / "cedar.lark").read_text("utf-8")
    # Lark's own cache has no checksum, and processes that start together write into one file.
    key, code = (lark.__version__, grammar), os.path.dirname(__file__)
    table = remembered("cedar", key, lambda: _build(grammar), code=code)
    parser: lark.Lark = lark.Lark.load(io.BytesIO(table))
    return parser


def _build(grammar: str) -> bytes:
    # The contextual lexer would read `hasfoo` as `has foo`.
    parser = lark.Lark(
        grammar, parser="lalr", lexer="basic", maybe_placeholders=False, transformer=RuleBuilder()
    )
    parser.save(table := io.BytesIO())
    return table.getvalue()
