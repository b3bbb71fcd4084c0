import copy
import enum
import pickle
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from evaluator.base.errors import InputError
from evaluator.cedar import policyset
from evaluator.cedar.entities import Entities
from evaluator.cedar.policyset import PolicySet
from tests.cedar import oracle
from tests.cedar.oracle import REQUEST

TEXT = """
@id("all") permit (principal, action, resource);
@id("large") forbid (principal, action in Action::"risky", resource) when { context.amount > 100 };
@id("template") forbid (principal == ?principal, action, resource);
@id("named") permit (principal == User::"a", action, resource);
"""
CONTEXT = {"amount": 500, "names": ["a"], "inner": {"text": "a"}, "sizes": [1]}


def risky(*names):
    parents = [{"type": "Action", "id": "risky"}]
    return Entities.from_json(
        [{"uid": {"type": "Action", "id": name}, "attrs": {}, "parents": parents} for name in names]
    )


def asking(**context):
    return {**REQUEST, "context": context}


def test_answers():
    policies, entities = PolicySet.parse(TEXT), risky("read")
    assert policies.authorize(asking(amount=5), entities) == (True, ("all", "named"), ())
    assert policies.authorize(asking(amount=500), entities) == (False, ("large",), ())
    assert PolicySet.parse("").authorize(REQUEST) == (False, (), ())


def test_a_rule_that_fails_is_skipped_and_reported():
    answer = PolicySet.parse(TEXT).authorize(REQUEST, risky("read"))
    assert answer.allowed
    assert [(e.rule, e.message) for e in answer.errors] == [
        ("large", "`context` has no attribute `amount`")
    ]
    assert str(answer.errors[0]) == "rule `large`: `context` has no attribute `amount`"


def test_a_denial_is_false_and_cannot_be_changed():
    answer = PolicySet.parse(TEXT).authorize(asking(amount=500), risky("read"))
    assert not answer
    with pytest.raises(AttributeError):
        answer.allowed = True


def test_each_call_uses_its_own_entities():
    policies, read, other = PolicySet.parse(TEXT), risky("read"), risky("send")
    stores = [read, other, read, None, read, read, risky("read"), other]
    allowed = [policies.authorize(asking(amount=500), store).allowed for store in stores]
    assert allowed == [False, True, False, True, False, False, False, True]


BAD_VALUES = [
    ({"amount": 0.5}, "request.context.amount: Cedar has no floating"),
    ({"amount": None}, "request.context.amount: Cedar has no null"),
    ({"amount": 2**63}, "request.context.amount: the number does not fit"),
    ({"amount": -(2**63) - 1}, "request.context.amount: the number does not fit"),
    ({"names": ["a", None]}, r"request.context.names\[1\]: Cedar has no null"),
    ({"sizes": [1.0]}, r"request.context.sizes\[0\]: Cedar has no floating"),
    ({"inner": {"text": None}}, "request.context.inner.text: Cedar has no null"),
    ({"inner": {"text": "a", "b c": 1.0}}, r'request.context.inner\["b c"\]: Cedar has no float'),
    ({"inner": {"__extn": {"fn": "decimal", "arg": "1"}}}, "not a valid decimal"),
    ({"inner": {"__extn": {"fn": "decimel", "arg": "1.0"}}}, "did you mean `decimal`"),
    ({"inner": {"__entity": {"type": "a b", "id": ""}}}, "not a valid entity type"),
    ({"inner": {"__expr": "1"}}, "no longer reads"),
]


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(("change", "message"), BAD_VALUES)
def test_a_bad_value_is_refused_even_if_no_rule_reads_it(change, message, warm):
    policies, request = PolicySet.parse(TEXT), asking(**CONTEXT | change)
    assert not warm or policies.authorize(asking(**CONTEXT)).allowed
    assert oracle.theirs(TEXT, request) == oracle.REFUSED
    with pytest.raises(InputError, match=message):
        policies.authorize(request)


CIRCULAR = {}
CIRCULAR["a"] = [CIRCULAR, CIRCULAR]


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (None, "expected an object"),
        ("text", "expected an object"),
        ([REQUEST], "expected an object"),
        ({}, "`action` is missing"),
        ({"action": REQUEST["action"]}, "`principal` is missing"),
        ({**REQUEST, "action": "read"}, 'request.action: "read" is not an entity'),
        ({**REQUEST, "action": {"type": "Action", "id": ["read"]}}, "request.action: expected"),
        ({**REQUEST, "principal": {"type": "User", "id": 1}}, "request.principal: expected"),
        ({**REQUEST, "principal": {"type": ["User"], "id": "a"}}, "request.principal: expected"),
        ({**REQUEST, "principal": r'User::"\q"'}, "not a valid escape"),
        ({**REQUEST, "resource": {"type": "if", "id": "a"}}, "not a valid entity type"),
        ({**REQUEST, "resource": None}, "request.resource: expected"),
        ({**REQUEST, "context": []}, "request.context: expected an object"),
        ({**REQUEST, "context": {"__entity": REQUEST["principal"]}}, "expected a record"),
        ({**REQUEST, "context": {1: 2}}, "a key must be a string"),
        ({**REQUEST, "context": {"a": b"bytes"}}, "bytes is not a JSON value"),
        ({**REQUEST, "context": CIRCULAR}, "nested deeper"),
        ({key.replace("context", "Context"): REQUEST[key] for key in REQUEST}, "`context`?"),
    ],
)
def test_a_malformed_request_is_refused(request_, message, warm):
    policies = PolicySet.parse(TEXT)
    bare = {key: REQUEST[key] for key in ("principal", "action", "resource")}
    assert not warm or all(policies.authorize(good) for good in [REQUEST, bare] * 20)
    with pytest.raises(InputError, match=message):
        policies.authorize(request_)


def test_wrong_kinds_of_argument():
    with pytest.raises(InputError, match="from_json"):
        PolicySet.parse(TEXT).authorize(REQUEST, [])
    with pytest.raises(InputError, match="got a bytes"):
        PolicySet.parse(TEXT.encode())


def test_other_ways_to_write_a_request():
    class Name(enum.StrEnum):
        A = "a"

    policies = PolicySet.parse(
        '\ufeffpermit (principal == NS::User::"a\\"", action, resource) when '
        '{ !(context has x) || context.x.contains("a") && context.y like "a" && context.z == 1 };'
    )
    request = {**REQUEST, "principal": r'NS::User::"a\""', "context": None, "note": 1.5}
    assert policies.authorize(request).allowed
    request["principal"] = {"__entity": {"type": "NS::User", "id": 'a"'}}
    request["context"] = {"x": (Name.A,), "y": Name.A, "z": enum.IntEnum("Size", "ONE").ONE}
    assert policies.authorize(request).allowed


def test_a_request_is_never_changed():
    policies = PolicySet.parse(TEXT)
    policies.authorize(asking(**CONTEXT))
    for request in (asking(**CONTEXT), {**REQUEST, "context": defaultdict(int)}):
        before = copy.deepcopy(request)
        policies.authorize(request)
        assert request == before


def test_an_escape_is_not_mistaken_for_a_record_of_the_same_shape():
    policies = PolicySet.parse(oracle.rule_when("context.who == principal"))
    assert not policies.authorize(asking(who={"__entity": {"type": "User", "id": 1}})).allowed
    assert policies.authorize(asking(who={"__entity": {"type": "User", "id": "a"}})).allowed


def test_common_shapes_never_need_the_general_code(monkeypatch):
    policies = PolicySet.parse(TEXT)
    requests = [asking(amount=1), asking(amount="1"), asking(**CONTEXT)]
    answers = [policies.authorize(request) for request in requests * 50]
    monkeypatch.setattr(policyset, "read_context", None)
    assert [policies.authorize(request) for request in requests] == answers[:3]


def test_what_is_kept_is_bounded(monkeypatch):
    for limit in ("_MOST_ACTIONS", "_MOST_ACTION_TYPES", "_MOST_TYPES", "_MOST_NAME_SETS"):
        monkeypatch.setattr(policyset, limit, 4)
    policies = PolicySet.parse(TEXT)
    for n in range(200):
        action = {"type": f"T{n // 10}", "id": str(n)}
        request = {**asking(**{str(n): n}), "action": action, "resource": action}
        assert policies.authorize(request).allowed
        routes = policies._routes[1]
        sizes = [routes, *routes.values(), policies._shapes, policies._entity_types]
        assert max(map(len, sizes)) <= 5 and policies._route_for.cache_info().currsize <= 4


def test_threads_share_a_policy_set():
    policies = PolicySet.parse(TEXT)

    def wrong_answers(thread):
        entities, wrong = risky(str(thread)), 0
        for n in range(300):
            action = {"type": "Action", "id": str(n % 4)}
            request = {**asking(amount=n, **{str(n % 5): True}), "action": action}
            wrong += policies.authorize(request, entities).allowed == (n % 4 == thread and n > 100)
        return wrong

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(wrong_answers, range(4))) == [0] * 4
    finally:
        sys.setswitchinterval(interval)


def test_a_used_policy_set_can_go_to_another_process():
    policies, entities = PolicySet.parse(TEXT), risky("read")
    answer = policies.authorize(asking(amount=500), entities)
    policies, entities = pickle.loads(pickle.dumps((policies, entities)))
    assert policies.authorize(asking(amount=500), entities) == answer


def test_the_example_in_the_manual(root):
    example = (root / "docs/reference.md").read_text("utf-8").split("```python")[1].split("```")[0]
    names = {}
    exec(example, names)
    answer = names["policies"].authorize(names["request"] | {"context": {}}, names["entities"])
    assert answer.allowed and len(answer.errors) == 1
