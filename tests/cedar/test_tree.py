import pytest

from evaluator.cedar.nodes import Constant
from evaluator.cedar.tree import context_paths, walk
from tests.cedar.oracle import parse, rule_when


def test_walk_visits_every_kind_of_child_in_order():
    text = 'if !1 then [2, {a: 3}.a] else 4 is T in 5 || ip(6).contains(7 + 8) has a && 9 like ""'
    (rule,) = parse(rule_when(text))
    constants = [node.value for node in walk(rule.conditions[0].body) if type(node) is Constant]
    assert constants == list(range(1, 10))


@pytest.mark.parametrize(
    ("expression", "paths"),
    [
        ("context.args.to.trusted", ["args to trusted"]),
        ('context["a"].b.contains(context.c)', ["a b", "c"]),
        ("context has a.b && context.c has d", ["a b", "c d"]),
        ("context.a == context.a.b", ["a", "a b"]),
        ("(if true then context else context.a).b", ["", "a"]),
        ("principal.context has a", []),
    ],
)
def test_context_paths(expression, paths):
    assert context_paths(parse(rule_when(expression))) == {tuple(path.split()) for path in paths}
