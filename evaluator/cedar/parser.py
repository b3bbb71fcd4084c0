"""Policy text to rules."""

from typing import Any

from evaluator.base.errors import InputError, Place, Source
from evaluator.base.limits import MEGABYTE
from evaluator.base.text import shorten
from evaluator.cedar import limits
from evaluator.cedar.nodes import Constant, Rule
from evaluator.cedar.strings import SyntaxFault
from evaluator.cedar.tree import walk
from evaluator.cedar.values import LONG_MAX

_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")
# No level of an expression holds more than this on the parser's stack, so an endless `if` is
# refused without reading to its end.
_STACK = 8 * (limits.DEPTH + limits.NESTING)


def parse_rules(source: Source) -> tuple[Rule, ...]:
    """The rules in source order, templates included."""
    _check_text(source)
    try:
        rules = _named(_parse(source.text), source)
        if str(LONG_MAX + 1) in source.text:
            _check_range(rules)
    except SyntaxFault as fault:
        raise InputError(fault.message, source.place(*fault.span), fault.hint) from None
    return rules


def _check_text(source: Source) -> None:
    try:
        size = len(source.text[: limits.POLICY_BYTES + 1].encode())
    except UnicodeEncodeError as error:
        raise InputError("a lone surrogate is not text", source.place(error.start)) from None
    if size > limits.POLICY_BYTES:
        message = f"the policy is larger than the limit of {limits.POLICY_BYTES // MEGABYTE} MB"
        raise InputError(message, Place(source.path))


def _parse(text: str) -> list[dict[str, Any]]:
    """Tokens are fed one by one, so that a limit stops the parser as soon as it is passed."""
    # lark is slow to import, and the hook, which keeps its loaded policy, parses nothing.
    from lark import Token, UnexpectedCharacters, UnexpectedToken

    from evaluator.cedar.builder import TOO_DEEP, extent
    from evaluator.cedar.grammar import load_parser

    parser: Any = load_parser().parse_interactive(text)
    state = parser.parser_state
    previous: Token | None = None
    opened: list[Token] = []
    try:
        for token in parser.lexer_thread.lex(state):
            state.feed_token(token)
            if token.value in _OPENING:
                opened.append(token)
                if len(opened) > limits.NESTING:
                    message = f"brackets are nested deeper than the limit of {limits.NESTING}"
                    raise SyntaxFault(message, extent(token))
            elif token.value in _CLOSING:
                opened.pop()
            if len(state.state_stack) > _STACK:
                raise SyntaxFault(TOO_DEEP, extent(token))
            previous = token
        rules: list[dict[str, Any]] = parser.feed_eof(previous)
    except UnexpectedCharacters as error:
        from evaluator.cedar.hints import unexpected_character

        raise unexpected_character(text, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        from evaluator.cedar.hints import unexpected_token

        raise unexpected_token(text, error.token, previous, opened, parser.accepts()) from None
    return rules


def _named(drafts: list[dict[str, Any]], source: Source) -> tuple[Rule, ...]:
    rules: dict[str, Rule] = {}
    for position, fields in enumerate(drafts):
        given = next((a for a in fields["annotations"] if a.name == "id"), None)
        rule = Rule(id=given.value if given else f"policy{position}", source=source, **fields)
        first = rules.setdefault(rule.id, rule)
        if first is not rule:
            message = f"the rule on line {first.place().line} also has the id"
            hint = "give each rule an `@id` of its own"
            raise SyntaxFault(f"{message} `{shorten(rule.id, 60)}`", (given or rule).span, hint)
    return tuple(rules.values())


def _check_range(rules: tuple[Rule, ...]) -> None:
    """2**63 is a valid literal only with a minus sign, which has become part of it by now."""
    from evaluator.cedar.builder import TOO_LARGE

    for rule in rules:
        for condition in rule.conditions:
            for node in walk(condition.body):
                if isinstance(node, Constant) and node.value == LONG_MAX + 1:
                    raise SyntaxFault(TOO_LARGE, node.span)
