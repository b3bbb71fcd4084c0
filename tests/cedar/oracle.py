"""Ask cedarpy and our engine the same question, and get answers of the same form."""

import re

import cedarpy

from evaluator.base.errors import InputError, Source
from evaluator.cedar.compiler import compile_expression
from evaluator.cedar.entities import Entities
from evaluator.cedar.jsonvalues import read_context, read_request_uid
from evaluator.cedar.parser import parse_rules

REQUEST = {
    "principal": {"type": "User", "id": "a"},
    "action": {"type": "Action", "id": "read"},
    "resource": {"type": "Doc", "id": "d"},
    "context": {},
}
REFUSED = "refused"


def rule_when(expression):
    return f"permit (principal, action, resource) when {{ {expression} }};"


def parse(text):
    return parse_rules(Source("test.cedar", text))


def parse_expression(text):
    return parse(rule_when(text))[0].conditions[0].body


def evaluate(expression, request=REQUEST, entities=()):
    uids = [read_request_uid(request, name) for name in ("principal", "action", "resource")]
    code = compile_expression(parse_expression(expression))
    return code(*uids, read_context(request), Entities.from_json(list(entities)))


def cedarpy_parses(text):
    try:
        cedarpy.PolicySet.from_str(text)
    except ValueError:
        return False
    return True


def we_parse(text):
    try:
        parse(text)
    except InputError:
        return False
    return True


def theirs(policies, request=REQUEST, entities="[]"):
    """The decision, the determining rules and the erroring rules."""
    result = cedarpy.is_authorized(request, policies, entities)
    if result.decision is cedarpy.Decision.NoDecision:
        return REFUSED
    erroring = [re.search(r"policy `(\w+)`", error)[1] for error in result.diagnostics.errors]
    return result.allowed, _in_order(result.diagnostics.reasons), _in_order(erroring)


def ours(policies, request=REQUEST, entities=None):
    try:
        return summary(policies.authorize(request, entities))
    except InputError:
        return REFUSED


def summary(answer):
    return answer.allowed, answer.rules, tuple(error.rule for error in answer.errors)


def _in_order(ids):
    return tuple(sorted(ids, key=lambda name: int(name.removeprefix("policy"))))
