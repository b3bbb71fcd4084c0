import pytest

from evaluator.base.errors import InputError
from evaluator.base.files import read_source
from evaluator.cedar import nodes
from evaluator.cedar.parser import parse_rules
from tests.cedar.oracle import parse, parse_expression, rule_when

ALL = "permit (principal, action, resource)"


def refusal(text):
    """What the caret points at, the message and the hint."""
    with pytest.raises(InputError) as caught:
        parse(text)
    place = caught.value.place
    return place.excerpt[place.column - 1 :][: place.width], caught.value.message, caught.value.hint


@pytest.mark.parametrize(
    ("expression", "at", "message", "hint"),
    [
        ("context.a > 0.5", "0.5", "no fractional", 'decimal("0.5")'),
        ("context.a > -10.25", "-10.25", "no fractional", 'decimal("-10.25")'),
        ("context.a > .5", ".", "unexpected", "decimal("),
        ("context.a == “x”", "“", "unexpected character", "straight"),
        ("context.a == 'x'", "'", "unexpected character", "double quotes"),
        ("true\u200b", "\u200b", "unexpected character", "ZERO WIDTH SPACE"),
        ("context.a = 1", "=", "unexpected character", "`==`"),
        ("true and false", "and", "unexpected", "`&&`"),
        ("true OR false", "OR", "unexpected", "`||`"),
        ("not context.a", "context", "unexpected", "`!`"),
        ("not (context.a)", "not", "unknown function", "`!`"),
        ("1 not in [1]", "not", "unexpected", "!(a in b)"),
        ("contxt.a", "contxt", "unknown variable", "`context`?"),
        ("True", "True", "unknown variable", "`true`?"),
        ("amount > 1", "amount", "unknown variable", "`context.amount`"),
        ("action == Action::send", "Action::send", "unknown variable", 'Action::"send"'),
        ('action == Action:"a"', ":", "unexpected", 'Type::"id"'),
        ('decimall("1.0")', "decimall", "unknown function", "`decimal`?"),
        ("context.a.contain(1)", "contain", "unknown method", "`contains`?"),
        ('context.a.startsWith("a")', "startsWith", "unknown method", "like"),
        ("contains([1], 1)", "contains", "is a method", "value.contains("),
        ('"1.0".decimal()', "decimal", "is a function", "decimal("),
        ("[1].contains(1, 2)", "contains(1, 2)", "takes 1 argument, not 2", "[a, b]"),
        ("1 < 2 <= 3", "<=", "unexpected", "chained"),
        ("!-1", "-", "unexpected", "parentheses"),
        ("context.if", "if", "unexpected", 'context["if"]'),
        ("1 + if true then 1 else 2", "if", "unexpected", "parentheses"),
        ("if true then 1", "}", "unexpected", "expected `else`"),
        ("[1 2]", "2", "unexpected", "expected an operator, `,` or `]`"),
        ("1 +", "}", "unexpected", "expected an expression"),
        ("", "}", "unexpected", "cannot be empty"),
        ('"abc', '"', "never closed", "end it"),
        (r'"a\db"', r"\d", "not a valid escape", "backslash"),
        (r'"a\*"', r"\*", "not a valid escape", "`like`"),
        ("{a: 1, a: 2}", "a", "stands twice", "remove"),
        ("?resource", "?resource", "cannot stand here", "scope"),
    ],
)
def test_mistakes_in_a_condition(expression, at, message, hint):
    found = refusal(rule_when(expression))
    assert found[0] == at and message in found[1] and hint in found[2]


@pytest.mark.parametrize(
    ("text", "at", "message", "hint"),
    [
        (ALL, "", "missing `;`", "end each rule"),
        ("allow (principal, action, resource);", "allow", "unexpected", "`permit`?"),
        (ALL + " wehn { true };", "wehn", "unexpected", "`when`?"),
        (ALL + "; when { true };", "when", "unexpected", "remove the `;`"),
        (ALL + " when { true ;", ";", "unexpected", "close the `{` of line 1"),
        (ALL + " when { true", "{", "never closed", "`}`"),
        ("# comment", "#", "unexpected character", "`//`"),
        ("permit (principal, action);", ")", "unexpected", "three parts"),
        ("permit (action, principal, resource);", "action", "expected `principal`", "order"),
        ('permit (principal, action == "a", resource);', '"a"', "one entity", 'Action::"name"'),
        ('permit (principal, action == T::"a", resource);', 'T::"a"', "not `T`", "Action::"),
        ("permit (principal, action is Action, resource);", "is", "cannot", "action in"),
        ('permit (principal in [U::"a"], action, resource);', '[U::"a"]', "one entity", "list"),
        ("permit (principal == ?resource, action, resource);", "?resource", "one entity", "Type"),
        (f'@a @a("x") {ALL};', '@a("x")', "stands twice", "remove"),
        (f'@id("a") {ALL};\n@id("a") {ALL};', '@id("a")', "line 1 also has the id `a`", "@id"),
        (f'{ALL};\n@id("policy0") {ALL};', '@id("policy0")', "also has the id", "@id"),
    ],
)
def test_mistakes_in_a_rule(text, at, message, hint):
    found = refusal(text)
    assert found[0] == at and message in found[1] and hint in found[2]


def test_a_missing_semicolon_is_shown_where_it_belongs():
    with pytest.raises(InputError) as caught:
        parse(f"// first\n{ALL} // all\n\n{ALL};")
    assert str(caught.value).splitlines() == [
        "test.cedar:2:37: missing `;` after the rule",
        f"    {ALL} // all",
        f"    {' ' * 36}^",
        "  hint: end each rule with `;`",
    ]


def test_a_lone_surrogate_is_refused():
    assert refusal(rule_when('"\ud800" == ""'))[:2] == ("\ud800", "a lone surrogate is not text")


def test_the_parts_of_a_rule():
    text = """// A comment.
    @id("mail") @if
    forbid (principal is A::B in ?principal, action in [Action::"a", (Action::"b")], resource,)
    when { context["a"] } unless { false };"""
    first, second = parse(f"{text}\n{ALL};")
    assert (first.id, first.effect, first.is_template) == ("mail", "forbid", True)
    assert (second.id, second.effect, second.is_template) == ("policy1", "permit", False)
    assert first.annotations == (nodes.Annotation("id", "mail"), nodes.Annotation("if", ""))
    assert first.principal == nodes.Scope("in", (nodes.Slot("principal"),), "A::B")
    assert [entity.id for entity in first.action.entities] == ["a", "b"]
    assert first.resource == nodes.Scope()
    assert first.text() == text[text.index("@") :]
    assert first.text(first.annotations[1]) == "@if"
    assert first.text(first.principal) == "principal is A::B in ?principal"
    assert first.text(first.conditions[1]) == "unless { false }"
    assert first.place().line == 2


def test_spans_take_in_the_parentheses_of_children_only():
    (rule,) = parse(rule_when("((1 + 2) * -3)"))
    product = rule.conditions[0].body
    spans = [rule.text(node) for node in (product, product.left, product.right)]
    assert spans == ["(1 + 2) * -3", "1 + 2", "-3"]
    assert product.right == nodes.Constant(-3)


def test_a_chain_is_one_node_unless_parentheses_split_it():
    assert len(parse_expression("true && true && true").operands) == 3
    assert len(parse_expression("(true && true) && true").operands) == 2


@pytest.mark.parametrize("text", ["", " \n", "// nothing"])
def test_no_rules(text):
    assert parse(text) == ()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    text = "// é\n" + rule_when('context.a ==\n"é\n"')
    (tmp_path / "p.cedar").write_text(text, encoding, newline="\r\n")
    assert parse_rules(read_source(tmp_path / "p.cedar")) == parse(text)
