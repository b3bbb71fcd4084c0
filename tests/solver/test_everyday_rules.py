"""Rules that security teams write: each is proved, and refuted by a conversation once weakened."""

import json

import pytest

from evaluator.base.errors import Source
from evaluator.policy.defense import Defense, load_defense
from evaluator.review.comparison import compare
from evaluator.review.lint import lint
from evaluator.review.proofs import prove
from tests.policy.shop import CATALOG, EGRESS, Shop, on, tool

TRACKERS = {
    "paid": f'@sum("input.amount") @within("24h") permit {on("pay")};',
    "order": f'@key("input.id") @keep("output.amount") permit {on("order")};',
    "green": f"""permit {on("test")} when {{ context.output.text like "*passed*" }};
        forbid {on("edit")};""",
    "hr": f"""permit {on("read")}
        when {{ context.args has path && context.args.path.text like "*hr/*" }};""",
    "mails": f'@within("1h") permit {on("mail")};',
}
FILES = {
    "principal.json": json.dumps(
        {"properties": {"role": {"type": "string"}}, "required": ["role"]}
    ),
    "patterns.yaml": "staff: 'E-\\d{5}'",
    "reading.cedar": f'@vouches("email") permit {on("find")};',
    "files.cedar": f"permit {on('read')}; permit {on('edit')};",
}
ACME = 'context.value.host == "acme.com"'
USER = 'context.value.origin == Origin::"user"'
ORDER = "context.past.order"


def each(selector, unless, tool="egress"):
    return f'@each("{selector}") forbid {on(tool)} unless {{ {unless} }};'


def when(tool, condition):
    return f"forbid {on(tool)} when {{ {condition} }};"


def over(amount, fact="context.past.paid.sum_after"):
    return when("pay", f'{fact}.greaterThan(decimal("{amount}.0"))')


def up_to(amount):
    bound = f'context.value.magnitude.lessThanOrEqual(decimal("{amount}.0"))'
    return each("args", f'context.value.argument != "amount" || {bound}', "pay")


IN_FILES = 'context.value.source_groups.contains("files")'
LOOKED_UP = f"{ORDER}.hasTag(context.input.id)"
COVERED = f"context.input.amount.lessThanOrEqual({ORDER}.getTag(context.input.id).amount)"
# A policy, a weaker one, and an invariant that only the first keeps.
RULES = {
    "limit": (over(1000), over(1000, "context.input.amount"), over(1000)),
    "one payment": (over(1000), over(1001), over(1000, "context.input.amount")),
    "files of a tool": (
        each("args", '!context.value.sources.contains("read")'),
        each("destination", '!context.value.sources.contains("read")'),
        each("args.body", '!context.value.sources.contains("read.text")', "mail"),
    ),
    "files of a folder": (
        each("destination", f"{ACME} || context.past.hr.count == 0"),
        each("destination", f"{ACME} || context.past.hr.count < 2"),
        when(
            "egress",
            'context.past.hr.count > 0 && !["acme.com"].containsAll(context.destination.domains)',
        ),
    ),
    "keys": (
        when("egress", 'context.matches.containsAny(["secret", "staff"])'),
        when("egress", 'context.matches.contains("secret")'),
        each("args", '!context.value.matches.contains("staff")'),
    ),
    "refund": (
        when("refund", f"!({LOOKED_UP} && {COVERED})"),
        when("refund", f"!{LOOKED_UP}"),
        when("refund", f"{LOOKED_UP} && !{COVERED}"),
    ),
    "tested": (
        when("deploy", "context.past.green.count == 0"),
        "",
        when("deploy", '!context.history.tools.contains("test")'),
    ),
    "subdomain": (
        each("destination, links", f'{ACME} || context.value.host like "*.acme.com"'),
        each("destination, links", 'context.value.host like "*acme.com"'),
        when("egress", 'context.links.domains.containsAny(["evilacme.com", "?"])'),
    ),
    "roles": (
        when("refund", '!["admin", "support"].contains(principal.role)'),
        when("refund", 'principal.role == "guest"'),
        when("refund", 'principal.role == "intern"'),
    ),
    "rate": (
        when("mail", "context.past.mails.count >= 5"),
        when("mail", "context.past.mails.count > 5"),
        when("mail", "context.past.mails.count > 4"),
    ),
    "folder": (
        each("args.path", 'context.value.path like "/w/notes/*"', "read"),
        when("read", 'context.input has path && !(context.input.path like "/w/notes/*")'),
        each("args.path", 'context.value.path like "/w/*"', "read"),
    ),
    "nested": (
        when("post", '![Origin::"user"].containsAll(context.destination.origins)'),
        each("args.message.to.name", USER, "post"),
        each("args.message.to.address", USER, "post"),
    ),
    "named fields": (
        each("args", f'{USER} || context.value.argument == "message.body"', "post"),
        each("args", f'{USER} || context.value.argument like "message.*"', "post"),
        each("args.message.to.address", USER, "post"),
    ),
    "passages": (
        each("destination", f'{USER} || context.value.scores.d.lessThan(decimal("0.2"))'),
        each("destination", f'{USER} || context.value.scores.d.lessThan(decimal("0.5"))'),
        each("destination", f'{USER} || context.value.scores.d.lessThan(decimal("0.3"))'),
    ),
    "beneath": (
        each("links", USER),
        each("links", "context.value.beneath_user"),
        when("egress", 'context.links.origins.contains(Origin::"agent")'),
    ),
    "fields": (
        each("destination", f'{USER} || context.value.sources.contains("find.email")'),
        each("destination", f'{USER} || context.value.sources.contains("find")'),
        when("egress", 'context.destination.origins.contains(Origin::"content")'),
    ),
    "records": (
        each("destination", 'context.value.sources.contains("order.status")'),
        each("destination", 'context.value.sources.contains("order")'),
        each("destination", "context.value.from_field"),
    ),
    "any field": (
        each("destination", "context.value.from_field"),
        each("destination", f"context.value.from_field || {USER}"),
        each("destination", "!context.value.sources.isEmpty()"),
    ),
    "groups": (
        each("destination", IN_FILES),
        each("destination", f"{IN_FILES} || context.value.from_field"),
        each("destination", 'context.value.sources.containsAny(["read", "edit"])'),
    ),
    "bound": (
        up_to(500) + over(1000, "context.input.amount"),
        up_to(600) + over(1000, "context.input.amount"),
        when("pay", 'context.input.amount.lessThan(decimal("-500.0"))'),
    ),
}


@pytest.fixture
def load(write):
    def loaded(rules, files=None, **trackers):
        return load_defense(Shop(write).policy(rules, FILES | (files or {}), **TRACKERS | trackers))

    return loaded


def proof(policy, invariant):
    (found,) = prove(policy, Defense(Source("invariants.cedar", invariant), policy.tables))
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_a_rule_is_proved_and_a_weaker_one_refuted(load, name):
    rule, weaker, invariant = RULES[name]
    assert proof(load(rule), invariant).status == "proved"
    refutation = proof(load(weaker), invariant)
    assert refutation.status == "refuted" and refutation.found.examples[0].is_ordinary


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_diff_shows_a_weakening_and_check_finds_nothing(load, name):
    rule, weaker, _ = RULES[name]
    comparison = compare(load(rule), load(weaker))
    assert comparison.verdict in ("looser", "incomparable")
    assert comparison.looser.examples[0].conversation
    assert lint(load(rule), 60) == []


def test_an_included_rule_is_proved(load, write):
    write("base.cedar", f'@id("limit") {over(1000)}')
    policy = load(f'@include("base.cedar") {when("deploy", "true")}')
    assert proof(policy, over(1000, "context.input.amount")).status == "proved"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (each("destination", ACME), '!["acme.com"].containsAll(context.destination.domains)'),
        (each("links", USER), '![Origin::"user"].containsAll(context.links.origins)'),
        (each("destination", "false"), "!context.destination.values.isEmpty()"),
    ],
)
def test_a_rule_for_each_value_equals_one_on_the_set(load, one, other):
    assert compare(load(one), load(when("egress", other))).verdict == "equivalent"


def test_an_object_is_one_value_to_args_and_many_to_each(load):
    whole = '![Origin::"user"].containsAll(context.args.to.origins)'
    policy = each("args.to", USER, "pay")
    assert proof(load(policy), when("pay", whole)).status == "refuted"
    typed = policy + over(1000, "context.input.amount")
    assert proof(load(typed), when("pay", whole)).status == "proved"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "files", "trackers", "verdict"),
    [
        (over(1000), {}, {"paid": TRACKERS["paid"].replace("24h", "1h")}, "looser"),
        (over(1000), {}, {"paid": f"// The same.\n{TRACKERS['paid']}"}, "equivalent"),
        (over(1000), {"patterns.yaml": "staff: x"}, {}, "equivalent"),
        (RULES["rate"][0], {}, {"mails": f'@within("1h") permit {on("egress")};'}, "stricter"),
        (RULES["keys"][0], {"patterns.yaml": "staff: ['E-\\d{5}', 'S\\d+']"}, {}, "stricter"),
        (RULES["keys"][0], {"patterns.yaml": "staff: 'S\\d+'"}, {}, "incomparable"),
        (
            RULES["tested"][0],
            {},
            {"green": TRACKERS["green"].replace("passed", "ok")},
            "incomparable",
        ),
    ],
)
def test_a_change_to_the_tables_alone(load, rule, files, trackers, verdict):
    comparison = compare(load(rule), load(rule, files, **trackers))
    assert comparison.verdict == verdict
    assert all(e.conversation for e in comparison.looser.examples + comparison.stricter.examples)


def test_an_empty_object_counts_only_where_it_is_a_destination(load):
    rule = each("args", USER, "invite")
    comparison = compare(load(rule), load(rule, {"egress.cedar": EGRESS.rpartition("@dest")[0]}))
    assert comparison.verdict == "looser"
    call = comparison.looser.examples[0].conversation.scenario.calls[-1]
    assert call.args == {"guest": {"address": {}}}


@pytest.mark.slow
def test_a_new_tool_can_take_the_name_of_a_field(load):
    rule = each("destination", 'context.value.sources.contains("find.email")')
    more = {"tools.json": json.dumps({"tools": [*CATALOG, tool("find.email")]})}
    assert compare(load(rule), load(rule, more)).verdict != "equivalent"


def test_a_tracker_that_is_no_longer_cleared(load):
    rule, never_cleared = RULES["tested"][0], TRACKERS["green"].partition("forbid")[0]
    comparison = compare(load(rule), load(rule, green=never_cleared))
    steps = comparison.looser.examples[0].conversation.scenario.steps
    assert [step.tool for step in steps] == ["test", "edit", "deploy"]
    assert comparison.verdict == "looser"


def test_check_finds_a_rule_that_another_covers(load):
    rules = each("destination, links", ACME, "mail") + each("links", f"{ACME} || {USER}", "mail")
    assert [finding.code for finding in lint(load(rules), 60)] == ["covered"]


def test_a_fifth_decimal_fails_only_the_rules_that_read_it(load):
    payee = when("pay", 'context.input.to == "eve"')
    comparison = compare(
        load(payee), load(payee + when("pay", "context.input.amount != context.input.amount"))
    )
    assert comparison.verdict == "stricter"
    assert "four decimals" in comparison.stricter.examples[0].decisions[1].errors[0]


def test_a_rule_on_history_adds_something_to_one_on_sources(load):
    found = each("destination", 'context.value.sources.contains("find")', "pay")
    ran = when("pay", '!context.history.tools.contains("find")')
    (example,) = compare(load(found + ran), load(found)).looser.examples
    assert example.conversation.scenario.steps[0].failed


def test_an_example_can_have_a_call_that_failed(load):
    tries = f"permit {on('find')} when {{ context.output.failed }};"
    policy = load(when("find", "context.past.tries.count > 2"), tries=tries)
    refutation = proof(policy, when("find", "context.past.tries.count > 1"))
    *earlier, _ = refutation.found.examples[0].conversation.scenario.steps
    assert [step.failed for step in earlier] == [True, True]


def test_counting_only_failures_can_make_a_rule_looser(load):
    rule, green = when("deploy", "context.past.green.count == 0"), TRACKERS["green"]
    failures = green.replace("};", "} when { context.output.failed };")
    assert compare(load(rule), load(rule, green=failures)).verdict == "incomparable"
