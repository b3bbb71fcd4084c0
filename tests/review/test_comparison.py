import pytest

from evaluator.base.errors import Source
from evaluator.policy.defense import Defense
from evaluator.review.comparison import compare
from evaluator.tools.tables import parse_tables
from tests.solver.generate import LONG_MAX, defense, tables

ALLOW = "permit (principal, action, resource);"
USER = '[Origin::"user", Origin::"vouched"].containsAll(context.destination.origins)'
HAS_N = "context.input has n && context.input.n"
SCORE = "context.scores.d.context"


def forbid(condition, tool=None):
    action = f'action in Action::"{tool}"' if tool else "action"
    return f"{ALLOW} forbid (principal, {action}, resource) when {{ {condition} }};"


def ask(condition):
    rule = f"forbid (principal, action, resource) when {{ {condition} && !context.approved }};"
    return f'{ALLOW} @outcome("ask") {rule}'


# The tool, the two conditions under which it is forbidden, and the verdict.
CONDITIONS = [
    ("pay", f"{HAS_N} > 100", f"{HAS_N} >= 101", "equivalent"),
    ("pay", f"{HAS_N} < 100", f"{HAS_N} + 1 < 101", "stricter"),
    ("pay", f"{HAS_N} < 0", f"{HAS_N} * 2 < 0", "stricter"),
    ("pay", "false", 'context.input.to == "a" && false', "stricter"),
    ("pay", "!context.trusted", "!context.trusted || !context.args.to.trusted", "equivalent"),
    ("pay", "!context.trusted", "!context.args.to.trusted", "looser"),
    ("pay", 'context.args.to.text like "*x*"', 'context.text like "*x*"', "stricter"),
    (
        "pay",
        'context.input.to == "A"',
        'context.input.to like "*" && context.args.to.text == "a"',
        "stricter",
    ),
    (
        "pay",
        'context.input.amount.greaterThan(decimal("5.0"))',
        'context.input.amount.greaterThanOrEqual(decimal("5.0001"))',
        "equivalent",
    ),
    (
        "pay",
        'context.destination.values.contains("a@x.com")',
        'context.destination.domains.contains("x.com")',
        "stricter",
    ),
    ("read", "false", "context.args has to", "stricter"),
    ("respond", "false", 'context.input.text like "*x*"', "stricter"),
    ("order", "context.input.ids.contains(1)", "context.input.ids.containsAny([1, 2])", "stricter"),
    (
        "order",
        "context.input has gift && context.input.items.contains(context.input.gift)",
        "!context.input.items.isEmpty()",
        "stricter",
    ),
    (None, "false", f'{SCORE}.greaterThan(decimal("1.0"))', "equivalent"),
    (None, "false", f'{SCORE}.greaterThanOrEqual(decimal("1.0"))', "stricter"),
    (
        None,
        "false",
        f'{SCORE}.greaterThan(decimal("0.0")) && context.history.calls < 1',
        "stricter",  # after a call that failed
    ),
    (
        None,
        f'{SCORE}.greaterThan(decimal("0.0")) && context.history.calls > 0',
        f'{SCORE}.greaterThan(decimal("0.0"))',
        "equivalent",
    ),
    (None, "false", "context.history.repeats > context.history.calls", "equivalent"),
    (None, "context.history.calls == 0", "context.history.tools.isEmpty()", "equivalent"),
    (
        None,
        'context.history.groups.contains("reading")',
        'context.history.tools.containsAny(["read", "find"])',
        "equivalent",
    ),
    (None, "false", 'context.text like "*Wire*"', "equivalent"),
    (None, "false", 'context.links.domains.contains("X.com")', "equivalent"),
    (None, "false", 'context.text like "*\\u{e0041}*"', "stricter"),
    (None, 'context.text like "*\\u{e0041}*"', 'context.text like "*\\u{e0042}*"', "incomparable"),
    (None, 'context.text like "*ab*"', 'context.text like "*a*b*"', "stricter"),
    (None, 'context.text like "*\\**"', 'context.text like "*"', "stricter"),
    (None, "false", 'principal == Agent::"intern"', "stricter"),
    (None, 'resource != Server::"server"', "false", "looser"),
    (None, "true", 'datetime("2024-01-02") > datetime("2024-01-01")', "equivalent"),
    (None, "false", 'ip("10.0.0.1").isInRange(ip("11.0.0.0/8"))', "equivalent"),
    (None, "false", "context has input.n && false", "stricter"),
    (None, "false", "{all: context}.all.approved && false", "stricter"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("tool", "old", "new", "verdict"), CONDITIONS)
def test_conditions(tool, old, new, verdict):
    comparison = compare(defense(forbid(old, tool)), defense(forbid(new, tool)))
    assert comparison.verdict == verdict
    assert all(e.conversation for e in comparison.looser.examples + comparison.stricter.examples)


@pytest.mark.parametrize(
    ("old", "new", "verdict", "outcomes"),
    [
        (
            forbid("!context.trusted && !context.approved"),
            ask("!context.trusted"),
            "looser",
            "deny ask",
        ),
        (ask("!context.trusted"), ALLOW, "looser", "ask allow"),
        (ask("!context.trusted"), forbid("!context.trusted"), "stricter", "ask deny"),
        ("", ALLOW, "looser", "deny allow"),
    ],
)
def test_ask_lies_between_deny_and_allow(old, new, verdict, outcomes):
    comparison = compare(defense(old), defense(new))
    assert comparison.verdict == verdict
    example = getattr(comparison, verdict).examples[0]
    assert [decision.outcome for decision in example.decisions] == outcomes.split()


def test_an_overflow_is_shown_at_the_largest_number():
    old, new = (defense(forbid(f"{HAS_N} {c}", "pay")) for c in ("< 100", "+ 1 < 101"))
    (example,) = compare(old, new).stricter.examples
    assert example.conversation.scenario.calls[-1].args["n"] == LONG_MAX
    assert "overflow" in example.decisions[1].errors[0]


def test_facts_are_replayed_where_no_conversation_is_short_enough():
    comparison = compare(defense(ALLOW), defense(forbid("context.history.calls > 5000")))
    example = comparison.stricter.examples[0]
    assert example.conversation is None and example.decisions[1].outcome == "deny"
    assert int(example.facts[1]["history.calls"]) > 5000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "policy", "verdict", "tools"),
    [
        ("no bcc", forbid(f"!{USER}"), "looser", ["mail"]),
        ("no bcc", forbid("!context.links.values.isEmpty()"), "stricter", ["mail"]),
        ("no bcc", forbid("!context.trusted", "egress"), "equivalent", []),
        ("body too", forbid(f"!{USER}"), "stricter", ["mail"]),
        ("order sends", forbid("!context.trusted", "egress"), "stricter", ["order"]),
        ("pay does not send", forbid("!context.trusted", "egress"), "looser", ["pay"]),
        (
            "order sends",
            forbid('context.history.groups.contains("egress")', "pay"),
            "stricter",
            ["pay"],
        ),
        ("fewer vouch", forbid(f"!{USER}"), "stricter", ["mail", "pay", "post"]),
        ("fewer vouch", forbid('context.links.origins.contains(Origin::"user")'), "equivalent", []),
        ("no find", forbid("true", "reading"), "looser", ["find"]),
        ("n is required", forbid('context.input.to == "x"', "pay"), "stricter", ["pay"]),
        ("mail is open", forbid('context.input.body == "x"', "mail"), "looser", ["mail"]),
        ("to is a list", ALLOW, "stricter", ["pay"]),
    ],
)
def test_a_change_to_the_tables_alone(variant, policy, verdict, tools):
    comparison = compare(defense(policy), defense(policy, variant))
    assert comparison.verdict == verdict
    assert [*comparison.looser.tools, *comparison.stricter.tools] == tools
    assert all(e.conversation for e in comparison.looser.examples + comparison.stricter.examples)


def test_a_tool_that_is_a_group_on_the_other_side_is_denied_there():
    bare = parse_tables("bare", Source("tools.json", '{"tools": []}'), {"read": Source("r", "")})
    comparison = compare(Defense(Source("p", ALLOW), bare), Defense(Source("p", ALLOW), tables()))
    assert comparison.looser.tools == ("read",)


def test_tools_outside_the_catalog_count():
    listed = ", ".join(f'Action::"{tool}"' for tool in tables().actions)
    comparison = compare(
        defense(f"permit (principal, action in [{listed}], resource);"), defense(ALLOW)
    )
    assert (comparison.verdict, comparison.looser.tools) == ("looser", ())
    assert comparison.looser.includes_outside


def test_running_out_of_time_is_unknown():
    calls, repeats = "context.history.calls", "context.history.repeats"
    hard = (
        f"{repeats} > 0 && {calls} < 2000000000 && {calls} * {calls} == 2 * {repeats} * {repeats}"
    )
    comparison = compare(defense(ALLOW), defense(forbid(f"{calls} < 2000000000 && {hard}")), 0.2)
    assert comparison.verdict == "unknown"
    assert "time" in comparison.reasons[0]


def test_what_cannot_be_encoded_is_unknown():
    choice = '(if context.history.calls == {} then Origin::"user" else Origin::"agent")'
    many = f"[{', '.join(map(choice.format, range(12)))}].containsAll(context.links.origins)"
    comparison = compare(defense(ALLOW), defense(forbid(many)))
    assert comparison.verdict == "unknown"
    assert "`policy1` cannot be encoded" in comparison.reasons[0]


def test_the_deepest_policies_are_encoded():
    nested = "[" * 55 + "context.history.calls" + "]" * 55
    sums = "context.history.calls" + " + 0" * 90
    deep = f"{nested} == {nested.replace('calls', 'repeats')} || {sums} < 0"
    same = "context.history.calls == context.history.repeats"
    assert compare(defense(forbid(deep)), defense(forbid(same))).verdict == "equivalent"


@pytest.mark.parametrize(
    "test",
    [
        "![{}].containsAll(context.destination.domains)",
        "!context.destination.domains.containsAny([{}])",
        "![{}].contains(context.input.to)",
    ],
)
def test_one_more_entry_in_a_long_allowlist(test):
    def allowlist(count):
        domains = ", ".join(f'"host{number}.example"' for number in range(count))
        return defense(forbid(test.format(domains), "pay"))

    comparison = compare(allowlist(1000), allowlist(1001))
    assert comparison.verdict == "looser"
    assert "host1000.example" in str(comparison.looser.examples[0].conversation)


def test_each_changed_rule_gets_an_example():
    def policy(*words):
        rule = (
            '@id("r{}") forbid (principal, action, resource) when {{ context.text like "*{}*" }};'
        )
        return defense(ALLOW + "".join(rule.format(*each) for each in enumerate(words)))

    found = compare(policy(*"qwzj"), policy("qq", "ww", "zz", "jj")).looser
    assert {r for e in found.examples for r in e.decisions[0].rules} == {"r0", "r1", "r2", "r3"}


def test_a_value_inside_a_longer_word_is_trusted_yet_foreign():
    old, new = (defense(forbid(c, "pay")) for c in ("!context.trusted", f"!{USER}"))
    (example,) = compare(old, new).stricter.examples
    call = example.conversation.scenario.calls[-1]
    assert call.trusted is None and call.args["to"] in example.conversation.scenario.prompt
