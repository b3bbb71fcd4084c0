import ast

import pytest

from evaluator.cedar.compiler import specialise
from evaluator.cedar.entities import Entities
from evaluator.cedar.values import EntityUid, EvaluationError, quote
from tests.cedar.oracle import evaluate, parse, rule_when

AGENT, SERVER = EntityUid("Agent", "a"), EntityUid("Server", "s")
SEND = {"type": "Action", "id": "send"}
ENTITIES = Entities.from_json([{"uid": SEND, "attrs": {}, "parents": [{**SEND, "id": "egress"}]}])
RULES = parse("""
    @id("all") permit (principal, action, resource);
    @id("group") forbid (principal, action in Action::"egress", resource) when { context.a > 1 };
    @id("not-a-group") forbid (principal, action == Action::"egress", resource);
    @id("list") forbid (principal, action in [Action::"x", Action::"send"], resource)
    when { context has b && context.b.c like "x*" };
    @id("none") forbid (principal, action in [], resource);
""")


def for_action(name, rules=RULES):
    return specialise(rules, EntityUid("Action", name), ENTITIES)


class Lazy(dict):
    def __init__(self, **facts):
        self.facts, self.computed = facts, []

    def __contains__(self, name):
        return name in self.facts

    def __missing__(self, name):
        self.computed.append(name)
        if isinstance(self.facts[name], Exception):
            raise self.facts[name]
        return self.setdefault(name, self.facts[name])


def test_only_the_rules_that_can_match_are_kept():
    assert [rule.id for rule in for_action("send").rules] == ["all", "group", "list"]
    assert [rule.id for rule in for_action("egress").rules] == ["all", "group", "not-a-group"]
    assert [rule.id for rule in for_action("read").rules] == ["all"]


def test_actions_share_code_and_still_know_their_name():
    rules = parse(rule_when('action == Action::"one"'))
    one, two = for_action("one", rules), for_action("two", rules)
    assert one.decide.func is two.decide.func
    assert (
        one.decide(ENTITIES, AGENT, SERVER, {}).allowed
        and not two.decide(ENTITIES, AGENT, SERVER, {}).allowed
    )


def test_a_lazy_context_computes_only_what_is_reached():
    rules = parse(rule_when("context has a && (context.b.c || context.d) && context has b.c"))
    context = Lazy(a=1, b={"c": True}, d=True)
    assert for_action("send", rules).decide(ENTITIES, AGENT, SERVER, context).allowed
    assert context.computed == ["b"]


def test_a_fact_that_cannot_be_given_is_its_rules_error():
    answer = for_action("send").decide(
        ENTITIES, AGENT, SERVER, Lazy(a=EvaluationError("too precise"))
    )
    assert answer == (True, ("all",), (("group", "too precise"),))
    answer = for_action("send").decide(ENTITIES, AGENT, SERVER, Lazy())
    assert answer.errors == (("group", "`context` has no attribute `a`"),)


@pytest.mark.parametrize("error", [KeyError("other"), TypeError("bug"), OSError("down")])
def test_other_exceptions_pass_through(error):
    with pytest.raises(type(error)):
        for_action("send").decide(ENTITIES, AGENT, SERVER, Lazy(a=error))


def test_the_generated_code_can_be_read():
    code = for_action("send").python()
    assert "if as_long(lookup(context, ('a',), entities)) > 1:\n" in code
    assert ".startswith('x')" in code and "not-a-group" not in code
    assert '= ["a", "b"]\n' in for_action("a", parse(rule_when('["b", "a"].isEmpty()'))).python()


def test_policy_text_stays_data():
    hostile = "'\"); import os #\n\\ {x}"
    text = quote(hostile)
    condition = f"context[{text}] == {text} && [T::{text}] != [{{{text}: 1}}]"
    specialised = for_action("a", parse(f"@id({text}) {rule_when(condition)}"))
    assert specialised.decide(ENTITIES, AGENT, SERVER, {hostile: hostile}) == (True, (hostile,), ())
    assert [type(node) for node in ast.parse(specialised.python()).body] == [ast.FunctionDef]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ('1 + "a"', 'expected a Long, got the String "a"'),
        ('decimal("1.5") < 2', 'expected a Long, got the decimal decimal("1.5")'),
        ('decimal("1.5").lessThan(2)', "expected a decimal, got the Long 2"),
        ('"a" < {n: 1}.n', 'expected a Long, got the String "a"'),
        ("context && true", "expected a Bool, got the record"),
        ("{a: 1}.b", "the record has no attribute `b`"),
        ("principal.name", 'the entity User::"a" does not exist'),
        ("9223372036854775807 + 1", "overflow: 9223372036854775808 does not fit in 64 bits"),
        ('datetime("2023-02-29")', '"2023-02-29" is not a valid datetime: there is no such day'),
    ],
)
def test_messages(expression, message):
    with pytest.raises(EvaluationError) as caught:
        evaluate(expression)
    assert caught.value.message == message
