"""The places where Cedar and Python differ. cedarpy is held to each expected result too."""

import json

import pytest

from evaluator.cedar.entities import Entities
from evaluator.cedar.policyset import PolicySet
from tests.cedar import oracle

ENTITIES = [
    {
        "uid": {"type": "User", "id": "a"},
        "attrs": {"home": {"city": "Oslo"}, "boss": {"__entity": {"type": "User", "id": "gone"}}},
        "parents": [{"type": "Team", "id": "t"}],
        "tags": {"level": 3},
    },
    {"uid": {"type": "Team", "id": "t"}, "attrs": {}, "parents": [{"type": "Org", "id": "o"}]},
]
CONTEXT = {"yes": True, "one": 1, "ones": [1], "yeses": [True], "inner": {"yes": True}}

TRUE = r"""
true != 1 && false != 0 && context.yes != context.one && context.yes != 1 && context.one != true
[true] != [1] && context.yeses != context.ones && !context.ones.contains(context.yes)
{a: true} != {a: 1} && [{a: [true]}] != [{a: [1]}] && context.inner != {yes: 1}
[true, 1] != [1] && [1, 1, 2] == [2, 1] && [{a: 1, b: 2}].contains({b: 2, a: 1})
!(false && 1) && (true || 1)
if true then true else 1 + true
-9223372036854775808 < 0 && - 9223372036854775808 == -9223372036854775807 - 1
!!!!true && ----1 == 1 && 007 == 7
1 + 2 * 3 == 7 && 10 - 3 - 2 == 5
"\x41" == "A" && "\u{4_1}" == "A" && "\u{000041}" == "A" && "\'" == "'"
"*" like "\*" && !("a" like "\*") && "abc" like "a\u{2a}" && "abc" like "\x2ac"
"a\nb" like "a*b" && "\n" like "*" && "" like "**"
!("a" like "a*a") && !("aba" like "ab*ba") && !("ab" like "*ab*b") && "abab" like "*ab*b"
"a.c" like "a.c" && !("abc" like "a.c") && !("A" like "a")
decimal("1.5") == decimal("01.5000") && decimal("-0.0") == decimal("0.0")
decimal("-0.5").lessThan(decimal("0.0")) && decimal("0.0001") != 1
decimal("0.0001") != duration("1ms") && duration("0ms") != datetime("1970-01-01")
true || decimal("bad").lessThan(decimal("1.0"))
ip("10.0.0.1/8") != ip("10.0.0.0/8") && ip("10.0.0.1/32") == ip("10.0.0.1")
ip("10.0.0.1/8").isInRange(ip("10.9.9.9/8")) && !ip("::1").isInRange(ip("0.0.0.0/0"))
ip("127.0.0.1/8").isLoopback() && !ip("127.0.0.1/7").isLoopback() && ip("ff00::1").isMulticast()
datetime("0000-02-29") < datetime("0001-01-01")
datetime("2024-01-01T01:00:00+0100") == datetime("2024-01-01")
duration("-90m").toHours() == -1 && duration("90m").toHours() == 1
datetime("1969-12-31T23:00:00Z").toDate() == datetime("1969-12-31")
datetime("1969-12-31T23:00:00Z").toTime() == duration("23h")
!(resource has name) && !resource.hasTag("name") && resource in resource
principal in Org::"o" && principal in [resource, Team::"t"] && !(principal in [])
principal is User in Org::"o" && !(principal is Team in 1)
principal has home.city && !(principal has home.street) && !(principal has boss.home.city)
principal.hasTag("level") && principal.getTag("level") == 3 && !(principal has level)
[].isEmpty() && ![1,].isEmpty() && {a: 1,} has a && [1].contains(1,)
{"if": 1}["if"] == 1 && {permit: 1, principal: 2}.permit == 1
"""
ERRORS = r"""
true && 1
1 || true
!context.one
context.yes + 1 == 2
context.yes < 2
"a" < "b"
if 1 then true else true
1
9223372036854775807 + 1 > 0
-9223372036854775808 - 1 < 0
--9223372036854775808 > 0
3037000500 * 3037000500 > 0
decimal("1.0") < decimal("2.0")
duration("1h") < datetime("2024-01-01")
decimal("1.") == 1
decimal(".5") == 1
decimal("1") == 1
decimal("0.12345") == 1
decimal("٣.0") == 1
decimal("1.0\n") == 1
decimal("922337203685477.5808") == 1
decimal() == 1
ip("::ffff:1.2.3.4").isIpv6()
ip("fe80::1%eth0").isIpv6()
ip("10.0.0.0/255.0.0.0").isIpv4()
ip("010.0.0.1").isIpv4()
ip("10.0.0.0/08").isIpv4()
ip("10.0.0.0/33").isIpv4()
datetime("2024-01-01T01:00:00+01:00") == 1
datetime("2023-02-29") == 1
datetime("2024-01-01T23:59:60Z") == 1
duration("1m1h") == 1
duration("-") == 1
duration("9223372036854775808ms") == 1
resource.name == 1
resource.getTag("name") == 1
principal.getTag("home") == 1
principal.boss.home == 1
context.absent
context.inner.absent.deeper
context.one.deeper
context has one.deeper
principal in [principal, 1]
"a" like "a" && 1 like "*"
"abc".contains("a")
{a: context.absent, b: true}.b
unknown("x")
"""
NOT_CEDAR = r"""
-(9223372036854775808) < 0
9223372036854775808 > 0
0 - 9223372036854775808 < 0
-9223372036854775808.a
!!!!!true
-----1 == 1
!-1
1 < 2 < 3
{a: 1, "a": 2} == {}
context.if
context hasfoo
context.__cedar
"\x80" == ""
"\u0041" == ""
"\a" == ""
"\u{d800}" == ""
"\u{110000}" == ""
"\u{_41}" == ""
"\*" == ""
"a" like ("a")
[,] == []
?principal == principal
"""


def outcomes(expression):
    text, request = oracle.rule_when(expression), {**oracle.REQUEST, "context": CONTEXT}
    policies, entities = PolicySet.parse(text), Entities.from_json(ENTITIES)
    # A principal written as text keeps a request away from the code for its shape.
    general = {**request, "principal": 'User::"a"'}
    return {
        oracle.ours(policies, request, entities),
        oracle.ours(policies, general, entities),
        oracle.theirs(text, request, json.dumps(ENTITIES)),
    }


@pytest.mark.parametrize("expression", [*TRUE.strip().splitlines(), "true\xa0&&\u2028true"])
def test_true(expression):
    assert outcomes(expression) == {(True, ("policy0",), ())}


@pytest.mark.parametrize("expression", ERRORS.strip().splitlines())
def test_error(expression):
    assert outcomes(expression) == {(False, (), ("policy0",))}


@pytest.mark.parametrize("expression", [*NOT_CEDAR.strip().splitlines(), '"\r" == ""', "true\x1f"])
def test_not_cedar(expression):
    assert not oracle.cedarpy_parses(oracle.rule_when(expression))
    assert not oracle.we_parse(oracle.rule_when(expression))


def test_a_pattern_that_would_backtrack_for_ever():
    text = oracle.rule_when(f'context.text like "{"*a" * 200}*b*"')
    policies = PolicySet.parse(text)
    for ending, allowed in [("", False), ("b", True)]:
        request = {**oracle.REQUEST, "context": {"text": "a" * 10_000_000 + ending}}
        assert policies.authorize(request).allowed is allowed


def test_cedars_integration_tests(shared):
    folder = shared / "cedar-tests"
    requests = as_published = 0
    for path in sorted((folder / "tests").rglob("*.json")):
        case = json.loads(path.read_text())
        text, entities = ((folder / case[key]).read_text() for key in ("policies", "entities"))
        policies = PolicySet.parse(text)
        for given in case["requests"]:
            request = {key: given[key] for key in oracle.REQUEST}
            answer = oracle.ours(policies, request, Entities.from_json(entities))
            assert answer == oracle.theirs(text, request, entities), given["description"]
            published = given["decision"] == "allow", sorted(given["reason"]), given["errors"]
            as_published += (answer[0], sorted(answer[1]), list(answer[2])) == published
            requests += 1
    # The other 13 leave out `__entity` and `__extn`, and need their schema to be read as meant.
    assert (requests, as_published) == (74, 61)
